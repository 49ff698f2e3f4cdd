"""The resolving of `command` and `file` checks: what is looked at, and what it is held to.

Their settings go into fingerprints, so keys at their default are left out.
"""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, cast

from pydantic import JsonValue

from gatewright.compiler.plan import CaseFixture, Check, Inspection, WorkspacePlan
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.fixture_files import Fixture
from gatewright.compiler.repository.modules import is_python, local_modules
from gatewright.compiler.repository.paths import Paths, real_path
from gatewright.compiler.resolving.entry_files import is_script
from gatewright.compiler.resolving.fixture_folders import FixtureFolders
from gatewright.compiler.resolving.targets import check_variables
from gatewright.compiler.resolving.workspaces import find_source, project_files
from gatewright.spec.base import as_list
from gatewright.spec.cases import CommandCheck, FileCheck
from gatewright.spec.diagnostics import Code
from gatewright.spec.fingerprint import fingerprint

_SHELL_OPERATORS = ("&&", "||", "|", ">", ">>", "<", "2>&1")
_WORKSPACE = "{workspace}/"


def resolve_file_check(
    written: FileCheck, text_checks: Sequence[Check], place: Place, problems: Problems
) -> Check:
    """Return the check of a file. `text_checks` are those that are written beside its path."""
    path = workspace_path(written.path, place / "path", problems)
    if "*" in path:
        # Read as a name, a pattern would always pass `exists: false`.
        message = "`path` names one file, and is not a pattern"
        hint = "name the file, or look for several with a `command` check"
        problems.error(Code.BAD_VALUE, place / "path", message, hint)
    reads_text = bool(text_checks or written.rubric)
    if written.exists is False and reads_text:
        message = "a file that must not exist has no text to check"
        problems.error(Code.BAD_VALUE, place / "exists", message, "remove one or the other")
    elif written.exists is None and not reads_text and not problems.explains_part_of(place):
        hint = "add `exists: true`, or a check of its text such as `contains`"
        problems.error(Code.EMPTY_CHECK, place, "`file` checks nothing", hint)

    inspection = Inspection(fingerprint([path, reads_text]), reads_text, file=path)
    settings = {
        "key": inspection.key,
        "path": path,
        "exists": written.exists is not False,
        "text": _text_settings(text_checks),
    }
    return Check(written.name or "file", "file", cast(JsonValue, settings), inspection=inspection)


def file_rubric(rubric: Check, file_check: Check) -> Check:
    """Return a rubric by which the judge grades the text of a file, in place of the answer."""
    inspection = file_check.inspection
    assert inspection
    about = {"file": inspection.file, "key": inspection.key}
    criteria = cast(list[dict[str, JsonValue]], rubric.config or [])
    settings: JsonValue = [{**criterion, **about} for criterion in criteria]
    return rubric._replace(config=settings, inspection=inspection)


@dataclass(frozen=True)
class CommandResolver:
    """The resolver of the `command` checks that are written in one file."""

    paths: Paths
    folders: FixtureFolders

    def resolve(self, written: CommandCheck, text_checks: Sequence[Check], place: Place) -> Check:
        """Return the check. `text_checks` are those that are written beside its `run`."""
        problems = self.paths.problems
        _check_words(written.run, place / "run", problems)
        check_variables(written.env, written.secrets, place, problems)
        hidden_folder = self._hidden_folder(written.add, place / "add")
        hidden = self._hidden_files(hidden_folder, place / "add") if hidden_folder else None
        texts = {place / "run": written.run, place / "env": list(written.env.values())}
        named = dict(project_files(texts, self.paths, self.folders))
        used = self._modules_imported_by(named, place) | named
        inspection = Inspection(
            key="",
            reads_text=bool(text_checks),
            run=tuple(written.run),
            env=tuple(sorted(written.env.items())),
            secrets=tuple(sorted(set(written.secrets))),
            timeout_seconds=written.timeout_seconds,
            hidden_folder=hidden_folder,
            hidden=hidden,
            restore=_workspace_paths(written.restore, place / "restore", problems),
            remove=_workspace_paths(written.remove, place / "remove", problems),
            keep=_workspace_paths(written.keep, place / "keep", problems),
            project=self.folders.root,
            project_files=tuple(used),
            scripts=tuple(path for path in named if named[path] and is_script(path.name)),
        )
        key = _key_of_command(inspection, written, used.values())
        settings = {
            "key": key,
            "run": written.run,
            "exit_status": sorted(set(as_list(written.exit_status))),
            "text": _text_settings(text_checks),
        }
        metric = written.name or "command"
        inspection = inspection._replace(key=key)
        return Check(metric, "command", cast(JsonValue, settings), inspection=inspection)

    def _hidden_folder(self, written: str | None, place: Place) -> Path | None:
        if written is None:
            return None
        folder = find_source(written, place, self.paths, self.folders)
        if folder and real_path(self.folders.root).is_relative_to(real_path(folder)):
            hint = "put the hidden files into a folder of their own, such as `hidden/calc`"
            self.paths.problems.error(Code.BAD_VALUE, place, "this holds the whole project", hint)
            return None
        return real_path(folder) if folder else None

    def _hidden_files(self, folder: Path, place: Place) -> Fixture | None:
        hidden = self.folders.read(folder, place, self.paths.problems)
        if hidden and all(entry.kind == "folder" for entry in hidden.entries):
            message = f"`{folder.name}` holds no file that git would keep"
            hint = "put the hidden files there, or remove `add`"
            self.paths.problems.error(Code.MISSING_FILE, place, message, hint)
        return hidden

    def _modules_imported_by(self, named: dict[Path, str], place: Place) -> dict[Path, str]:
        """Return the project's modules that the check's scripts use, with their fingerprints."""
        code = [path for path in named if named[path] and path.is_file() and is_python(path)]
        modules = local_modules(code, self.folders.root, self.paths.repository)
        return {module: self._fingerprint_of_module(module, place) for module in modules}

    def _fingerprint_of_module(self, module: Path, place: Place) -> str:
        """Return nothing for the agent's own code, whose edits the gate judges."""
        if self.folders.holds_agent_code(module):
            return ""
        self.paths.named.add(module.relative_to(self.paths.repository).as_posix())
        read = self.folders.read(module, place, self.paths.problems)
        return read.fingerprint if read else ""


def in_sequence(checks: Sequence[Check]) -> list[Check]:
    """Return the checks with a key for each command that covers the commands before it too.

    They all run in one folder, so each may change what the next one sees.
    """
    sequenced = []
    previous_key = None
    for check in checks:
        if check.inspection and check.inspection.run:
            key = check.inspection.key
            if previous_key:
                key = fingerprint([previous_key, key])
            settings = cast(dict[str, JsonValue], check.config) | {"key": key}
            check = check._replace(config=settings, inspection=check.inspection._replace(key=key))
            previous_key = key
        sequenced.append(check)
    return sequenced


def with_inspections(fixture: CaseFixture | None, checks: Iterable[Check]) -> CaseFixture | None:
    """Return a case's fixture with what its checks look at, and with a workspace for that."""
    inspections = {check.inspection.key: check.inspection for check in checks if check.inspection}
    if not inspections:
        return fixture
    fixture = fixture or CaseFixture(files=(), tool_replies=[], dialogue=None)
    workspace = fixture.workspace or WorkspacePlan()
    return fixture._replace(workspace=workspace, inspections=tuple(inspections.values()))


def workspace_path(written: str, place: Place, problems: Problems) -> str:
    """Return a path in its plain form, and report one that names nothing inside a workspace."""
    path = posixpath.normpath(written.removeprefix(_WORKSPACE).replace("\\", "/"))
    is_absolute = PureWindowsPath(path).anchor or path.startswith(("~/", "{project}"))
    hint = "write a path inside it, such as `src/calc.py`"
    if not written.isprintable():
        problems.error(Code.BAD_VALUE, place, "this is not a path", hint)
    elif is_absolute or path.split("/")[0] == "..":
        problems.error(Code.BAD_VALUE, place, f"`{written}` leaves the workspace", hint)
    elif path == ".":
        problems.error(Code.BAD_VALUE, place, f"`{written}` is the whole workspace", hint)
    return path


def _workspace_paths(written: str | list[str], place: Place, problems: Problems) -> tuple[str, ...]:
    paths = {
        workspace_path(path, place.item(written, index), problems)
        for index, path in enumerate(as_list(written))
    }
    return tuple(sorted(paths))


def _check_words(words: list[str], place: Place, problems: Problems) -> None:
    """Report a command that is none, or that was written for a shell."""
    as_words = "give the program and each argument apart, such as `[python, -m, pytest]`"
    if not words[0].strip() or any("\0" in word for word in words):
        problems.error(Code.BAD_VALUE, place, "this is no command", as_words)
    elif " " in words[0] and "/" not in words[0].partition(" ")[0]:
        problems.error(Code.BAD_VALUE, place / 0, "`run` is not read by a shell", as_words)
    for index, word in enumerate(words):
        if word in _SHELL_OPERATORS:
            message = f"`run` is not read by a shell, so `{word}` is only an argument"
            hint = "for a shell, write `[sh, -c, LINE]`"
            problems.warning(Code.BAD_VALUE, place / index, message, hint)


def _key_of_command(inspection: Inspection, written: CommandCheck, scripts: Iterable[str]) -> str:
    form: dict[str, Any] = {
        "run": inspection.run,
        "reads_text": inspection.reads_text,
        "env": inspection.env,
        "secrets": inspection.secrets,
        "add": inspection.hidden.fingerprint if inspection.hidden else None,
        "restore": inspection.restore,
        "remove": inspection.remove,
        "keep": inspection.keep,
        "scripts": sorted(filter(None, scripts)),
    }
    form |= written.model_dump(include={"timeout_seconds"}, exclude_defaults=True)
    return fingerprint({key: part for key, part in form.items() if part})


def _text_settings(checks: Sequence[Check]) -> list[dict[str, JsonValue]]:
    return [
        {"scorer": check.scorer, "config": check.config, "is_literal": check.is_literal}
        for check in checks
    ]
