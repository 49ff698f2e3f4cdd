"""The names of folders that a manifest may put into a command or a variable."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from gatewright.spec.workspaces import FOLDER_PLACEHOLDER

# What may be a relative path, in a word or in a line for a shell.
_RELATIVE_PATH = re.compile(r"(?<![\w./{}@-])[\w.][\w./-]{2,200}")


def with_folders(text: str, project: Path, workspace: str | None) -> str:
    """Replace `{project}` and `{workspace}`. With no workspace, both are the project's root."""
    folders = {"project": str(project), "workspace": workspace or str(project)}
    return FOLDER_PLACEHOLDER.sub(lambda found: folders[found[1]], text)


def misplaced_file_advice(
    words: Sequence[str], log: str, project: Path, workspace: Path
) -> str | None:
    """Return advice if a command missed a file in its workspace that the project has."""
    for word in words:
        for path in _RELATIVE_PATH.findall(word):
            name = os.path.normpath(path)
            is_missed = name in log and not os.path.lexists(workspace / name)
            if is_missed and os.path.isfile(project / name):
                return (
                    f"it runs in the workspace, which has no `{name}`; write `{{project}}/{name}`"
                )
    return None
