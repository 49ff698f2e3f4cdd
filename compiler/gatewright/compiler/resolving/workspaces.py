"""The resolving of the `workspace` keys of an eval and its cases."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import WorkspacePlan
from gatewright.compiler.plan.workspaces import Command
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.fixture_files import Fixture
from gatewright.compiler.repository.paths import Paths, real_path
from gatewright.compiler.resolving.entry_files import is_script, project_paths
from gatewright.compiler.resolving.fixture_folders import FixtureFolders
from gatewright.compiler.resolving.targets import check_variables
from gatewright.spec.base import as_list
from gatewright.spec.cases import CaseEntry
from gatewright.spec.diagnostics import Code
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.workspaces import (
    DEFAULT_TIMEOUT_SECONDS,
    PROJECT,
    Commands,
    Workspace,
    WrittenWorkspace,
    from_project_root,
)

# A line with none of these is only words, and needs no shell.
_SHELL_SYNTAX = lazy_regex(r"[|&;<>()$`*?~#\[\n]|^\s*(\w+=|(cd|export|source|set|exit|true|\.)\b)")
# What is installed differs between machines, and a log is the set-up's own output.
_NOT_AN_INPUT = lazy_regex(r"(^|/)(\.?venv|node_modules|\.gatewright)(/|$)|\.log$")


class _Declaration(NamedTuple):
    """One `workspace` key with its paths resolved. None stands for a key that it leaves out."""

    fixtures: tuple[Fixture, ...] | None = None
    setup: tuple[Command, ...] = ()
    teardown: tuple[Command, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    secrets: tuple[str, ...] = ()
    timeout_seconds: float | None = None
    # The paths that it names through `{project}`, each with its fingerprint if that counts.
    project_files: tuple[tuple[Path, str], ...] = ()


@dataclass
class WorkspaceResolver:
    """The resolver of the workspaces of one eval."""

    folders: FixtureFolders
    _of_eval: _Declaration | None = None
    _has_warned: bool = False
    # Thousands of cases may share each of these.
    _plans: dict[str, WorkspacePlan] = field(default_factory=dict)
    _fixtures_by_name: dict[tuple[Path, str], Fixture | None] = field(default_factory=dict)
    _files_by_word: dict[str, list[tuple[Path, str]]] = field(default_factory=dict)

    def declare_for_all(self, written: WrittenWorkspace | None, place: Place, paths: Paths) -> None:
        """Take note of the eval's own key."""
        if written:
            self._of_eval = self._declaration(written, place, paths)

    @property
    def is_for_all(self) -> bool:
        """Return whether the eval gives its cases a workspace."""
        return self._of_eval is not None

    def resolve(self, entry: CaseEntry, place: Place, paths: Paths) -> WorkspacePlan | None:
        """Return the workspace of a case: its own key on top of the eval's."""
        written = entry.workspace
        if written is False or (written is None and not self.is_for_all):
            self._warn_of_unread_path(entry, place, paths)
            return None
        key = repr(written)
        if key not in self._plans:
            inherits = not isinstance(written, Workspace) or written.inherit
            shared = self._of_eval if inherits else None
            own = self._declaration(written or True, place / "workspace", paths)
            self._plans[key] = _combined(shared or _Declaration(), own)
        return self._plans[key]

    def _declaration(self, written: WrittenWorkspace, place: Place, paths: Paths) -> _Declaration:
        if isinstance(written, bool):
            return _Declaration()
        if isinstance(written, str):
            return _Declaration(fixtures=self._fixtures(written, place, paths))
        check_variables(written.env, written.secrets, place, paths.problems)
        setup = _commands(written.setup, place / "setup", paths.problems)
        teardown = _commands(written.teardown, place / "teardown", paths.problems)
        texts = {
            place / "setup": [word for command in setup for word in command],
            place / "env": list(written.env.values()),
        }
        named = list(self._project_files(texts, paths))
        last_words = {place / "teardown": [word for command in teardown for word in command]}
        for path, content in self._project_files(last_words, paths):
            # Any other file that only a tear-down names is most likely one that it writes.
            named.append((path, content if is_script(path.name) else ""))
        given = written.model_fields_set
        fixtures = self._fixtures(written.fixture, place / "from", paths)
        return _Declaration(
            fixtures=fixtures if "fixture" in given else None,
            setup=setup,
            teardown=teardown,
            env=tuple(written.env.items()),
            secrets=tuple(written.secrets),
            timeout_seconds=written.timeout_seconds if "timeout_seconds" in given else None,
            project_files=tuple(named),
        )

    def _fixtures(
        self, written: str | list[str], place: Place, paths: Paths
    ) -> tuple[Fixture, ...]:
        fixtures = []
        for index, name in enumerate(as_list(written)):
            key = (paths.folder, name)
            if key not in self._fixtures_by_name:
                self._fixtures_by_name[key] = self._fixture(name, place.item(written, index), paths)
            fixtures.append(self._fixtures_by_name[key])
        return tuple(filter(None, fixtures))

    def _fixture(self, name: str, place: Place, paths: Paths) -> Fixture | None:
        source = find_source(name, place, paths, self.folders)
        return self.folders.read(source, place, paths.problems) if source else None

    def _project_files(
        self, texts: dict[Place, list[str]], paths: Paths
    ) -> Iterator[tuple[Path, str]]:
        for place, words in texts.items():
            for word in (word for word in words if PROJECT in word):
                if word not in self._files_by_word:
                    named = project_files({place: [word]}, paths, self.folders)
                    self._files_by_word[word] = list(named)
                yield from self._files_by_word[word]

    def _warn_of_unread_path(self, entry: CaseEntry, place: Place, paths: Paths) -> None:
        """Warn once if a text that was kept as metadata seems to be the path of a fixture."""
        text = entry.metadata.get("workspace")
        if self._has_warned or not isinstance(text, str) or not text.strip("./"):
            return
        if not os.path.isabs(text) and os.path.isdir(paths.folder / text):
            self._has_warned = True
            message = "`workspace` is kept as metadata, so the case has no workspace"
            hint = "if it names a fixture, add `workspace: workspace` to the eval's `fields`"
            paths.problems.warning(Code.UNUSED_KEY, place / "metadata" / "workspace", message, hint)


def find_source(name: str, place: Place, paths: Paths, folders: FixtureFolders) -> Path | None:
    """Return the file or folder that is to be copied into a workspace, or report that it is not."""
    if name.startswith(PROJECT):
        name = from_project_root(name)
        paths = replace(paths, folder=folders.root)
    source = folders.stand_in(paths.folder / name) if name.isprintable() else None
    return source or paths.existing(name, place, folders=True)


def project_files(
    texts: dict[Place, list[str]], paths: Paths, folders: FixtureFolders
) -> Iterator[tuple[Path, str]]:
    """Yield each path that texts name through `{project}`, with its fingerprint if that counts."""
    from_root = replace(paths, folder=folders.root)
    for place, words in texts.items():
        for name in (name for word in words for name in project_paths(word, from_root.folder)):
            path = real_path(from_root.folder / name)
            if _is_input(name, path, folders) and from_root.inside(name, place):
                fixture = folders.read(path, place, paths.problems)
                yield path, fixture.fingerprint if fixture else ""
            elif path.exists():
                yield path, ""
            elif is_script(name) and not _NOT_AN_INPUT.search(name):
                message = f"`{{project}}/{name}` does not exist"
                hint = "`{project}` is the folder of gatewright.yaml"
                paths.problems.warning(Code.MISSING_FILE, place, message, hint)


def _is_input(name: str, path: Path, folders: FixtureFolders) -> bool:
    """Return whether a path's content is part of the case, and the same in every checkout."""
    if _NOT_AN_INPUT.search(name) or not path.is_relative_to(folders.repository):
        return False
    if not path.exists() or folders.root.is_relative_to(path) or folders.is_own(path):
        return False
    return not (folders.is_ignored(path) or folders.holds_agent_code(path))


def _combined(shared: _Declaration, own: _Declaration) -> WorkspacePlan:
    """Return a case's workspace. Its fixture and time limit replace the eval's; the rest adds."""
    fixtures = (shared.fixtures or ()) if own.fixtures is None else own.fixtures
    named_files = shared.project_files + own.project_files
    plan = WorkspacePlan(
        fixtures=fixtures,
        setup=shared.setup + own.setup,
        teardown=own.teardown + shared.teardown,
        env=tuple(sorted(dict(shared.env + own.env).items())),
        secrets=tuple(sorted({*shared.secrets, *own.secrets})),
        timeout_seconds=own.timeout_seconds or shared.timeout_seconds or DEFAULT_TIMEOUT_SECONDS,
        project_files=tuple(dict(named_files)),
    )
    # Baselines store this form, so it never changes. The time limit decides no grade.
    form = {
        "from": [fixture.fingerprint for fixture in fixtures],
        "setup": plan.setup,
        "teardown": plan.teardown,
        "env": plan.env,
        "secrets": plan.secrets,
        "files": sorted(content for _, content in set(named_files) if content),
    }
    return plan._replace(fingerprint=fingerprint({key: part for key, part in form.items() if part}))


def _commands(written: Commands, place: Place, problems: Problems) -> tuple[Command, ...]:
    """Return the words of each command. A flat list is one command, unless it lists lines."""
    items: list[str | list[str]] = [written] if isinstance(written, str) else written
    words = [item for item in items if isinstance(item, str)]
    if isinstance(written, list) and _is_one_command(words, len(items)):
        items = [words]
    commands = []
    for index, item in enumerate(items):
        command = _words_of(item) if isinstance(item, str) else item
        if not command or not command[0] or any("\0" in word for word in command):
            hint = "give a program and its arguments, such as `[sh, seed.sh]`"
            problems.error(Code.BAD_VALUE, place.item(written, index), "this is no command", hint)
        commands.append(tuple(command))
    return tuple(commands)


def _is_one_command(words: list[str], items: int) -> bool:
    if len(words) != items or items < 2:
        return False
    are_all_scripts = all("/" in word and is_script(word) for word in words)
    return len(words[0].split()) == 1 and not are_all_scripts


def _words_of(line: str) -> list[str]:
    import shlex

    if not _SHELL_SYNTAX.search(line):
        with suppress(ValueError):
            return shlex.split(line)
    return ["sh", "-ec", line]
