"""The variables of a process that works in a workspace, and not in the user's checkout."""

import os
from collections.abc import Mapping
from pathlib import Path

# It names the workspace. The hooks read it, and it marks the processes of one attempt.
WORKSPACE_VARIABLE = "GATEWRIGHT_WORKSPACE"

# A git hook passes these on. Each would lead a program back to the checkout.
_LEADING_BACK = frozenset(
    [
        *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
        *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_GRAFT_FILE"),
        *("GIT_SHALLOW_FILE", "GIT_IMPLICIT_WORK_TREE", "GIT_CONFIG", "GIT_NAMESPACE"),
        *("OLDPWD", "INIT_CWD", "GITHUB_WORKSPACE", "npm_config_local_prefix"),
    ]
)
_GIT_DEFAULTS = """\
[user]
    name = Gatewright
    email = set-up@gatewright.invalid
[include]
    path = /etc/gitconfig
"""


def git_defaults(scratch: Path) -> dict[str, str]:
    """Write settings with which `git commit` works on a bare machine, and return their variable."""
    file = scratch / "gitconfig"
    file.write_text(_GIT_DEFAULTS)
    return {"GIT_CONFIG_SYSTEM": str(file)}


def in_workspace(variables: Mapping[str, str], folder: str) -> dict[str, str]:
    """Return the variables for a process whose working folder is this workspace."""
    kept = {name: value for name, value in variables.items() if name not in _LEADING_BACK}
    return kept | {
        "PWD": folder,
        "GIT_CEILING_DIRECTORIES": os.path.dirname(folder),
        WORKSPACE_VARIABLE: folder,
    }
