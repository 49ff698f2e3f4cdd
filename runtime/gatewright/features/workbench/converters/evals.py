"""Turn the evals of Agent Workbench into Evals, each with its Gates."""

import glob
from collections.abc import Mapping, Sequence
from pathlib import Path

from gatewright.compiler.drafts import DraftMapping, without_empty_values
from gatewright.compiler.readers.source import Document
from gatewright.features.authoring.new_cases import has_project_judge
from gatewright.features.importing.cases import literal_criterion
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import (
    child,
    child_items,
    child_text,
    mapping_of,
    texts_of,
    top_of_file,
)
from gatewright.features.workbench.converters.gates import gate_manifest
from gatewright.features.workbench.converters.project import WorkbenchProject, needs_another_id
from gatewright.spec.base import as_list

_SUITE_KEYS = (
    "id",
    "approval_status",
    "score_weights",
    "notes",
    "brief_id",
    "generated_case_count",
)
_COPIED_CASE_KEYS = ("id", "input", "expected", "tags", "turns", "metadata")
_CASE_KEYS = (*_COPIED_CASE_KEYS, "rubric", "criteria", "media")
_TURN_KEYS = ("role", "content")


def add_evals(
    project: WorkbenchProject,
    targets: Sequence[DraftMapping],
    targets_by_brief: Mapping[str, str | None],
    rules: Mapping[str, object],
) -> None:
    """Draft an Eval for each file of cases. It gates its brief's agent, or else every target."""
    conversion = project.conversion
    files = (project.folder / "evals").glob("*.jsonl")
    for file in sorted(files, key=lambda path: (needs_another_id(path.stem), path)):
        rows = conversion.read_json_lines(file)
        suite = _read_companion(project, file, "suite")
        splits = _read_companion(project, file, "splits")
        conversion.warn_of_other_keys(suite, _SUITE_KEYS)

        cases = [_convert_case(project, row) for row in rows]
        settings = _eval_settings(project, file.stem, suite, rows)
        settings["splits"] = _convert_splits(conversion, splits, cases)

        origin = rows[0].place if rows else top_of_file(file)
        eval_id = conversion.allocate_id("eval", file.stem, origin)
        briefed_id = targets_by_brief.get(child_text(suite, "brief_id"))
        gated = [target for target in targets if target["id"] == briefed_id] or targets
        gates = [gate_manifest(conversion, eval_id, cases, target, rules) for target in gated]
        conversion.add_eval(eval_id, cases, origin, settings=settings, gates=gates)


def _read_companion(project: WorkbenchProject, cases_file: Path, part: str) -> Document:
    """Parse `NAME.suite.yaml` or its like beside `NAME.jsonl`. A missing one is empty."""
    documents = project.documents(f"evals/{glob.escape(cases_file.stem)}.{part}.y*ml")
    return next(documents, Document({}, top_of_file(cases_file)))


def _eval_settings(
    project: WorkbenchProject, name: str, suite: Document, rows: Sequence[Document]
) -> DraftMapping:
    scoring: DraftMapping = {}
    scorer_file = project.folder / "scorers" / f"{name}_default.py"
    if scorer_file.is_file():
        scoring["scorer"] = project.conversion.drafts.path(scorer_file, "evals")
    elif rows:
        message = f"there is no {scorer_file.name}, so the stock scorers judge"
        project.conversion.warn(rows[0].place, message, "add one if you need more")
    scoring["weights"] = child(suite, "score_weights").value or {}

    settings: DraftMapping = {"description": " ".join(texts_of(child(suite, "notes").value))}
    if child(suite, "approval_status").value == "draft":
        settings["generated"] = True
    settings["workbench"] = scoring
    return settings


def _convert_splits(
    conversion: Conversion, splits: Document, cases: Sequence[DraftMapping]
) -> dict[str, list[str]]:
    case_ids = {str(case["id"]) for case in cases}
    converted = {}
    for name, written_ids in mapping_of(splits.value).items():
        listed_ids = texts_of(written_ids)
        known_ids = [case_id for case_id in listed_ids if case_id in case_ids]
        location = (splits.place / name).key_location
        if name == "full":
            if set(listed_ids) != case_ids:
                conversion.warn(location, "`full` is every case here", "check the split")
            continue
        if known_ids != listed_ids:
            conversion.warn(location, "ids that have no case are left out", "check the split")
        if known_ids:
            converted[name] = known_ids
    return converted


def _convert_case(project: WorkbenchProject, row: Document) -> DraftMapping:
    conversion = project.conversion
    conversion.warn_of_other_keys(row, _CASE_KEYS)
    values = mapping_of(row.value)
    criteria = as_list(values.get("rubric") or values.get("criteria"))

    case: DraftMapping = {key: values.get(key) for key in _COPIED_CASE_KEYS}
    if has_project_judge(conversion.drafts.plan):
        case["rubric"] = [literal_criterion(criterion) for criterion in criteria]
    elif criteria:
        message = "no judge checks these criteria; only the eval's scorer file is given them"
        conversion.warn(row.place, message, "to have them judged, add a `judge` and a `rubric`")
    case["files"] = _media_files(project, row)
    case = without_empty_values(case)
    if criteria:
        # The eval's scorer file finds them there.
        case["metadata"] = {**mapping_of(case.get("metadata")), "criteria": criteria}
    if "turns" in case:
        case["turns"] = [_convert_turn(conversion, turn) for turn in child_items(row, "turns")]
    case["id"] = child_text(row, "id")
    case["input"] = values.get("input", "")
    return case


def _convert_turn(conversion: Conversion, turn: Document) -> DraftMapping:
    conversion.warn_of_other_keys(turn, _TURN_KEYS)
    return {key: child(turn, key).value for key in _TURN_KEYS}


def _media_files(project: WorkbenchProject, row: Document) -> list[str]:
    conversion = project.conversion
    paths = []
    for media in child_items(row, "media"):
        file = project.find_file(child(media, "path").value or media.value)
        if file:
            paths.append(conversion.drafts.path(file, "evals"))
        else:
            conversion.warn(media.place, "only media that is a file here is carried over")
    return paths
