"""Read a recording back from its file, with its whole requests."""

from pathlib import Path

from gatewright.runtime.gateway.recording.files import Recording
from gatewright.runtime.gateway.recording.repeats import with_repeats
from gatewright.runtime.interface.seams import Unavailable
from gatewright.spec.fingerprint import fingerprint_bytes


class DamagedRecording(Unavailable):
    """A recording, or a piece that it shares with others, cannot be read."""

    def __init__(self, file: Path, problem: str) -> None:
        hint = "restore it, record it again, or upgrade Gatewright if a newer one wrote it"
        super().__init__(f"cannot read the recording {file.name}: {problem}; {hint}")
        # A clause that says what is wrong, such as "it is a link".
        self.problem = problem


def read_recording(file: Path) -> Recording:
    """Return a trial's recording. Raises DamagedRecording if it is missing or damaged."""
    try:
        recording = Recording.model_validate_json(file.read_text("utf-8-sig"))
        calls = with_repeats(recording.calls)
    except (OSError, ValueError):
        raise DamagedRecording(file, "it is missing or damaged") from None
    return Recording(**{**dict(recording), "calls": calls})


def recording_fingerprint(file: Path) -> str:
    """Return a fingerprint of a recording and its pieces. Raises DamagedRecording."""
    read_recording(file)
    return fingerprint_bytes(file.read_bytes())
