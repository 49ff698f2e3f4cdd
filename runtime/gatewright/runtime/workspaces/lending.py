"""Start an agent's own code in a workspace, with the project's files lent to it for reading.

`hooks.gatewright_lending` does the lending, inside the agent's process.
"""

import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.hooks import gatewright_lending
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.working_folder import in_workspace
from gatewright.runtime.workspaces.lent_files import LentFiles

_MISSING_FILE = re.compile(r"No such file or directory: '([^'\n]+)'")


class Lending:
    """What one target's project lends to its workspaces."""

    def __init__(self, setup: RunSetup) -> None:
        self._root = setup.root
        self._files = LentFiles(setup)

    @asynccontextmanager
    async def variables(
        self, attempt: Attempt, env: Mapping[str, str]
    ) -> AsyncIterator[dict[str, str]]:
        """Yield `env` as a process needs it in the attempt's workspace.

        The attempt is unknown if the process has tried to change the project in place of that.
        """
        folder = attempt.request.working_folder
        assert folder
        with tempfile.NamedTemporaryFile("r", encoding="utf-8", prefix="gatewright-") as refusals:
            settings = {
                "workspace": os.path.realpath(folder),
                "project": str(self._root),
                "offered": self._files.offered,
                "named": self._files.named,
                "refusals": refusals.name,
            }
            variables = in_workspace(self._with_paths_from_project(env), folder)
            try:
                yield variables | {gatewright_lending.VARIABLE: json.dumps(settings)}
            finally:
                refused = refusals.readline().strip()
                if refused:
                    attempt.gateway.outage = _outage_of_refused_change(refused)

    def outage_behind(self, error: AgentError, folder: str) -> Unavailable | None:
        """Return the outage that a failure is, if it is for a file that only the project has."""
        missing = _MISSING_FILE.search(str(error))
        if missing is None:
            return None
        name = missing[1].removeprefix(os.path.join(folder, ""))
        is_in_project = not os.path.isabs(name) and os.path.exists(self._root / name)
        if not is_in_project or self._files.is_private(name):
            return None
        return Unavailable(
            f"the agent works in a workspace, which lacks the project's {name}; list that under "
            "the agent's `files` if it is only read, or else put it into the workspace's fixture"
        )

    def _with_paths_from_project(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables, in which a folder to search no longer starts at the working one."""
        variables = dict(env)
        for name in ("PATH", "PYTHONPATH"):
            if variables.get(name):
                folders = (self._root / folder for folder in variables[name].split(os.pathsep))
                variables[name] = os.pathsep.join(map(str, folders))
        return variables


def _outage_of_refused_change(name: str) -> Unavailable:
    return Unavailable(
        f"the agent went to change {name} in the project, though it works in a workspace; have "
        "it open that by a relative path, or by a variable that its `env` sets to "
        f"`{{workspace}}/{name}`",
        permanent=True,
    )
