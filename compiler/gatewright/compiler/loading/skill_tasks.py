"""Read the tasks of a skill's `evals.json` as cases."""

import glob
import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.loading.case_fields import (
    MISSPELLING_LIKENESS,
    is_case_key,
    warn_kept_as_metadata,
)
from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import Document
from gatewright.compiler.repository.paths import Paths
from gatewright.spec.base import as_list, as_text
from gatewright.spec.diagnostics import Code, Diagnostic, closest

# What task files call the input, the judge's criteria, and the text of one criterion.
_PROMPT_KEYS = ("prompt", "task", "query")
_CRITERIA_KEYS = ("expected_output", "assertions", "expectations")
_CRITERION_TEXT_KEYS = ("text", "description", "assertion", "expectation", "check")
# The keys of a case that give it a check without a judge.
_CHECK_KEYS = {"expected", "checks", "expected_calls"}


class SkillTask(NamedTuple):
    """A task of an `evals.json`."""

    # The task with the keys of a case.
    row: Document
    missing_files: tuple[Diagnostic, ...]


class _InputFiles(NamedTuple):
    # Each is a glob pattern from the task file's folder.
    patterns: list[str]
    missing: list[Diagnostic]


def task_entries(rows: list[Document], file: Path) -> list[Document] | None:
    """Return the tasks among the rows of `file`, or None if the rows are ordinary cases."""
    if file.suffix.lower() != ".json":
        return None
    mappings = [row.value for row in rows if isinstance(row.value, dict)]
    if _any_has_key(mappings, ["input"]):
        return None
    if len(rows) == len(mappings) == 1 and "evals" in mappings[0]:
        return _listed_entries(mappings[0]["evals"], rows[0].place / "evals")
    if not _any_has_key(mappings, _PROMPT_KEYS):
        return None
    is_task_file = _any_has_key(mappings, _CRITERIA_KEYS) or file.name.casefold() == "evals.json"
    return rows if is_task_file else None


def find_prompt_key(task: dict[str, object], place: Place, problems: Problems) -> str | None:
    """Return the key that holds a task's prompt. Having no prompt and no turns is an error."""
    for key in _PROMPT_KEYS:
        if str(task.get(key) or "").strip():
            return key
    if not task.get("turns"):
        hint = "add what the agent is to be asked"
        problems.error(Code.MISSING_KEY, place, "the task has no `prompt`", hint)
    return None


def read_task(entry: Document, paths: Paths) -> SkillTask:
    """Turn a task into a case: its prompt is the input, and its criteria are the rubric."""
    if not isinstance(entry.value, dict):
        return SkillTask(entry, missing_files=())
    problems = paths.problems
    converter = _TaskConverter(entry.value, entry.place, problems)
    prompt_key = find_prompt_key(entry.value, entry.place, problems)
    if prompt_key:
        converter.take_input(prompt_key)
    rubric = converter.take_rubric()
    converter.take_metadata()
    case = converter.case

    if prompt_key and not rubric and _CHECK_KEYS.isdisjoint(case):
        hint = "add `expected_output`, or `assertions`"
        problems.error(Code.NO_CHECK, entry.place, "the task has nothing to be judged by", hint)
        problems.explain(entry.place)

    files = _find_input_files(case.pop("files", None), entry.place / "files", paths)
    case["rubric"] = rubric
    case["files"] = files.patterns

    place = entry.place.rerouted(converter.origins)
    if "input" not in case:
        problems.explain(place / "input")
    if problems.is_explained(entry.place):
        problems.explain(place / "rubric")
    return SkillTask(Document(case, place), tuple(files.missing))


class _TaskConverter:
    """A task whose keys are being moved, one group at a time, into a case."""

    def __init__(self, task: dict[str, object], place: Place, problems: Problems) -> None:
        present = {key: value for key, value in task.items() if value is not None}
        self.case = {key: value for key, value in present.items() if is_case_key(key, value)}
        # Where each moved part of the case was written.
        self.origins: dict[KeyPath, KeyPath] = {}
        self._remaining = {key: value for key, value in present.items() if key not in self.case}
        self._place = place
        self._problems = problems

    def take_input(self, prompt_key: str) -> None:
        self.case["input"] = self._remaining.pop(prompt_key)
        self.origins[("input",)] = (prompt_key,)

    def take_rubric(self) -> list[object]:
        """Return the task's own `rubric`, followed by all its criteria."""
        rubric = as_list(self.case.pop("rubric", None))
        for key in _CRITERIA_KEYS:
            written = self._remaining.pop(key, None)
            for index, criterion in enumerate(as_list(written)):
                origin = (key, index) if isinstance(written, list) else (key,)
                self.origins[("rubric", len(rubric))] = origin
                self.origins.setdefault(("rubric",), (key,))
                rubric.append(_criterion_text(criterion, is_description=key == "expected_output"))
        return rubric

    def take_metadata(self) -> None:
        """Keep all that remains as metadata. A `category` becomes a tag too."""
        for key in self._remaining:
            self.origins[("metadata", key)] = (key,)
            meant = closest(key, _CRITERIA_KEYS, alike=MISSPELLING_LIKENESS)
            if meant:
                warn_kept_as_metadata(key, meant, self._place, self._problems)
        category = self._remaining.get("category")
        if isinstance(category, str):
            self.case["tags"] = [*as_list(self.case.get("tags")), category]
        metadata = self.case.get("metadata", {})
        if isinstance(metadata, dict):
            self.case["metadata"] = self._remaining | metadata


def _any_has_key(mappings: list[dict[str, object]], keys: Iterable[str]) -> bool:
    wanted = set(keys)
    return any(not wanted.isdisjoint(mapping) for mapping in mappings)


def _listed_entries(written: object, place: Place) -> list[Document]:
    entries = enumerate(as_list(written))
    return [Document(entry, place.item(written, index)) for index, entry in entries]


def _criterion_text(criterion: object, is_description: bool) -> object:
    if isinstance(criterion, dict):
        texts = [criterion[key] for key in _CRITERION_TEXT_KEYS if criterion.get(key)]
        # A `type` such as `not_contains` can turn the text's meaning round.
        needs_every_key = is_description or not texts or "type" in criterion
        criterion = json.dumps(criterion, ensure_ascii=False) if needs_every_key else texts[0]
    text = as_text(criterion)
    if isinstance(text, str):
        # Its author knew nothing of our placeholders, so braces are plain text.
        return text.replace("{{", "\\{{")
    return text


def _find_input_files(written: object, files_place: Place, paths: Paths) -> _InputFiles:
    files = _InputFiles(patterns=[], missing=[])
    for index, entry in enumerate(as_list(written)):
        place = files_place.item(written, index)
        name = entry.get("path") if isinstance(entry, dict) else entry
        if not isinstance(name, str):
            hint = "give the path of a file; its content cannot stand here"
            paths.problems.error(Code.WRONG_TYPE, place, "this is not a path", hint)
            continue
        relative_name = _name_from_task_folder(name, place, paths)
        if relative_name:
            files.patterns.append(glob.escape(relative_name))
        elif paths.inside(name, place):
            message = f"`{name}` does not exist"
            hint = "add it beside the task file or in the skill's folder, or remove it from `files`"
            files.missing.append(Diagnostic(Code.MISSING_FILE, message, hint, place.location))
    return files


def _name_from_task_folder(name: str, place: Place, paths: Paths) -> str | None:
    """Find a file that was named from the task file's folder, or from the skill's above it."""
    quiet_paths = replace(paths, problems=Problems(), named=set())
    for candidate in (name, f"../{name}"):
        path = quiet_paths.inside(candidate, place)
        if path and _is_or_holds_file(path):
            return candidate
    return None


def _is_or_holds_file(path: Path) -> bool:
    return os.path.isfile(path) or any(inner.is_file() for inner in path.rglob("[!.]*"))
