"""The names and the folders of the files in which trials' model calls are recorded."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from gatewright.compiler.plan import Target
from gatewright.spec.fingerprint import fingerprint

_START_PREFIX = "start of "
# A file has `variables` before its calls, and so within this many bytes.
_HEAD_BYTES = 2**12
_VARIABLES = re.compile(rb'"variables"\s*:\s*\[([^\]]*)\]')


def recordings_folder(root: Path, target: Target, eval: str) -> Path:
    """Return the folder of an eval's recordings. Each prompt variant and arm has its own."""
    name = target.id
    if target.prompt_variant:
        name += f"@{_file_name(target.prompt_variant)}"
    if target.arm:
        name += f"@{_file_name(target.arm)}"
    return root / "recordings" / name / eval


def recording_file(folder: Path, case: str, trial: int) -> Path:
    """Return the path of one trial's recording."""
    return folder / f"{_file_name(case)}.{trial}.json"


def name_of_start(target_id: str, case: str | None) -> str:
    """Return what the start of a service is recorded as. It serves one case, or with None all."""
    name = _START_PREFIX + target_id
    return name if case is None else f"{name} for {case}"


def case_of_start(name: str) -> str | None:
    """Return the case that a start serves, "" if it serves all, or None for another recording."""
    return name.partition(" for ")[2] if name.startswith(_START_PREFIX) else None


def is_file_of_start(file_name: str) -> bool:
    """Return whether a file is named as the recording of a service's start is."""
    return file_name.startswith(_START_PREFIX.replace(" ", "_"))


def recorded_trials(folder: Path) -> int:
    """Return the most trials that are recorded for any case."""
    count = 0
    for file in folder.glob("*.json"):
        trial = file.stem.rpartition(".")[2]
        if trial.isdecimal():
            count = max(count, int(trial) + 1)
    return count


def last_recorded_trial(folder: Path, case: str, among: int) -> int | None:
    """Return the number of a case's last recorded trial among its first so many, if it has one."""
    numbers = reversed(range(among))
    return next((trial for trial in numbers if recording_file(folder, case, trial).exists()), None)


def recorded_variables(folder: Path) -> list[str] | None:
    """Return the `variables` of all the recordings in a folder, if any of them has that key."""
    try:
        return _variables_in(folder, folder.stat().st_mtime_ns)
    except OSError:
        return None


@lru_cache(maxsize=16)
def _variables_in(folder: Path, version: int) -> list[str] | None:
    """Read what `recorded_variables` returns. `version` keeps a changed folder out of the cache."""
    lists = set()
    for file in folder.glob("*.json"):
        # Its own trial reports a file that cannot be read.
        with suppress(OSError), file.open("rb") as content:
            head = content.read(_HEAD_BYTES).partition(b'"calls":')[0]
            lists.update(_VARIABLES.findall(head))
    if not lists:
        return None
    return sorted({name.decode() for name in re.findall(rb'"(\w+)"', b"".join(lists))})


def _file_name(name: str) -> str:
    """Return the name itself if every file system keeps it apart from others, or add a digest."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:48]
    return f"{readable}~{fingerprint(name)[:8]}"
