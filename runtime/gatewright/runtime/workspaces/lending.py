"""Start an agent's own code in a workspace, with the project's files lent to it for reading.

`hooks.gatewright_lending` does the lending, inside the agent's process.
"""

import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager
from itertools import pairwise
from pathlib import Path

from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.hooks import gatewright_lending
from gatewright.runtime.hooks.gatewright_lent_overlay import DATABASE_SUFFIXES
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.working_folder import in_workspace
from gatewright.runtime.workspaces.lent_files import LentFiles
from gatewright.spec.workspaces import PROJECT

_MISSING_FILE = re.compile(r"No such file or directory: '([^'\n]+)'")
_COMPARED_BYTES = 2**16
_REST_OF_PATH = r"""([^\s"'`\\,;:?]+)"""
_OPTIONS_OF_RUNNERS = ("--project", "--directory")
_LEADS_TO_CODE = re.compile(r"(PYTHON|NODE_)?PATH|(OLD)?PWD|GATEWRIGHT_(SOURCES|HOOKS)")


class Lending:
    """What one target's project lends to its workspaces."""

    def __init__(self, setup: RunSetup, own_modules: Collection[str] = ()) -> None:
        """`own_modules` are imported from the project even if the workspace is searched first."""
        self._own_modules = sorted(own_modules)
        self._root = setup.root
        self._settings = setup.target.settings
        self._files = LentFiles(setup)

    @asynccontextmanager
    async def variables(
        self, attempt: Attempt, env: Mapping[str, str]
    ) -> AsyncIterator[dict[str, str]]:
        """Yield `env` as a process needs it in the attempt's workspace.

        The attempt is unknown if a change that the process made could not be kept from the project.
        """
        folder = attempt.request.working_folder
        assert folder
        with tempfile.NamedTemporaryFile("r", encoding="utf-8", prefix="gatewright-") as refusals:
            given = self._given_paths(attempt, env)
            settings = {
                "workspace": os.path.realpath(folder),
                "project": str(self._root),
                "offered": self._files.offered,
                "named": self._files.named,
                "ownModules": self._own_modules,
                "overlay": _overlay_beside(folder),
                "twins": self._files.twins_in(Path(folder)),
                "given": given,
                "refusals": refusals.name,
            }
            variables = in_workspace(self._with_paths_from_project(env), folder)
            state = {file: _start_of(file) for file in self._state_to_watch(given)}
            try:
                yield variables | {gatewright_lending.VARIABLE: json.dumps(settings)}
            finally:
                refused = refusals.readline().strip() or self._rewritten(state)
                if refused:
                    attempt.gateway.outage = _outage_of_refused_change(refused)

    def outage_behind(self, error: AgentError, folder: str) -> Unavailable | None:
        """Return the outage that a failure is, if it is for a file that only the project has."""
        for name in re.findall(re.escape(f"{self._root}{os.sep}") + _REST_OF_PATH, str(error)):
            # A native library or another program has missed what only this trial's overlay has.
            top = os.path.dirname(name) or name
            is_own = os.path.exists(os.path.join(_overlay_beside(folder), top))
            if is_own and not os.path.exists(self._root / top):
                return _outage_of_refused_change(name)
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

    def _state_to_watch(self, given: list[str]) -> Iterator[Path]:
        for file in self._files.state_in_project():
            is_given = any(file.is_relative_to(self._root / name) for name in given)
            if not is_given or file.name.endswith(DATABASE_SUFFIXES):
                yield file

    def _rewritten(self, state: Mapping[Path, bytes]) -> str | None:
        """Return a file of the project that a program without the hooks has changed meanwhile.

        One that has only grown is taken for a log.
        """
        for file, start in state.items():
            if not _start_of(file).startswith(start):
                return os.path.relpath(file, self._root)
        return None

    def _given_paths(self, attempt: Attempt, env: Mapping[str, str]) -> list[str]:
        """Return the paths in the project that the user has spelled out in full for the agent."""
        root = os.path.join(self._root, "")
        values = {name: text for name, text in env.items() if not _LEADS_TO_CODE.fullmatch(name)}
        arguments = [
            word.replace(PROJECT, str(self._root))
            for option, word in pairwise(self._settings.command)
            if option not in _OPTIONS_OF_RUNNERS
        ]
        texts = [*values.values(), *arguments]
        names = [text.removeprefix(root) for text in texts if text.startswith(root)]
        # Many a variable of the machine holds the root, so only the manifest can give that.
        if str(self._root) in [*arguments, *map(values.get, self._settings.env)]:
            names.append(os.curdir)
        texts += [str(attempt.request.input), *self._files.code]
        names += re.findall(re.escape(root) + _REST_OF_PATH, "\n".join(texts))
        return sorted(set(map(os.path.normpath, names)))

    def _with_paths_from_project(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables, in which a folder to search no longer starts at the working one."""
        variables = dict(env)
        for name in ("PATH", "PYTHONPATH"):
            if variables.get(name):
                folders = (self._root / folder for folder in variables[name].split(os.pathsep))
                variables[name] = os.pathsep.join(map(str, folders))
        return variables


def _start_of(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(_COMPARED_BYTES)
    except OSError:
        return b""


def _overlay_beside(workspace: str) -> str:
    """Return a folder that goes with the workspace, and that its diff and its checks do not see."""
    return os.path.join(os.path.dirname(os.path.realpath(workspace)), "project")


def _outage_of_refused_change(name: str) -> Unavailable:
    return Unavailable(
        f"the agent went to change {name} in the project, though it works in a workspace; have "
        "it open that by a relative path, or by a variable that its `env` sets to "
        f"`{{workspace}}/{name}`",
        permanent=True,
    )
