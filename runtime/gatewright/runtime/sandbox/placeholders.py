"""The names of folders that a manifest may put into a command or a variable."""

import re
from pathlib import Path

_PLACEHOLDER = re.compile(r"(?<!\$)\{(project|workspace)\}")


def with_folders(text: str, project: Path, workspace: str | None) -> str:
    """Replace `{project}` and `{workspace}`. With no workspace, both are the project's root."""
    folders = {"project": str(project), "workspace": workspace or str(project)}
    return _PLACEHOLDER.sub(lambda found: folders[found[1]], text)
