"""Describe where a model call goes, and with which headers, in a form that is safe to commit.

Any header or parameter may change the reply, unless its name shows that it cannot. A value that is
not known to be harmless is stored as a digest, from which secrets and fresh ids are left out.
"""

import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import SplitResult, parse_qsl, urlsplit

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.recording.origins import ValueOrigins
from gatewright.runtime.gateway.recording.stored_calls import Destination
from gatewright.runtime.gateway.recording.volatile import find_volatile_values
from gatewright.runtime.gateway.routing.headers import account_headers, end_to_end_headers
from gatewright.runtime.gateway.routing.upstream import declared_upstream
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.marks import secret_spans
from gatewright.runtime.setup.keys import NO_KEY, PREFIXED_DUMMIES
from gatewright.spec.fingerprint import fingerprint

_DIGEST_MARK = "#"
_DIGEST_LENGTH = 12
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_MAY_BE_A_TOKEN = re.compile(r"(?=[A-Za-z]*\d)[0-9A-Za-z]{16}")

# The values of these say which version of an API is meant, and are stored as they are.
_SHOWN = ("anthropic-beta", "anthropic-version", "openai-beta", "api-version", "alt", "beta")
# These name an account, and are no credentials even where a team keeps them among its secrets.
_ACCOUNT = ("openai-organization", "openai-project")


def _words(*patterns: str) -> re.Pattern[str]:
    """Compile a pattern that finds any of these as whole words in a name such as `x-api-key`."""
    return re.compile(rf"(?:^|-)(?:{'|'.join(patterns)})(?:-|$)")


_CREDENTIAL = _words(
    r"(?:auth|authorization|(?:api)?key|token|secret|password|credentials?|cookie|jwt)$",
    r"(?:sig|signature)$",
)
_NO_CREDENTIAL = _words(
    r"(?:rout(?:e|ing)|cache|partition|shard|prompt|model|config|flag|feature|variant)-key"
)
# A parameter of the URL with such a name, as `origin` or `priority`, may well change the reply.
_CLIENT_HEADER = _words(
    # The client and its version.
    r"user-?agent|stainless|sdk|api-client|client-(?:name|version)|originator|referr?er",
    r"^(?:x-app|x-title|x-openrouter-title|origin)$|direct-browser-access",
    # The way of one request.
    r"^(?:accept|content-type|cache-control|pragma|priority)$|^sec|^(?:x-|x-amz-|x-ms-)?date$",
    r"retry|retries|attempts?|timeout|content-(?:md5|sha256)",
)
# Ids for logs and traces.
_BOOKKEEPING = _words(
    r"idempotency|nonce|timestamp",
    r"(?:request|req|call|run|turn|session|conversation|thread|window|installation)-?id",
    r"correlation|trace|traceid|traceparent|tracestate|span|baggage|b3|datadog|newrelic",
    r"helicone-(?:session|property)|turn-(?:metadata|state)|claude-code-.*-id|gatewright",
)
# The id in such a header is chosen, and not drawn, wherever the agent has it from.
_ROUTING = _words(
    r"model|config|route|routing|deployment|endpoint|provider|upstream|target|prompt|preset",
    r"variant|version|project|organi[sz]ation|org|tenant|workspace|account|profile|guardrail",
)


class Destinations:
    """Describes the calls of one run."""

    def __init__(self, target: Target, redactor: Redactor, origins: ValueOrigins) -> None:
        self._target = target
        self._redactor = redactor
        self._origins = origins

    def of(self, request: ModelRequest, given: frozenset[str]) -> Destination:
        """Return what identifies a request beside its body. `given` are its trial's own values."""
        caller = request.calling_target(self._target)
        if request.client:
            url = request.client.url
            headers = end_to_end_headers(request.client.headers)
        else:
            url = declared_upstream(caller, {}).url_for(request.path)
            headers = list(account_headers(caller, os.environ).items())
        return Destination(
            url=self._stored_url(url, given),
            headers=self._stored_pairs(_without_client_headers(headers), given),
            fitting=_fitting(request, caller),
            timeout_seconds=min(part.settings.timeout_seconds for part in (self._target, caller)),
        )

    def _stored_url(self, url: str, given: frozenset[str]) -> str:
        parts = urlsplit(url)
        path = "/".join(map(_stored_segment, self._without_secrets(parts.path).split("/")))
        parameters = self._stored_pairs(parse_qsl(parts.query, keep_blank_values=True), given)
        query = "&".join(f"{name}={value}" for name, value in parameters.items())
        stored = _origin(parts) + path + (f"?{query}" if query else "")
        host_end = url.find(parts.netloc) + len(parts.netloc)
        host_start = host_end - len(parts.netloc.rpartition("@")[2])
        spans = self._redactor.find(url)
        is_secret = any(span.start < host_end and span.end > host_start for span in spans)
        return _digest(stored) if is_secret else stored

    def _stored_pairs(
        self, pairs: Iterable[tuple[str, str]], given: frozenset[str]
    ) -> dict[str, str]:
        """Return those headers or parameters that may change a reply, sorted by their names."""
        values: dict[str, list[str]] = {}
        for name, value in pairs:
            if _may_change_reply(name):
                values.setdefault(self._without_secrets(name.lower()), []).append(value)
        return {
            name: self._stored_value(name, ",".join(values[name]), given) for name in sorted(values)
        }

    def _stored_value(self, name: str, value: str, given: frozenset[str]) -> str:
        if name in _SHOWN:
            shown = ",".join(sorted({part.strip() for part in value.split(",")}))
            return _digest(shown) if self._without_secrets(value) != value else shown
        if name in _ACCOUNT:
            return value if value == NO_KEY else _digest(value)
        value = self._without_secrets(value)
        if not _ROUTING.search(name.replace("_", "-")):
            for fresh in sorted(self._origins.drawn_values(value, given), key=len, reverse=True):
                value = value.replace(fresh, "…")
        return _digest(value)

    def _without_secrets(self, text: str) -> str:
        """Return a text with the dummy that a replay has in the place of each secret."""
        for span in reversed(secret_spans(text, self._redactor)):
            text = text[: span.start] + NO_KEY + text[span.end :]
        for dummy in PREFIXED_DUMMIES.values():
            text = text.replace(dummy, NO_KEY)
        return text


def describe_change(recorded: Destination | None, sent: Destination) -> str | None:
    """Return why a recorded reply may not be the one that a request would get, if so."""
    if recorded is None:
        return "the recording does not say where the request went"
    if not _is_same_url(recorded.url, sent.url):
        return f"the request went to `{recorded.url}`, and now goes to `{sent.url}`"
    for name in sorted({*recorded.headers, *sent.headers}):
        old = recorded.headers.get(name, "(absent)")
        new = sent.headers.get(name, "(absent)")
        is_missing_secret = new == NO_KEY and old.startswith(_DIGEST_MARK)
        if _is_same_value(old, new) or is_missing_secret:
            continue
        if name in _SHOWN:
            return f"the header `{name}` was recorded as `{old}`, and is now `{new}`"
        return f"the header `{name}` differs from the recorded one"
    if recorded.fitting != sent.fitting:
        return "the model's `provider`, or what its proxy serves under that name, has changed"
    if (sent.timeout_seconds or 0) < (recorded.timeout_seconds or 0):
        return "`timeout_seconds` is shorter than when the reply was recorded"
    return None


def _may_change_reply(name: str) -> bool:
    words = name.lower().replace("_", "-")
    if _CREDENTIAL.search(words) and not _NO_CREDENTIAL.search(words):
        return False
    return not _BOOKKEEPING.search(words)


def _without_client_headers(headers: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Leave out the headers that only describe the client, or the way of one request."""
    headers = [(name.lower(), value) for name, value in headers]
    is_from_codex = any(name == "originator" for name, _ in headers)
    for name, value in headers:
        is_own_version = is_from_codex and name == "version"
        # Node's `fetch` sends this unasked.
        is_any_language = (name, value) == ("accept-language", "*")
        if not (is_own_version or is_any_language or _CLIENT_HEADER.search(name.replace("_", "-"))):
            yield name, value


def _fitting(request: ModelRequest, caller: Target) -> str | None:
    """Return a digest of what the manifest changes of a call after the recorder has seen it."""
    if not (caller.model and caller.endpoint and request.upstream_url is None):
        return None
    provider = None if request.client else caller.model.provider
    if provider is None and not caller.model.base_url and not request.client:
        provider = "openai"
    if provider is None and caller.endpoint.deployments is None:
        return None
    return _digest(fingerprint([provider, caller.endpoint.deployments]))


def _is_same_url(recorded: str, sent: str) -> bool:
    if sent.startswith(f"{NO_KEY}/"):
        # The endpoint is a missing secret, as Azure's is in a fork.
        return recorded.startswith(_DIGEST_MARK) or recorded.endswith(sent.removeprefix(NO_KEY))
    return _is_same_value(recorded, sent)


def _is_same_value(recorded: str, sent: str) -> bool:
    """Return whether two stored values are the same. It may be a secret on one machine alone."""
    return recorded in (sent, _digest(sent)) or _digest(recorded) == sent


def _origin(url: SplitResult) -> str:
    address = url.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(url.scheme, ""))
    return f"{url.scheme}://{address}" if address else ""


def _stored_segment(segment: str) -> str:
    """Return a part of a path, or its digest if it is shaped like a token."""
    has_id = any(value.is_unique for value in find_volatile_values(segment))
    return _digest(segment) if has_id or _MAY_BE_A_TOKEN.search(segment) else segment


def _digest(text: str) -> str:
    return _DIGEST_MARK + fingerprint(text)[:_DIGEST_LENGTH]
