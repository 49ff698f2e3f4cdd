"""Read the expectations in a case's `metadata` as the checks they name."""

from collections.abc import Iterator, Mapping

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.readers.source import Document
from gatewright.spec.diagnostics import Code, closest
from gatewright.spec.trajectories import ProcessCheck

_PROCESS = "process_expectations"
_PLAIN = ("required_terms", "forbidden_terms", "required_tools", "forbidden_tools")
_SCHEMAS = ("json_schema", "structured_output_schema")
_PROCESS_KEYS = {key: key for key in ProcessCheck.model_fields} | {
    "required_prompt_keys": "required_prompts",
    "forbidden_prompt_keys": "forbidden_prompts",
    "required_workflow_steps": "required_steps",
    "forbidden_workflow_steps": "forbidden_steps",
    "workflow_sequence": "order",
    "max_step_count": "max_steps",
}
_TURN_KEYS = {"step": "turn", "expected_tools": "tools", "expected_skills": "skills"}
_TURN_KEYS |= {"expected": "contains"}
_GROUNDING_KEYS = {"grounding_required_terms": "terms", "require_selected_evidence": "selected"}
READ_KEYS = {*_PLAIN, *_SCHEMAS, *_GROUNDING_KEYS, _PROCESS, "require_grounding", "expected_turns"}
READ_KEYS |= {"dialogue", "score_weights"}


def process_rules(metadata: Mapping[str, object]) -> dict[str, object]:
    """Return a case's `process_expectations` under the keys of a `process` check."""
    written = metadata.get(_PROCESS)
    if not isinstance(written, dict):
        return {}
    return {_PROCESS_KEYS[key]: value for key, value in written.items() if key in _PROCESS_KEYS}


def metadata_checks(
    metadata: Mapping[str, object], place: Place, problems: Problems
) -> Iterator[Document]:
    """Each is in the form of `checks`, and is located where it was written."""

    def check(scorer: str, value: object, paths: dict[KeyPath, KeyPath]) -> Document:
        origins = {(scorer, *inner): origin for inner, origin in paths.items()}
        return Document({scorer: value}, place.rerouted({(scorer,): (), **origins}))

    for key, value in metadata.items():
        if value and key in _PLAIN + _SCHEMAS:
            yield check("json_schema" if key in _SCHEMAS else key, value, {(): (key,)})

    process, rules = _process(metadata, place, problems), {}
    for key, value in process.items():
        if key in _PLAIN:
            yield check(key, value, {(): (_PROCESS, key)})
        else:
            rules[_PROCESS_KEYS[key]] = key
    if rules:
        paths: dict[KeyPath, KeyPath] = {(new,): (_PROCESS, old) for new, old in rules.items()}
        yield check(
            "process", {k: process[old] for k, old in rules.items()}, paths | {(): (_PROCESS,)}
        )

    given = {new: old for old, new in _GROUNDING_KEYS.items() if metadata.get(old)}
    if given or metadata.get("require_grounding"):
        settings = {new: metadata[old] for new, old in given.items()}
        yield check("grounding", settings or True, {(new,): (old,) for new, old in given.items()})

    if turns := metadata.get("expected_turns"):
        paths = {(): ("expected_turns",)}
        if isinstance(turns, list) and all(isinstance(turn, dict) for turn in turns):
            for index, turn in enumerate(turns):
                paths |= {(index, _TURN_KEYS.get(k, k)): ("expected_turns", index, k) for k in turn}
            turns = [{_TURN_KEYS.get(k, k): v for k, v in turn.items()} for turn in turns]
        yield check("per_turn", turns, paths)


def _process(metadata: Mapping[str, object], place: Place, problems: Problems) -> dict[str, object]:
    """The rules that say something."""
    written = metadata.get(_PROCESS) or {}
    if not isinstance(written, dict):
        hint = "write it like `{required_tools: [search]}`"
        problems.error(Code.WRONG_TYPE, place / _PROCESS, f"`{_PROCESS}` must be a mapping", hint)
        problems.explain(place / _PROCESS)
        return {}
    known = {*_PLAIN, *_PROCESS_KEYS}
    for key in written.keys() - known:
        at = place / _PROCESS / key
        if "rationale" in key:
            continue
        if near := closest(key, known):
            problems.explain(at)
            hint = f"did you mean `{near}`?"
            problems.error(Code.UNKNOWN_KEY, at.key_location, f"unknown key `{key}`", hint)
        else:
            message, hint = f"no scorer reads `{key}`", "state it under `checks`, or remove it"
            problems.warning(Code.NOT_CHECKED, at.key_location, message, hint)
    return {k: v for k, v in written.items() if k in known and v not in (None, [], "")}
