"""OpenTelemetry's spans, as an OTLP export in JSON or the SDK's own objects give them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from gatewright.runtime.traces.content import as_plain, first_present

# The keys under which an export nests its spans.
SPAN_GROUP_KEYS = ("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "spans")
_ERROR_STATUS_CODE = "2"


class OtelEvent(NamedTuple):
    """An event within a span."""

    name: str
    attributes: dict[str, Any]


@dataclass(frozen=True)
class OtelSpan:
    """One span, with its attributes as plain values."""

    trace_id: str
    id: str
    parent_id: str
    # Nanoseconds in digits, or an ISO time.
    start: str
    name: str
    attributes: dict[str, Any]
    events: list[OtelEvent]
    # Why it failed, if it did.
    error: str | None

    @property
    def start_order(self) -> tuple[int, str]:
        """Return a key that sorts spans by start. Either form sorts as text of one length."""
        return len(self.start), self.start

    def get(self, *keys: str) -> Any:
        """Return the first of these attributes that the span has, parsed if it is JSON text."""
        return parse_if_json(first_present(self.attributes, keys))


def parse_spans(written: object) -> Iterator[OtelSpan]:
    """Yield every span in a span, a list or an export. Anything else in it is skipped."""
    to_json = getattr(written, "to_json", None)
    value = json.loads(to_json()) if callable(to_json) else as_plain(written)
    if isinstance(value, list | tuple):
        for item in value:
            yield from parse_spans(item)
    elif isinstance(value, Mapping):
        if any(key in value for key in SPAN_GROUP_KEYS):
            yield from parse_spans(first_present(value, SPAN_GROUP_KEYS))
        elif "name" in value:
            yield _parse_span(value)


def parse_if_json(value: object) -> Any:
    """Return text that is a JSON list or mapping as that value, and anything else as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _parse_span(span: Mapping[str, Any]) -> OtelSpan:
    # The SDK keeps the ids under `context`.
    ids = {**span, **(span.get("context") or {})}
    attributes = _parse_attributes(span.get("attributes"))
    error = _parse_error(span.get("status") or {}, attributes)
    return OtelSpan(
        trace_id=str(ids.get("traceId") or ids.get("trace_id")),
        id=str(ids.get("spanId") or ids.get("span_id")),
        parent_id=str(ids.get("parentSpanId") or ids.get("parent_span_id") or ids.get("parent_id")),
        start=str(span.get("startTimeUnixNano") or span.get("start_time") or ""),
        name=str(span["name"]),
        attributes=attributes,
        events=[_parse_event(event) for event in span.get("events") or ()],
        error=error,
    )


def _parse_event(event: Mapping[str, Any]) -> OtelEvent:
    return OtelEvent(str(event.get("name")), _parse_attributes(event.get("attributes")))


def _parse_error(status: Mapping[str, Any], attributes: Mapping[str, Any]) -> str | None:
    code = str(status.get("code", status.get("status_code")))
    has_failed = code == _ERROR_STATUS_CODE or code.endswith("ERROR") or "error.type" in attributes
    if not has_failed:
        return None
    reason = status.get("message") or status.get("description") or attributes.get("error.type")
    return str(reason or "the call failed")


def _parse_attributes(written: Any) -> dict[str, Any]:
    """Read a mapping, or OTLP's list of `{key, value}`."""
    if not written:
        return {}
    if isinstance(written, Mapping):
        return dict(written)
    return {entry["key"]: _parse_any_value(entry.get("value") or {}) for entry in written}


def _parse_any_value(value: Mapping[str, Any]) -> Any:
    """Read OTLP's `AnyValue`, which has one key that names its type."""
    if "kvlistValue" in value:
        return _parse_attributes(value["kvlistValue"].get("values"))
    if "arrayValue" in value:
        return [_parse_any_value(item) for item in value["arrayValue"].get("values", ())]
    if "intValue" in value:
        return int(value["intValue"])
    return next(iter(value.values()), None)
