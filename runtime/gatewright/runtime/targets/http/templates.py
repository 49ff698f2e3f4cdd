"""Fill in the request for a message. A case's text is encoded for its place, and never expanded."""

import json
import re
import string
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import cast
from urllib.parse import quote, urlencode

from pydantic import JsonValue

from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.targets.http.client import HttpRequest
from gatewright.runtime.targets.http.paths import values_at
from gatewright.spec.service import FORM_TYPE, PLACEHOLDER, Service, origin_of

# What the manifest's own part of a URL may hold as it is.
_URL_CHARACTERS = "%/:=&?~+!$,;'@()*[]"
_HEADER_CHARACTERS = f"{string.punctuation} "
# As an item of a list, each of these stands for all its messages.
_MESSAGE_LISTS = ("{messages}", "{turns}")
_SESSION = "{session}"


@dataclass(frozen=True)
class RequestValues:
    """What the placeholders of one request stand for."""

    secrets: Mapping[str, str]
    port: int | None = None
    # None until a service that issues its own ids has done so.
    session: JsonValue = None
    workspace: str = ""
    input: JsonValue = ""
    # The conversation up to and with the input.
    messages: JsonValue = None
    # The same without the input.
    turns: JsonValue = None

    def value_of(self, placeholder: re.Match[str]) -> JsonValue:
        """Return the value of a placeholder. Raises Unavailable if the input lacks a field."""
        if placeholder["secret"]:
            return self.secrets[placeholder["secret"]]
        if not placeholder["path"]:
            return cast(JsonValue, getattr(self, placeholder["name"]))
        found = values_at(placeholder["path"], self.input)
        if not found:
            raise Unavailable(
                f"the case's input has nothing for `{placeholder[0]}`", permanent=True
            )
        return cast(JsonValue, found[0])

    def is_left_out(self, template: JsonValue) -> bool:
        """Return whether a field or a header is only for a session id that is yet to be issued."""
        return template == _SESSION and self.session is None


def message_request(service: Service, values: RequestValues) -> HttpRequest:
    """Return the request that sends one message."""
    assert service.url
    body = _body_template(service)
    content = None
    headers = _fill_headers(service, values)
    if body is not None:
        content, content_type = _encode(_fill_json(body, values), body, service.content_type)
        if service.content_type is None:
            headers["Content-Type"] = content_type
    method = service.method or ("GET" if body is None else "POST")
    return HttpRequest(method, _fill_url(service.url, values), headers, content)


def ready_request(service: Service, values: RequestValues) -> HttpRequest:
    """Return the request that asks whether the service is ready."""
    url = _fill_url(service.whole_url(service.ready or "/"), values)
    return HttpRequest("GET", url, _fill_headers(service, values), None)


def session_request(service: Service, values: RequestValues) -> HttpRequest:
    """Return the request that creates a session."""
    assert service.session_url
    url = _fill_url(service.whole_url(service.session_url), values)
    headers = _fill_headers(service, values)
    if service.content_type is None:
        headers["Content-Type"] = "application/json"
    has_json = (service.content_type or "json").endswith("json")
    return HttpRequest("POST", url, headers, b"{}" if has_json else None)


def session_field(service: Service) -> str | None:
    """Return the name of the body's field, or of the header, that is just the session id."""
    body = _body_template(service)
    fields = {**(body if isinstance(body, dict) else {}), **service.headers}
    return next((name for name, template in fields.items() if template == _SESSION), None)


def as_text(value: object) -> str:
    """Return a string as it is, nothing for null, and any other value as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _body_template(service: Service) -> JsonValue:
    body = service.body
    if body is None:
        return None if service.sends("input", "messages") else "{input}"
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        # JSON that is written as text is still filled in as JSON.
        with suppress(ValueError):
            return cast(JsonValue, json.loads(body))
    return body


def _encode(body: JsonValue, template: JsonValue, content_type: str | None) -> tuple[bytes, str]:
    """Return the bytes of a body, and the type to send if the manifest names none."""
    if content_type == FORM_TYPE and isinstance(body, dict):
        fields = {name: as_text(value) for name, value in body.items()}
        return urlencode(fields, errors="replace").encode(), FORM_TYPE
    if content_type:
        is_text = not content_type.endswith("json")
    else:
        is_text = isinstance(template, str) and isinstance(body, str)
    if is_text:
        return as_text(body).encode(errors="replace"), "text/plain; charset=utf-8"
    return json.dumps(body).encode(), "application/json"


def _fill_json(template: JsonValue, values: RequestValues) -> JsonValue:
    if isinstance(template, dict):
        kept = {key: item for key, item in template.items() if not values.is_left_out(item)}
        return {key: _fill_json(item, values) for key, item in kept.items()}
    if isinstance(template, list):
        items: list[JsonValue] = []
        for item in template:
            filled = _fill_json(item, values)
            items += filled if item in _MESSAGE_LISTS and isinstance(filled, list) else [filled]
        return items
    if not isinstance(template, str):
        return template
    whole = PLACEHOLDER.fullmatch(template)
    return values.value_of(whole) if whole else _fill_text(template, values, encode=str)


def _fill_headers(service: Service, values: RequestValues) -> dict[str, str]:
    return {
        name: _fill_text(template, values, _encode_for_header).strip()
        for name, template in service.headers.items()
        if not values.is_left_out(template)
    }


def _fill_url(template: str, values: RequestValues) -> str:
    origin = origin_of(template)
    rest = template.removeprefix(origin).partition("#")[0]
    # The braces stay for now, since they mark the placeholders.
    encoded_rest = quote(rest, safe=f"{_URL_CHARACTERS}{{}}")
    # Only the port and variables may stand in the origin, and a variable may hold a whole URL.
    server = _fill_text(origin, values, encode=str)
    path = _fill_text(encoded_rest, values, _encode_for_url)
    return server.rstrip("/") + path if path else server


def _fill_text(template: str, values: RequestValues, encode: Callable[[str], str]) -> str:
    return PLACEHOLDER.sub(lambda found: encode(as_text(values.value_of(found))), template)


def _encode_for_url(text: str) -> str:
    if not text.strip("."):
        # In a path, `..` would lead to another route.
        return "%2E" * len(text)
    return quote(text, safe="", errors="replace")


def _encode_for_header(text: str) -> str:
    return quote(text, safe=_HEADER_CHARACTERS, errors="replace")
