"""The names of folders that a manifest may put into a command or a variable."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.workspaces import FOLDER_PLACEHOLDER

_MISSING_FILE = lazy_regex(
    r"(?i)no such file|not found|cannot (find|open)|can't open|does not exist|: No module named \w"
)
_LAST_LINES = 30
_RELATIVE_PATH = lazy_regex(r"(?<![\w./{}@-])[\w.][\w./-]{2,200}")


def with_folders(text: str, project: Path, workspace: str | None) -> str:
    """Replace `{project}` and `{workspace}`. With no workspace, both are the project's root."""
    folders = {"project": str(project), "workspace": workspace or str(project)}
    return FOLDER_PLACEHOLDER.sub(lambda found: folders[found[1]], text)


def env_with_folders(
    env: Mapping[str, str], setup: RunSetup, workspace: str | None
) -> dict[str, str]:
    """Return the variables, with `{project}` and `{workspace}` replaced in the manifest's own."""
    declared = setup.target.settings.env.keys() & env.keys()
    return {**env, **{name: with_folders(env[name], setup.root, workspace) for name in declared}}


def misplaced_file_advice(
    texts: Sequence[str], log: str, project: Path, workspace: Path
) -> str | None:
    """Return advice if a program missed a file in its workspace that the project has.

    The file must be named in `texts`, its words and its code. So no path counts that a model chose.
    """
    for line in filter(_MISSING_FILE.search, log.splitlines()[-_LAST_LINES:]):
        for path in _RELATIVE_PATH.findall(line.replace(f"{workspace}/", "")):
            name = os.path.normpath(path)
            is_named = any(name in text for text in texts)
            if is_named and _is_only_in_project(name, line, project, workspace):
                return (
                    f"it runs in the workspace, which has no `{name}`; name it by its whole path, "
                    f"which in a manifest is `{{project}}/{name}`"
                )
    return None


def _is_only_in_project(name: str, line: str, project: Path, workspace: Path) -> bool:
    if os.path.lexists(workspace / name):
        return False
    if line.endswith(f"No module named {name}"):
        return os.path.isdir(project / name) or os.path.isfile(project / f"{name}.py")
    # A bare word of the message may happen to be the name of a folder.
    is_quoted = f"'{name}'" in line or f"{workspace}/{name}" in line
    return os.path.isfile(project / name) or (is_quoted and os.path.isdir(project / name))
