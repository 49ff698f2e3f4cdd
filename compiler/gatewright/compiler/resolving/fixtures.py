"""The resolving of what a case puts around the agent."""

import os
from pathlib import Path

from gatewright.compiler.plan import CaseFile, CaseFixture, WorkspacePlan
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.paths import Paths
from gatewright.spec.base import as_list
from gatewright.spec.cases import CaseEntry
from gatewright.spec.diagnostics import Code
from gatewright.spec.dialogues import Dialogue
from gatewright.spec.fingerprint import fingerprint_bytes

_MEGABYTE = 2**20
_MAX_FILE_MEGABYTES = 32


def resolve_fixture(
    entry: CaseEntry,
    dialogue: Dialogue | None,
    workspace: WorkspacePlan | None,
    place: Place,
    paths: Paths,
) -> CaseFixture | None:
    """Return the case's files, workspace, faked tools and dialogue, or None if it has none."""
    if not (dialogue or workspace or entry.files or entry.tool_replies or entry.tool_faults):
        return None
    return CaseFixture(
        files=_resolve_files(entry.files, place / "files", paths),
        tool_replies=entry.tool_replies,
        dialogue=dialogue,
        tool_faults=tuple(entry.tool_faults),
        workspace=workspace,
    )


def _resolve_files(written: str | list[str], place: Place, paths: Paths) -> tuple[CaseFile, ...]:
    patterns = {text: place.item(written, index) for index, text in enumerate(as_list(written))}
    file_places: dict[Path, Place] = {}
    for pattern, pattern_place in patterns.items():
        for file in paths.matching(pattern, pattern_place):
            file_places[file] = pattern_place
    if not file_places:
        return ()

    # The files keep their places relative to each other.
    folder = Path(os.path.commonpath([file.parent for file in file_places]))
    files = []
    for file, file_place in file_places.items():
        if file.stat().st_size > _MAX_FILE_MEGABYTES * _MEGABYTE:
            message = f"`{file.name}` is larger than {_MAX_FILE_MEGABYTES} MB"
            hint = "give the agent a smaller file"
            paths.problems.error(Code.OVER_LIMIT, file_place, message, hint)
        else:
            name = file.relative_to(folder).as_posix()
            files.append(CaseFile(name, file, fingerprint_bytes(file.read_bytes())))
    return tuple(files)
