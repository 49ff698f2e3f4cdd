"""The reading of the expectations in a case's `metadata` as the checks that they name."""

from collections.abc import Iterator, Mapping
from typing import Any

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import Document
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Code, closest
from gatewright.spec.trajectories import ProcessCheck

_PROCESS = "process_expectations"
_TURNS = "expected_turns"
# These are named as their scorers are.
_SCORER_KEYS = ("required_terms", "forbidden_terms", "required_tools", "forbidden_tools")
_SCHEMA_KEYS = ("json_schema", "structured_output_schema")

# Each of these tables maps a key as it is written in `metadata` to the key that it stands for.
_PROCESS_KEYS = {key: key for key in ProcessCheck.model_fields} | {
    "required_prompt_keys": "required_prompts",
    "forbidden_prompt_keys": "forbidden_prompts",
    "required_workflow_steps": "required_steps",
    "forbidden_workflow_steps": "forbidden_steps",
    "workflow_sequence": "order",
    "max_step_count": "max_steps",
}
_TURN_KEYS = {
    "step": "turn",
    "expected_tools": "tools",
    "expected_skills": "skills",
    "expected": "contains",
}
_GROUNDING_KEYS = {"grounding_required_terms": "terms", "require_selected_evidence": "selected"}
_CASE_KEYS = {"dialogue": "dialogue", "score_weights": "weights"}

# Every key of `metadata` that has a meaning.
READ_KEYS = {
    *_SCORER_KEYS,
    *_SCHEMA_KEYS,
    *_GROUNDING_KEYS,
    *_CASE_KEYS,
    _PROCESS,
    _TURNS,
    "require_grounding",
}


def metadata_checks(
    metadata: Mapping[str, object], place: Place, problems: Problems
) -> Iterator[Document]:
    """Yield each expectation in the form of `checks`, located where it was written."""
    for key, value in metadata.items():
        if value and key in _SCORER_KEYS:
            yield _as_checks(key, value, place, {(): (key,)})
        elif value and key in _SCHEMA_KEYS:
            yield _as_checks("json_schema", value, place, {(): (key,)})
    if metadata.get(_PROCESS):
        yield from _process_checks(metadata[_PROCESS], place, problems)
    if any(metadata.get(key) for key in ("require_grounding", *_GROUNDING_KEYS)):
        yield _grounding_check(metadata, place)
    if metadata.get(_TURNS):
        yield _per_turn_check(metadata[_TURNS], place)


def process_rules(metadata: Mapping[str, object]) -> dict[str, object]:
    """Return a case's `process_expectations` under the keys of a `process` check."""
    written = metadata.get(_PROCESS)
    if not isinstance(written, dict):
        return {}
    return {_PROCESS_KEYS[key]: value for key, value in written.items() if key in _PROCESS_KEYS}


def forbidden_terms(metadata: Mapping[str, object]) -> list[str]:
    """Return the terms that a case's `metadata` forbids, its `process_expectations` included."""
    terms = as_list(metadata.get("forbidden_terms"))
    expectations = metadata.get(_PROCESS)
    if isinstance(expectations, dict):
        terms = [*terms, *as_list(expectations.get("forbidden_terms"))]
    return [str(term) for term in terms if str(term).strip()]


def hoist_case_keys(row: Document, with_weights: bool) -> Document:
    """Return the row with a dialogue or weights in its `metadata` moved to the case's own keys."""
    case: Any = row.value
    metadata = case["metadata"]
    keys = _CASE_KEYS if with_weights else {"dialogue": "dialogue"}
    if not isinstance(metadata, dict) or keys.keys().isdisjoint(metadata):
        return row
    hoisted = {**case, "metadata": dict(metadata)}
    origins: dict[KeyPath, KeyPath] = {}
    for old, new in keys.items():
        if metadata.get(old) and new not in case:
            hoisted[new] = hoisted["metadata"].pop(old)
            origins[(new,)] = ("metadata", old)
    return Document(hoisted, row.place.rerouted(origins))


def _as_checks(
    scorer: str, settings: object, metadata_place: Place, origins: Mapping[KeyPath, KeyPath]
) -> Document:
    """Return `{scorer: settings}`. `origins` maps paths in the settings to paths in `metadata`."""
    rerouted: dict[KeyPath, KeyPath] = {(scorer,): ()}
    for path, origin in origins.items():
        rerouted[(scorer, *path)] = origin
    return Document({scorer: settings}, metadata_place.rerouted(rerouted))


def _process_checks(written: object, place: Place, problems: Problems) -> Iterator[Document]:
    settings = {}
    origins: dict[KeyPath, KeyPath] = {(): (_PROCESS,)}
    for key, value in _read_process_expectations(written, place / _PROCESS, problems).items():
        if key in _SCORER_KEYS:
            yield _as_checks(key, value, place, {(): (_PROCESS, key)})
        else:
            settings[_PROCESS_KEYS[key]] = value
            origins[(_PROCESS_KEYS[key],)] = (_PROCESS, key)
    if settings:
        yield _as_checks("process", settings, place, origins)


def _read_process_expectations(
    written: object, place: Place, problems: Problems
) -> dict[str, object]:
    """Return the known keys that have a value, and report the unknown ones."""
    if not isinstance(written, dict):
        hint = "write it like `{required_tools: [search]}`"
        problems.error(Code.WRONG_TYPE, place, f"`{_PROCESS}` must be a mapping", hint)
        problems.explain(place)
        return {}
    known = {*_SCORER_KEYS, *_PROCESS_KEYS}
    for key in written.keys() - known:
        # A rationale is a note for readers.
        if "rationale" not in key:
            _report_unknown_key(key, known, place / key, problems)
    return {
        key: value for key, value in written.items() if key in known and value not in (None, [], "")
    }


def _report_unknown_key(key: str, known: set[str], place: Place, problems: Problems) -> None:
    near = closest(key, known)
    if near:
        problems.explain(place)
        hint = f"did you mean `{near}`?"
        problems.error(Code.UNKNOWN_KEY, place.key_location, f"unknown key `{key}`", hint)
    else:
        hint = "state it under `checks`, or remove it"
        problems.warning(Code.NOT_CHECKED, place.key_location, f"no scorer reads `{key}`", hint)


def _grounding_check(metadata: Mapping[str, object], place: Place) -> Document:
    settings = {}
    origins: dict[KeyPath, KeyPath] = {}
    for old, new in _GROUNDING_KEYS.items():
        if metadata.get(old):
            settings[new] = metadata[old]
            origins[(new,)] = (old,)
    return _as_checks("grounding", settings or True, place, origins)


def _per_turn_check(written: object, place: Place) -> Document:
    origins: dict[KeyPath, KeyPath] = {(): (_TURNS,)}
    if not (isinstance(written, list) and all(isinstance(turn, dict) for turn in written)):
        # Validation will say what is wrong with it.
        return _as_checks("per_turn", written, place, origins)
    turns = []
    for index, turn in enumerate(written):
        turns.append({_TURN_KEYS.get(key, key): value for key, value in turn.items()})
        for key in turn:
            origins[(index, _TURN_KEYS.get(key, key))] = (_TURNS, index, key)
    return _as_checks("per_turn", turns, place, origins)
