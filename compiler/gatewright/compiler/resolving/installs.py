"""The resolving of which installs each target runs on, and which ones CI needs."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Install, Target
from gatewright.compiler.plan.installs import NODE_PROGRAMS
from gatewright.compiler.repository.interpreter import PROGRAM_NAME, find_interpreter
from gatewright.compiler.resolving.dependencies import NamedInstalls
from gatewright.compiler.resolving.lock_files import LockFinder
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.workspaces import from_project_root

_PYTHON_PROGRAM = lazy_regex(rf"{PROGRAM_NAME.pattern}|uv|poetry|.*\.py")
_NODE_PROGRAM = lazy_regex("|".join([*NODE_PROGRAMS, r".*\.[cm]?[jt]s"]))
_NODE_SCRIPT = lazy_regex(r"\.[cm]?[jt]sx?")
# With these, uv, Poetry, npm, pnpm and yarn are told the folder of their project.
_FOLDER_OPTION = lazy_regex(
    r"(?:^|\0)(?:--(?:project|directory|prefix|dir|cwd)|-[CP])[=\0]([^\0]+)"
)


class Installs(NamedTuple):
    """The targets with their installs, and all that CI installs."""

    targets: dict[str, Target]
    all: tuple[Install, ...]
    # The virtual environment of the targets that name none, and of `ci.setup`.
    environment: Path
    # Those that targets name, whether or not anything is installed there.
    named_environments: tuple[Path, ...]


def resolve_installs(
    targets: Mapping[str, Target], named: NamedInstalls, root: Path, finder: LockFinder
) -> Installs:
    """Return what is installed for the targets: what the Project names, or else what is found."""
    parts = [part for target in targets.values() for part in target.parts]
    search = _Search(parts, named, root, finder)
    resolved = {id: search.with_installs(target) for id, target in targets.items()}

    own = [search.own_environment(part) for part in parts]
    installs = []
    if not parts or named.has_project_lists or not all(own):
        installs += search.default
    for part in parts:
        # An agent that runs no Python may still have scorers that do.
        installs += search.own_python(part)
    installs += [install for target in resolved.values() for install in target.installs]
    for environment in named.environments:
        if environment not in (search.environment, *own):
            installs += named.fill(environment, None, is_default=False)
    installs += search.node_of_project()
    installs += search.unused_locks()
    named_environments = tuple(dict.fromkeys(filter(None, own)))
    return Installs(
        resolved, tuple(dict.fromkeys(installs)), search.environment, named_environments
    )


class _Search:
    """Finds the installs of the agents and workloads of one project."""

    def __init__(
        self, parts: list[Target], named: NamedInstalls, root: Path, finder: LockFinder
    ) -> None:
        self._named = named
        self._root = root
        self._finder = finder
        environments = {self.own_environment(part) for part in parts}
        own = [*filter(None, map(self._found_for, filter(None, environments)))]
        self._own_locks = {install.lock for install in own}
        for install in own:
            if named.may_search and not root.is_relative_to(install.folder):
                named.leave_to_its_agent(install)
        found = self._default_python(parts)
        self.environment = found.environment if found else root / ".venv"
        # Where all agents name the same environment, that is the project's.
        shared = environments.pop() if len(environments) == 1 else None
        if shared:
            self.environment = shared
            found = self._found_for(shared) or found
        self.default = named.fill(self.environment, found, is_default=True)

    def with_installs(self, target: Target) -> Target:
        """Return the target with its own installs and those of its members."""
        members = {id: self.with_installs(member) for id, member in target.members.items()}
        installs = [*self._python(target), *self._node(target)]
        installs += [install for member in members.values() for install in member.installs]
        return replace(target, members=members, installs=tuple(dict.fromkeys(installs)))

    def own_environment(self, part: Target) -> Path | None:
        """Return the virtual environment in the repository that a part names, if it names one."""
        repository = self._finder.repository
        program = from_project_root(part.settings.command[0]) if part.settings.command else ""
        environment = None
        if re.fullmatch(r"[^/].*/bin/python[\d.]*", program):
            environment = _joined(self._root, program).parent.parent
        elif (part.settings.python or "").startswith("."):
            interpreter = find_interpreter(part.settings.python, self._root, repository)
            is_in_bin = interpreter.prefix != interpreter.executable.parent
            environment = interpreter.prefix if is_in_bin else None
        elif program in ("uv", "poetry") and self._project_folders(part):
            found = self._finder.python(self._project_folders(part)[0])
            environment = found.environment if found else None
        return environment if environment and repository in environment.parents else None

    def own_python(self, part: Target) -> list[Install]:
        """Return what fills the environment that a part names."""
        environment = self.own_environment(part)
        if environment is None:
            return []
        if environment == self.environment:
            return self.default
        found = self._found_for(environment)
        is_the_projects = found is None or self._root.is_relative_to(found.folder)
        return self._named.fill(environment, found, is_default=is_the_projects)

    def node_of_project(self) -> list[Install]:
        """Return the install of the project's own Node lock, which any agent's tool may need."""
        if not (self._named.may_search and self._finder.has_package_json(self._root)):
            return []
        install = self._finder.node(self._root)
        return [install] if install and install.lock else []

    def unused_locks(self) -> list[Install]:
        """Return the installs of the named locks that no Python agent runs on."""
        used = self._own_locks | {install.lock for install in self.default}
        return [install for install in self._named.locks if install.lock not in used]

    def _found_for(self, environment: Path) -> Install | None:
        """Return the install of the lock, or the like, that is nearest to an environment."""
        found = self._finder.python(environment.parent)
        is_named = found and any(named.files == found.files for named in self._named.locks)
        return found if self._named.may_search or is_named else None

    def _default_python(self, parts: list[Target]) -> Install | None:
        """Return the lock, or the like, of the targets that name no environment."""
        for install in self._named.locks:
            if install.language == "python" and install.lock not in self._own_locks:
                return install
        if not self._named.may_search:
            return None
        files = [
            file for part in parts if not self.own_environment(part) for file in part.entry_files
        ]
        scripts = [file for file in files if file.suffix in (".py", ".sh")]
        starts = [self._root, *(script.parent for script in scripts)]
        return next(filter(None, map(self._finder.python, starts)), None)

    def _python(self, part: Target) -> list[Install]:
        if not _may_run_python(part):
            return []
        return self.own_python(part) if self.own_environment(part) else self.default

    def _node(self, part: Target) -> list[Install]:
        return [*self._node_with_program(part), *self._node_of_commands(part)]

    def _node_with_program(self, part: Target) -> list[Install]:
        """Return the install that brings a coding agent's program, if the project has one."""
        program = part.settings.program
        install = self._finder.node(self._root) if program else None
        if not (program and install and install.lists(program.package)):
            return []
        return [install] if self._named.may_search or install in self._named.locks else []

    def _node_of_commands(self, part: Target) -> list[Install]:
        if all(_PYTHON_PROGRAM.fullmatch(program) for program in _programs(part)):
            return []
        files = [*part.entry_files, *(file for mcp in part.enabled("mcp") for file in mcp.files)]
        starts = [file.parent for file in files if _NODE_SCRIPT.fullmatch(file.suffix)]
        starts += self._project_folders(part)
        runs_node = bool(starts) or any(map(_NODE_PROGRAM.fullmatch, _programs(part)))
        # A shell script may start Node too.
        starts += [file.parent for file in files if file.suffix == ".sh"]
        found = filter(None, map(self._finder.node, starts or [self._root]))
        installs = [install for install in found if runs_node or install.lock]
        if self._named.may_search:
            return installs
        return [install for install in installs if install in self._named.locks]

    def _project_folders(self, part: Target) -> list[Path]:
        """Return the folders that a part's commands send their package manager to."""
        words = [
            written
            for command in _commands(part)
            for written in _FOLDER_OPTION.findall("\0".join(command))
        ]
        return [_joined(self._root, word) for word in words if "{workspace}" not in word]


def _commands(part: Target) -> Iterator[list[str]]:
    """Yield the part's own command and those of its MCP servers."""
    if part.settings.command:
        yield list(map(from_project_root, part.settings.command))
    for server in part.enabled("mcp"):
        if server.command:
            yield list(map(from_project_root, server.command))


def _programs(part: Target) -> list[str]:
    return [Path(command[0]).name for command in _commands(part)]


def _may_run_python(part: Target) -> bool:
    """Return whether Python code of the user's may run in a part's trials, its scorers aside."""
    if part.traits.runs_in_worker or part.settings.entrypoint or part.settings.program:
        return True
    if any(tool.entrypoint for tool in part.enabled("tool")):
        return True
    if any(attachment.files for attachment in part.attachments):
        return True
    return not all(_NODE_PROGRAM.fullmatch(program) for program in _programs(part))


def _joined(folder: Path, written: str) -> Path:
    return Path(os.path.normpath(folder / written))
