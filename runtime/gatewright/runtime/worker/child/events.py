"""Rebuild the steps that the runner sends as JSON."""

from gatewright.runtime.interface.seams import Event, Usage
from gatewright.runtime.worker.wire import Wire


def event_from_json(fields: Wire) -> Event:
    """Return the step that has these fields."""
    if fields["usage"]:
        fields["usage"] = Usage(**fields["usage"])
    return Event(**fields)
