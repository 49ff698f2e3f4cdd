"""Write a recording to its file and its pieces."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gatewright.runtime.gateway.protocols.event_stream import is_event_stream
from gatewright.runtime.gateway.recording.cutting import OwnValues
from gatewright.runtime.gateway.recording.layout import file_content
from gatewright.runtime.gateway.recording.packing import pack_calls
from gatewright.runtime.gateway.recording.pieces import replace_file, write_pieces
from gatewright.runtime.gateway.recording.stored_calls import RecordedCall, Recording
from gatewright.runtime.gateway.recording.streams import STREAM, fold_stream


def write_recording(file: Path, recording: Recording, case_texts: Iterable[str] = ()) -> None:
    """Write a recording whose secrets are hidden. `case_texts` show where a shared prompt ends."""
    fresh_values = {value for call in recording.calls for value in call.fresh}
    calls = [_with_folded_stream(call) for call in recording.calls]
    packed = pack_calls(calls, OwnValues(fresh_values, case_texts))
    fields = recording.model_dump(mode="json", exclude={"calls"}, exclude_defaults=True)

    write_pieces(file.parent, packed.pieces)
    replace_file(file, file_content(fields | {"calls": packed.calls}))
    # Until the file was there, another run may have deleted its pieces as unused.
    write_pieces(file.parent, packed.pieces)


def _with_folded_stream(call: RecordedCall) -> dict[str, Any]:
    response = call.response
    if isinstance(response, str) and is_event_stream(response):
        response = fold_stream(response)
    elif isinstance(response, dict) and STREAM in response:
        # A client gets the same from the text, which cannot be taken for a folded stream.
        response = json.dumps(response, ensure_ascii=False)
    without_bodies = call.model_copy(update={"request": {}, "response": None})
    fields = without_bodies.model_dump(mode="json", exclude_defaults=True)
    return fields | {"request": call.request, "response": response}
