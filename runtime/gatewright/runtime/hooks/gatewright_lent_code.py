"""Let an agent in a workspace import and start its own code by a relative path."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

    from gatewright.runtime.hooks.gatewright_lender import Lender
    from gatewright.runtime.hooks.gatewright_lent_overlay import Overlay

# The word after one of these, apart from options, is the script to run. `run` is as in `uv run`.
_SCRIPT_RUNNERS = ("python", "node", "tsx", "deno", "bun", "sh", "bash", "ruby", "perl", "run")
_HOOKS_FOLDER = os.path.dirname(os.path.abspath(__file__))


def install(lender: Lender, overlay: Overlay, lending_variables: dict[str, str]) -> None:
    """Begin to look in the project too. A process with these variables is lent files in turn."""
    import subprocess

    if lender.own_modules:
        sys.meta_path.insert(0, _OwnModuleFinder(lender))
    sys.meta_path.append(_RelativePathFinder(lender))
    commands = _OwnCommands(lender, lending_variables)
    popen: Any = subprocess.Popen
    usual_start = popen.__init__

    def start(process: Any, args: Any, *more: Any, **options: Any) -> None:
        if isinstance(args, (list, tuple)):
            # Another program knows nothing of the trial's own copies.
            args = [overlay.to_read(word) for word in args]
        usual_start(process, commands.lead_to_project(args, options), *more, **options)

    start.__wrapped__ = usual_start  # type: ignore[attr-defined]
    popen.__init__ = start


class _OwnModuleFinder:
    """The first finder of modules, for a server that puts its working folder first on the path."""

    def __init__(self, lender: Lender) -> None:
        self._lender = lender

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """Return one of the agent's own modules, whatever the workspace has under its name."""
        lender = self._lender
        if path is not None or name not in lender.own_modules:
            return None
        folders = []
        for folder in sys.path:
            is_workspace = os.path.abspath(folder) == lender.workspace
            inner = os.curdir if is_workspace else lender.name_of(folder)
            folders.append(folder if inner is None else lender.in_project(inner))
        return PathFinder.find_spec(name, folders)


class _RelativePathFinder:
    """The last finder of modules, for an agent that puts a folder such as `lib` on `sys.path`."""

    def __init__(self, lender: Lender) -> None:
        self._lender = lender

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """Return the module that an entry of `sys.path` would lead to from the project's root."""
        if path is not None:
            return None
        lender = self._lender
        folders = filter(None, map(lender.name_of, sys.path))
        offered = [lender.in_project(folder) for folder in folders if lender.is_offered(folder)]
        return PathFinder.find_spec(name, offered)


class _OwnCommands:
    """Finds the commands that run a script or a module of the project's."""

    def __init__(self, lender: Lender, lending_variables: dict[str, str]) -> None:
        self._lender = lender
        self._lending_variables = lending_variables

    def lead_to_project(self, command: Any, options: dict[str, Any]) -> Any:
        """Return the command with its script's true path, and set its variables in `options`."""
        is_line = isinstance(command, str) and bool(options.get("shell"))
        if is_line:
            words = command.split(" ")
        elif isinstance(command, (list, tuple)):
            words = [os.fsdecode(word) for word in command]
        elif isinstance(command, (str, os.PathLike)):
            words = [os.fsdecode(command)]
        else:
            return command
        folder = os.fsdecode(options.get("cwd") or "")
        for place in _places_of_scripts(words):
            script = self._own_script(os.path.join(folder, words[place]))
            if script:
                from shlex import quote

                words[place] = quote(script) if is_line else script
                self._lend_to(options, [])
                return " ".join(words) if is_line else words
        if "-m" in words[:-1] and self._is_own_module(words[words.index("-m") + 1]):
            self._lend_to(options, [self._lender.project])
        return command

    def _own_script(self, path: str) -> str | None:
        lender = self._lender
        script = lender.lend(lender.name_of(path)) or path
        is_in_project = script.startswith(lender.project + os.sep) and os.path.isfile(script)
        # What an environment in the project has installed, as `pytest`, is not the agent's own.
        is_own = is_in_project and lender.is_offered(os.path.relpath(script, lender.project))
        return script if is_own else None

    def _is_own_module(self, module: str) -> bool:
        lender = self._lender
        package = module.partition(".")[0]
        names = (package, package + ".py")
        return any(map(lender.is_offered, names)) and not any(map(lender.workspace_has, names))

    def _lend_to(self, options: dict[str, Any], import_roots: list[str]) -> None:
        env = dict(os.environ if options.get("env") is None else options["env"])
        python_path = [_HOOKS_FOLDER, *import_roots, env.get("PYTHONPATH")]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, python_path))
        options["env"] = {**env, **self._lending_variables}


def _places_of_scripts(words: list[str]) -> list[int]:
    """Return where a command may name the code to run. Its other words may be files to change."""
    places = [0] if words and os.sep in words[0] else []
    follows_runner = False
    for place, word in enumerate(words):
        if word in ("-m", "-c"):
            break
        if not word.startswith("-"):
            if follows_runner:
                places.append(place)
            follows_runner = os.path.basename(word).rstrip("0123456789.") in _SCRIPT_RUNNERS
    return places
