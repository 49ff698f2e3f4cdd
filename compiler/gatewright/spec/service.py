"""The keys of an Agent that is a web service."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from gatewright.spec.base import Model, Name, Text
from gatewright.spec.secrets import SECRET_REFERENCE

SERVICE_URL_PATTERN = r"^(https?://[^\s/]+|\$\{\w+\})\S*$"
REPLY_PATH_PATTERN = r"^(?:[^.\[\]]+|\[(?:-?\d+|\*)\])(?:\.[^.\[\]]+|\[(?:-?\d+|\*)\])*$"

# What a request may hold in braces.
PLACEHOLDER_NAMES = ("input", "messages", "turns", "session", "port", "workspace")
# A secret, or one of those names. The input's may go on with a path into it.
PLACEHOLDER = re.compile(
    r"\$\{(?P<secret>[A-Za-z_][A-Za-z0-9_]*)\}"
    rf"|\{{(?P<name>{'|'.join(PLACEHOLDER_NAMES)})(?P<path>(?<=input)(?:\.[\w-]+|\[-?\d+\])+)?\}}"
)
FORM_TYPE = "application/x-www-form-urlencoded"
_URL_PARTS = re.compile(r"^((?:\w+://)?[^/?#]*).*", re.DOTALL)

ReplyPath = Annotated[str, Field(pattern=REPLY_PATH_PATTERN)]


class Service(Model):
    """How a service is started, what it is sent, and where its reply has the answer."""

    url: Annotated[str, Field(pattern=SERVICE_URL_PATTERN)] | None = Field(
        None,
        description="For `http`: where to send each message. Here and in `headers` and `body`, "
        "`{input}`, `{messages}`, `{turns}`, `{session}`, `{port}`, `{workspace}` and a secret's "
        "`${NAME}` are filled in.",
    )
    method: Literal["GET", "POST", "PUT", "PATCH"] | None = Field(
        None, description="By default POST, or GET where there is no body."
    )
    headers: dict[str, Text] = Field({}, description="Sent with each request.")
    body: JsonValue = Field(
        None,
        description="Sent as JSON, or as the form or text that `Content-Type` names. By default "
        "the input, unless the URL has it.",
    )
    output: ReplyPath | None = Field(
        None,
        description="The path of the answer in the reply, such as `choices[0].text`. In a "
        "stream it is a path into each event, and the pieces are joined.",
    )
    event: Name | None = Field(
        None, description="In a stream: the name or `type` of the events that hold the answer."
    )
    tool_calls: ReplyPath | None = Field(
        None, description="The path of the calls that the reply reports. By default `tool_calls`."
    )
    usage: ReplyPath | None = Field(
        None, description="Likewise of its tokens and cost. By default `usage`."
    )
    session: ReplyPath | None = Field(
        None, description="Where the service issues its own session id: a path, or a header."
    )
    session_url: Name | None = Field(
        None, description="A path or URL to POST to first, which creates the session."
    )
    start: Annotated[list[Text], Field(min_length=1)] | None = Field(
        None,
        description="The program and its arguments that start the service behind the gateway, on "
        "`{port}`, which is also in PORT.",
    )
    ready: Name | None = Field(
        None, description="A path or URL that answers once it is ready. By default, its port."
    )
    start_timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = Field(
        60, description="Time allowed for it to become ready."
    )

    @property
    def origin(self) -> str:
        """Return the scheme, the host and the port of `url`, as they are written."""
        return origin_of(self.url or "")

    @property
    def fixed_port(self) -> int | None:
        """Return the port of a service that is started, unless Gatewright may choose that."""
        if not self.start or "{port}" in self.origin:
            return None
        port = self.origin.rpartition(":")[2]
        if port.isdecimal():
            return int(port)
        return 443 if self.origin.startswith("https:") else 80

    @property
    def content_type(self) -> str | None:
        """Return the media type that `headers` gives the body."""
        for name, value in self.headers.items():
            if name.lower() == "content-type":
                return value.partition(";")[0].strip().lower()
        return None

    @property
    def secret_names(self) -> set[str]:
        """Return the variables that its requests name."""
        texts = [*self._request_texts(), self.ready or "", self.session_url or ""]
        return {name for text in texts for name in SECRET_REFERENCE.findall(text)}

    def sends(self, *names: str) -> bool:
        """Return whether the request for a message has any of these placeholders."""
        placeholders = (PLACEHOLDER.finditer(text) for text in self._request_texts())
        return any(found["name"] in names for in_text in placeholders for found in in_text)

    def whole_url(self, path_or_url: str) -> str:
        """Return the URL of `ready` or `session_url`, which may be a path on the same server."""
        if re.match(SERVICE_URL_PATTERN, path_or_url):
            return path_or_url
        return f"{self.origin}/{path_or_url.removeprefix('/')}"

    def _request_texts(self) -> list[str]:
        return [self.url or "", *self.headers.values(), *texts_in(self.body)]


def origin_of(url: str) -> str:
    """Return the part of a URL that says which server is meant. It may have placeholders."""
    return _URL_PARTS.sub(r"\1", url)


def texts_in(value: JsonValue) -> Iterator[str]:
    """Yield the strings in a JSON value, apart from its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
