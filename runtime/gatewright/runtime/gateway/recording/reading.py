"""Read a recording back from its file and its pieces, with its whole requests and replies."""

from pathlib import Path
from typing import Any

from gatewright.runtime.gateway.recording.stored_calls import FORMAT, RecordedCall, Recording
from gatewright.runtime.gateway.recording.unpacking import (
    MOST_BYTES,
    Damage,
    Unpacker,
    parse_file,
    read_file,
)
from gatewright.runtime.interface.seams import Unavailable
from gatewright.spec.fingerprint import fingerprint


class DamagedRecording(Unavailable):
    """A recording, or a piece that it shares with others, cannot be read."""

    def __init__(self, file: Path, problem: str) -> None:
        hint = "restore it, record it again, or upgrade Gatewright if a newer one wrote it"
        super().__init__(f"cannot read the recording {file.name}: {problem}; {hint}")
        # A clause that says what is wrong, such as "it is a link".
        self.problem = problem


def read_recording(file: Path) -> Recording:
    """Return a trial's recording. Raises DamagedRecording if it is missing or damaged.

    Recordings share the values of their pieces, so a caller must change none.
    """
    return _read(file)[1]


def recording_fingerprint(file: Path) -> str:
    """Return a fingerprint of a recording and its pieces. Raises DamagedRecording."""
    # The file names each piece by its fingerprint, which reading it checks.
    return fingerprint(_read(file)[0])


def _read(file: Path) -> tuple[Any, Recording]:
    """Return the JSON in a file, and the recording that it stands for."""
    try:
        stored = parse_file(read_file(file, "it", may_be_link=True), "it")
        return stored, _recording_of(stored, file)
    except Damage as damage:
        problem = str(damage)
    except OverflowError:
        problem = f"it comes to more than {MOST_BYTES // 10**6} MB"
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        problem = "it has not the form of a recording"
    raise DamagedRecording(file, problem)


def _recording_of(stored: Any, file: Path) -> Recording:
    if stored["format"] != FORMAT:
        # Format 1 has no references, and release 0.1.0 followed a link.
        return Recording.model_validate(stored)
    if file.is_symlink():
        raise Damage("it is a link")
    unpacker = Unpacker(file.parent)
    calls = [_call_of(unpacker.unpack_call(call)) for call in stored["calls"]]
    return Recording.model_validate(stored | {"calls": calls})


def _call_of(fields: dict[str, Any]) -> RecordedCall:
    """Return a call whose bodies are not validated, which would copy all that they share."""
    call = RecordedCall.model_validate(fields | {"request": {}, "response": None})
    bodies = {"request": {**fields["request"]}, "response": fields["response"]}
    return call.model_copy(update=bodies)
