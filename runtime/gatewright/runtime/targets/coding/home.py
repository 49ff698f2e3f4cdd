"""The home and the variables of a coding agent, which hold nothing of the user's own."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.server.agent_environment import agent_environment
from gatewright.runtime.setup.coding_program import INHERITED_NAMES
from gatewright.runtime.setup.keys import NO_KEY
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.agent_process import empty_home
from gatewright.runtime.targets.coding.furnishing import ignore_patterns
from gatewright.runtime.workspaces import trees

# Their tools look under the home by default, which is now another.
_TOOLCHAINS_IN_HOME = {"RUSTUP_HOME": ".rustup", "VOLTA_HOME": ".volta", "ASDF_DATA_DIR": ".asdf"}
_GIT_CONFIG = """\
[user]
\tname = Agent
\temail = agent@example.com
[init]
\tdefaultBranch = main
"""


@asynccontextmanager
async def fresh_home(target: Target) -> AsyncIterator[Path]:
    """Yield a new home in which git can commit, and delete it afterwards."""
    async with empty_home() as home:
        (home / "tmp").mkdir()
        write_in_home(home, ".gitconfig", _GIT_CONFIG)
        # This serves a repository that the agent makes itself.
        write_in_home(home, ".config/git/ignore", ignore_patterns(target))
        yield home


def write_in_home(home: Path, place: str, content: str | bytes) -> Path:
    """Write a file, over any link that the agent has left there in an earlier turn."""
    file = trees.clear_place(home, place)
    file.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    return file


def base_environment(setup: RunSetup) -> dict[str, str]:
    """Return the variables that the machine's tools need, and the secrets that are declared."""
    target = setup.target
    variables = agent_environment(setup)
    env = {"LANG": "C.UTF-8"}
    for name, folder in _TOOLCHAINS_IN_HOME.items():
        path = os.path.expanduser(f"~/{folder}")
        if os.path.isdir(path):
            env[name] = path
    declared = {*target.settings.secrets, *target.settings.required_env}
    for name, value in variables.items():
        if name in declared or INHERITED_NAMES.fullmatch(name):
            env[name] = value
    # The gateway adds the key of the agent's own model.
    own_keys = list(target.program_keys)
    if target.endpoint and target.endpoint.api_key_env:
        own_keys.append(target.endpoint.api_key_env)
    return env | {name: NO_KEY for name in own_keys if name in env}


def home_variables(home: Path, workspace: Path) -> dict[str, str]:
    """Return the variables that lead programs to the home, and keep git in the workspace."""
    variables = dict.fromkeys(["HOME", "USERPROFILE"], str(home))
    variables |= dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(home / "tmp"))
    variables["GIT_CEILING_DIRECTORIES"] = str(workspace.parent)
    return variables
