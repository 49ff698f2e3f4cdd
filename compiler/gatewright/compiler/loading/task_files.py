"""Read the tasks of a skill's `evals.json` as cases."""

import glob
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Case
from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import Document
from gatewright.compiler.repository.paths import Paths
from gatewright.spec.base import as_list, as_text
from gatewright.spec.cases import CaseEntry
from gatewright.spec.diagnostics import Code, Diagnostic, closest, counted

_PROMPTS = ("prompt", "task", "query")
_CRITERIA = ("expected_output", "assertions", "expectations")
_CRITERION_TEXTS = ("text", "description", "assertion", "expectation", "check")


class Task(NamedTuple):
    # With the keys of a case.
    row: Document
    missing_files: tuple[Diagnostic, ...]


def task_entries(rows: list[Document], file: Path) -> list[Document] | None:
    """None if the rows that were read from `file` are cases of our own format."""
    mappings = [row.value for row in rows if isinstance(row.value, dict)]
    if file.suffix.lower() != ".json" or any("input" in each for each in mappings):
        return None
    if len(rows) == len(mappings) == 1 and "evals" in mappings[0]:
        written, place = mappings[0]["evals"], rows[0].place / "evals"
        return [Document(each, place.item(written, n)) for n, each in enumerate(as_list(written))]
    has_prose = any(key in each for each in mappings for key in _CRITERIA)
    has_prompt = any(key in each for each in mappings for key in _PROMPTS)
    return rows if has_prompt and (has_prose or file.name.casefold() == "evals.json") else None


def prompt_key(task: dict[str, object], place: Place, problems: Problems) -> str | None:
    found = next((key for key in _PROMPTS if str(task.get(key) or "").strip()), None)
    if not (found or task.get("turns")):
        message, hint = "the task has no `prompt`", "add what the agent is to be asked"
        problems.error(Code.MISSING_KEY, place, message, hint)
    return found


def read_task(entry: Document, paths: Paths) -> Task:
    if not isinstance(entry.value, dict):
        return Task(entry, ())
    rest = {key: value for key, value in entry.value.items() if value is not None}
    case = {key: rest.pop(key) for key in [*rest] if key in CaseEntry.model_fields}
    origins: dict[KeyPath, KeyPath] = {}
    if prompt := prompt_key(entry.value, entry.place, paths.problems):
        case["input"], origins["input",] = rest.pop(prompt), (prompt,)

    rubric = as_list(case.pop("rubric", None))
    for key in _CRITERIA:
        written = rest.pop(key, None)
        for index, each in enumerate(as_list(written)):
            at = (key, index) if isinstance(written, list) else (key,)
            origins["rubric", len(rubric)] = at
            origins.setdefault(("rubric",), (key,))
            rubric.append(_criterion(each, is_description=key == _CRITERIA[0]))
    for key in rest:
        origins["metadata", key] = (key,)
        if near := closest(key, _CRITERIA, alike=0.8):
            where, message = (entry.place / key).key_location, f"`{key}` is kept as metadata"
            paths.problems.warning(Code.UNKNOWN_KEY, where, message, f"did you mean `{near}`?")
    if isinstance(category := rest.get("category"), str):
        case["tags"] = [*as_list(case.get("tags")), category]
    if isinstance(metadata := case.get("metadata", {}), dict):
        case["metadata"] = rest | metadata

    if prompt and not (rubric or case.keys() & {"expected", "checks", "expected_calls"}):
        hint = "add `expected_output`, or `assertions`"
        paths.problems.error(
            Code.NO_CHECK, entry.place, "the task has nothing to be judged by", hint
        )
        paths.problems.explain(entry.place)

    found = [*_files(case.pop("files", None), entry, paths)]
    case |= {"rubric": rubric, "files": [f for f in found if not isinstance(f, Diagnostic)]}
    place = entry.place.rerouted(origins)
    if "input" not in case:
        paths.problems.explain(place / "input")
    if paths.problems.is_explained(entry.place):
        paths.problems.explain(place / "rubric")
    return Task(Document(case, place), tuple(f for f in found if isinstance(f, Diagnostic)))


def _criterion(written: object, is_description: bool) -> object:
    """Its author knew nothing of our placeholders, so braces are plain text."""
    if isinstance(written, dict):
        texts = [written[key] for key in _CRITERION_TEXTS if written.get(key)]
        # A `type` such as `not_contains` can turn the text's meaning round.
        is_whole = is_description or not texts or "type" in written
        written = json.dumps(written, ensure_ascii=False) if is_whole else texts[0]
    text = as_text(written)
    return text.replace("{{", "\\{{") if isinstance(text, str) else text


def _files(written: object, entry: Document, paths: Paths) -> Iterator[object]:
    """Each as a path from the task file, or as the reason that there is none."""
    for index, name in enumerate(as_list(written)):
        place = (entry.place / "files").item(written, index)
        name = name.get("path", name) if isinstance(name, dict) else name
        if not isinstance(name, str):
            hint = "give the path of a file; its content cannot stand here"
            paths.problems.error(Code.WRONG_TYPE, place, "this is not a path", hint)
            continue
        # People write them from the task file's folder, or from the skill's above it.
        tried = name, f"../{name}"
        quiet = replace(paths, problems=Problems(), named=set())
        if found := next((n for n in tried if _has_files(quiet.inside(n, place))), None):
            yield glob.escape(found)
        elif paths.inside(name, place):
            hint = "add it beside the task file or in the skill's folder, or remove it from `files`"
            yield Diagnostic(Code.MISSING_FILE, f"`{name}` does not exist", hint, place.location)


def _has_files(path: Path | None) -> bool:
    return bool(path and (os.path.isfile(path) or any(f.is_file() for f in path.rglob("[!.]*"))))


def with_obstacles(
    resolved: list[list[Case] | None], tasks: Sequence[Task], has_judge: bool, problems: Problems
) -> list[list[Case] | None]:
    """A missing judge or input file stops a run, and is only a warning until then."""
    judged = [
        c for each in resolved for c in each or () if "rubric" in {k.scorer for k in c.checks}
    ]
    unjudged: tuple[Diagnostic, ...] = ()
    if judged and not has_judge:
        where = (judged[0].place / "rubric").key_location
        message = f"the eval has no judge, so {counted(len(judged), 'task')} cannot be run"
        hint = "add `judge: {model: ...}` to the Eval or the Project"
        problems.warning(Code.NOT_CHECKED, where, message, hint)
        unjudged = (Diagnostic(Code.NOT_CHECKED, message, hint, where),)
    if lacking := [task.missing_files for task in tasks if task.missing_files]:
        first = lacking[0][0]
        message = f"{first.message}; missing files stop {counted(len(lacking), 'task')}"
        problems.warning(first.code, first.location, message, first.hint)

    def hindered(case: Case, task: Task) -> Case:
        needs_judge = any(check.scorer == "rubric" for check in case.checks)
        return case._replace(obstacles=unjudged * needs_judge + task.missing_files)

    return [
        cases and [hindered(case, task) for case in cases]
        for cases, task in zip(resolved, tasks, strict=True)
    ]
