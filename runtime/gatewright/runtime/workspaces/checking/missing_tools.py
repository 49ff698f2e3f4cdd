"""Tell a check that lacks one of its own tools from one that lacks what the agent had to write.

Only the first leaves a trial unknown.
"""

import ast
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Inspection
from gatewright.compiler.repository.installed import packages_of
from gatewright.compiler.resolving.entry_files import is_script
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.programs import Finished
from gatewright.runtime.setup.interpreter_check import describe
from gatewright.runtime.setup.remedies import remedy_for_import
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.failed_imports import is_locked
from gatewright.runtime.workspaces.checking.agent_work import AgentWork, is_source
from gatewright.runtime.workspaces.checking.packages import declared_packages, lists_packages
from gatewright.runtime.workspaces.checking.suites import given_text, is_test, started_by
from gatewright.spec.workspaces import PROJECT

# No task asks an agent to write a module or a program of one of these names.
_TOOLS = re.compile(
    r"_?pytest\w*|hypothesis|coverage|nose2|tox|nox|mypy|pyright|ruff|flake8|pylint|black"
    r"|jest|vitest|mocha|tsc|eslint|node|npm|python[\d.]*|sqlite3|go|cargo|make"
)
# Nor of these, which are the packages that tests most often import.
_COMMON_PACKAGES = re.compile(
    r"numpy|pandas|scipy|sklearn|torch|matplotlib|requests|httpx|aiohttp|yaml|pydantic|flask"
    r"|fastapi|django|sqlalchemy|jinja2|jsonschema|dateutil|bs4|PIL|freezegun|faker"
)
_INSTALLED = re.compile(r"(?:^|/)(?:\.?venv|node_modules|\.tox)/")
# What `python -m` prints, what an import prints, and what a shell, `env` and `make` print.
_NO_MAIN_MODULE = re.compile(r"(?m)^\S*python[\d.]*: (?:Error .*: )?No module named '?(\w+)")
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")
_NO_PROGRAM = re.compile(
    r"(?m): ([\w.+-]+): (?:command )?not found$"
    r"|^(?:\S*env|make(?:\[\d+\])?): \W?([\w.+-]+)\W?: No such file or directory$"
)
_NO_NODE_PACKAGE = re.compile(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)")
_UNFIT_PROGRAM = re.compile(r"(?m): (\S*/\S+): (not found|Permission denied|No such file.*)$")
_SYNTAX_ERROR = re.compile(r"\b(?:Syntax|Indentation|Tab)Error\b")
_NO_OPTION = re.compile(r"error: unrecognized arguments: (\S+)")
_NOT_EXECUTABLE = 126
_NOT_FOUND = 127
# The status of pytest for an option that it does not know.
_USAGE_ERROR = 4


class CannotRun(Exception):
    """A check cannot run, through no fault of the agent's."""


@dataclass(frozen=True)
class MissingTools:
    """The judge of whose fault it is that a command cannot start, or cannot find something."""

    work: AgentWork
    setup: RunSetup
    inspection: Inspection

    def why_not_started(self, launch: Launch) -> str | None:
        """Return how the agent left the program unfit to start, if it did. Raises CannotRun."""
        self._require_scripts()
        program = launch.command[0]
        if "/" not in program:
            if shutil.which(program, path=launch.env["PATH"]) is None:
                raise CannotRun(
                    f"`{program}` is not on PATH; install it, or mend the check's `run`"
                )
            return None
        place = launch.folder / program
        if not os.path.isfile(place):
            return self.blame(launch, "there is no such file")
        return None if os.access(place, os.X_OK) else self.blame(launch, "it is not executable")

    def blame(self, launch: Launch, problem: str, program: str | None = None) -> str:
        """Return the failure if the faulty program is the agent's, or else raise CannotRun."""
        program = program or launch.command[0]
        path = Path(os.path.relpath(launch.folder / program, launch.folder)).as_posix()
        is_ours = (
            "/" not in program or path.startswith("../") or path in self.inspection.hidden_files
        )
        was_never_written = not (self.work.snapshot.entry(path) or _INSTALLED.search(path))
        if not is_ours and (path in self.work.changes or was_never_written):
            return f"could not start: {problem}"
        raise CannotRun(f"cannot start `{program}`: {problem}; mend that, or the check's `run`")

    def require_tools(self, launch: Launch, finished: Finished) -> None:
        """Raise CannotRun if a command that has ended lacked a program, a module or a plugin."""
        self._require_programs(launch, finished)
        if not finished.status:
            return
        self._require_started_files(launch, finished)
        self._require_modules(launch, finished)
        self._require_node_packages(finished)
        self._require_valid_tests(finished)
        option = _NO_OPTION.search(finished.log)
        # One that is not in the command may come from the agent's settings.
        if option and finished.status == _USAGE_ERROR and option[1] in " ".join(launch.command):
            raise CannotRun(f"`{option[1]}` is unknown; install the plugin that has this option")

    def _require_scripts(self) -> None:
        """Raise CannotRun for a script that the project lacks, or that only the project has."""
        project = self.inspection.project
        for path in filter(is_script, started_by(self.inspection)):
            name = path.removeprefix(f"{PROJECT}/")
            if name != path and not os.path.exists(project / name):
                raise CannotRun(f"`{path}` does not exist; write it, or mend the check's `run`")
            was_here = self.work.snapshot.entry(path) or os.path.lexists(self.work.folder / path)
            if not (was_here or path in self.work.task) and os.path.isfile(project / path):
                raise CannotRun(f"the workspace has no `{path}`; write `{PROJECT}/{path}`")

    def _require_programs(self, launch: Launch, finished: Finished) -> None:
        found = _NO_PROGRAM.search(finished.log)
        if found is None:
            return
        program = found[1] or found[2]
        line = " ".join(launch.command)
        # A pipe or a `!` hides the status of a program that is not found.
        is_needed = program in line.split() and "||" not in line
        has_failed = finished.status == _NOT_FOUND or f"Error {_NOT_FOUND}" in finished.log
        is_absent = shutil.which(program, path=launch.env["PATH"]) is None
        if (is_needed or has_failed) and is_absent and not self._is_agents(program):
            raise CannotRun(f"`{program}` is not on PATH; install it, here or in `setup`")

    def _require_started_files(self, launch: Launch, finished: Finished) -> None:
        """Raise CannotRun if a shell could not start a file that is not the agent's."""
        found = _UNFIT_PROGRAM.search(finished.log)
        if found and finished.status in (_NOT_EXECUTABLE, _NOT_FOUND):
            program, problem = found.groups()
            if program in self._text_of_check():
                self.blame(launch, problem.lower(), program)

    def _require_node_packages(self, finished: Finished) -> None:
        for name in _NO_NODE_PACKAGE.findall(f"{finished.output}\n{finished.log}"):
            path = f"node_modules/{name}"
            has_been_here = self.work.snapshot.entry(path) or (self.work.folder / path).exists()
            if self._is_declared(name) and not has_been_here:
                raise CannotRun(f"the package `{name}` is not installed; install it in `setup`")

    def _require_valid_tests(self, finished: Finished) -> None:
        """Raise CannotRun if a hidden test is not Python, so that no agent could pass it."""
        log = f"{finished.output}\n{finished.log}"
        if not _SYNTAX_ERROR.search(log):
            return
        for path in self.inspection.hidden_files:
            is_run = is_test(path) or path in started_by(self.inspection)
            if is_run and path.endswith(".py") and f'{path}", line' in log:
                try:
                    ast.parse(given_text(path, self.inspection, self.work) or "")
                except SyntaxError as error:
                    where = f"line {error.lineno} of the hidden `{path}`"
                    raise CannotRun(f"{where} is not Python: {error.msg}; mend it") from None

    def _require_modules(self, launch: Launch, finished: Finished) -> None:
        main = _NO_MAIN_MODULE.search(finished.log)
        if main and not self._is_agents(main[1]):
            raise self._no_module(main[1])
        for module in sorted(set(_NO_MODULE.findall(f"{finished.output}\n{finished.log}"))):
            if self._is_absent_package(module, launch):
                raise self._no_module(module)

    def _no_module(self, module: str) -> CannotRun:
        interpreter = self.setup.interpreter
        remedy = remedy_for_import(interpreter, self.setup, module)
        return CannotRun(f"No module named {module}, under {describe(interpreter)}; {remedy}")

    def _is_absent_package(self, module: str, launch: Launch) -> bool:
        """Return whether a module is known to come from a package, which is not installed."""
        is_known = _TOOLS.fullmatch(module) or _COMMON_PACKAGES.fullmatch(module)
        if not (is_known or self._is_declared(module) or is_locked(module, self.setup)):
            return False
        if self._has_been_in_workspace(module) or self._is_agents_idea(module):
            return False
        packages = packages_of(self.setup.interpreter, self.setup.root, launch.env)
        return not packages.has_module(module)

    def _is_agents(self, name: str) -> bool:
        """Return whether the agent removed a module or a program, had to write it, or calls it."""
        removed = (path for path, kind in self.work.changes.items() if kind == "removed")
        if any(_is_named(path, name) for path in removed):
            return True
        if self._is_agents_idea(name):
            return True
        if _TOOLS.fullmatch(name):
            return False
        return _mentions(self.work.task, name) or self._has_been_in_workspace(name)

    def _is_agents_idea(self, name: str) -> bool:
        """Return whether the agent's files name a thing that the check and the fixture do not."""
        work = self.work
        if not any(_mentions(work.text_now(path), name) for path in work.source_changes):
            return False
        given = [path for path in filter(is_source, work.snapshot.paths) if _may_need_tools(path)]
        texts = [self._text_of_check(), *map(work.text_before, given)]
        return not any(_mentions(text, name) for text in texts)

    def _is_declared(self, package: str) -> bool:
        """Return whether the fixture lists a package among those that it needs."""
        return package.replace("_", "-").lower() in declared_packages(self.work)

    def _text_of_check(self) -> str:
        """Return the command, with the text of its scripts and of the hidden files."""
        paths = [*started_by(self.inspection), *self.inspection.hidden_files]
        texts = [given_text(path, self.inspection, self.work) or "" for path in paths]
        return "\n".join([" ".join(self.inspection.run), *texts])

    def _has_been_in_workspace(self, name: str) -> bool:
        paths = [*self.work.snapshot.paths, *self.work.changes]
        return any(_is_named(path, name) and not _INSTALLED.search(path) for path in paths)


def _mentions(text: str | None, name: str) -> bool:
    return re.search(rf"\b{re.escape(name)}\b", text or "") is not None


def _may_need_tools(path: str) -> bool:
    """Return whether a file is code, or says what is to be installed or run."""
    return is_script(path) or path == "Makefile" or lists_packages(path)


def _is_named(path: str, name: str) -> bool:
    """Return whether a path is, or lies in, a module or a program of this name."""
    return name in path.removesuffix(".py").split("/")
