"""Turn what a case or eval asks for into checks that a scorer can run."""

from collections.abc import Iterator, Mapping
from typing import cast

from pydantic import JsonValue

from gatewright.compiler.json_reader import read_json
from gatewright.compiler.paths import Paths
from gatewright.compiler.plan import Check
from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.compiler.source import Document, read_source
from gatewright.compiler.validate import validate
from gatewright.compiler.yaml_reader import read_yaml
from gatewright.spec.base import as_list
from gatewright.spec.cases import Checks, NumberCheck
from gatewright.spec.diagnostics import Code, Location, closest

EXPECTED = "expected"

_PROCESS = "process_expectations"
# Where Agent Workbench keeps expectations in `metadata`, and the scorer that each one names.
_METADATA_CHECKS: dict[KeyPath, str] = {
    ("required_terms",): "required_terms",
    ("forbidden_terms",): "forbidden_terms",
    ("required_tools",): "required_tools",
    ("forbidden_tools",): "forbidden_tools",
    ("json_schema",): "json_schema",
    ("structured_output_schema",): "json_schema",
    (_PROCESS, "required_terms"): "required_terms",
    (_PROCESS, "forbidden_terms"): "forbidden_terms",
    (_PROCESS, "required_tools"): "required_tools",
    (_PROCESS, "forbidden_tools"): "forbidden_tools",
}
_METADATA_WITHOUT_SCORER = (
    "dialogue",
    "expected_turns",
    "grounding_required_terms",
    "require_grounding",
    "require_selected_evidence",
    "score_weights",
)


def written_checks(written: Checks | list[Checks], place: Place, paths: Paths) -> Iterator[Check]:
    for index, checks in enumerate(as_list(written)):
        for scorer in sorted(checks.model_fields_set):
            at = (place / index if isinstance(written, list) else place) / scorer
            config = _config(scorer, getattr(checks, scorer), at, paths)
            if config:
                yield Check(scorer, scorer, config)
            else:
                hint = "say what to look for, or remove it"
                paths.problems.error(Code.EMPTY_CHECK, at, f"`{scorer}` checks nothing", hint)
                paths.problems.explain(at)
                yield Check(scorer, scorer, None)


def expected_check(answers: list[str], scorer: str, place: Place, paths: Paths) -> Check | None:
    answers = [answer for answer in answers if answer.strip()]
    if not answers:
        return None
    if scorer == "regex":
        _check_patterns(answers, place, paths.problems)
    if scorer != "number":
        return Check(EXPECTED, scorer, cast(JsonValue, answers))
    try:
        return Check(EXPECTED, scorer, [_number(float(answer)) for answer in answers])
    except ValueError:
        message = "`expected` must be a number, since the eval's `scorer` is `number`"
        paths.problems.error(Code.BAD_VALUE, place, message, "write it like `1234.5`")
        return Check(EXPECTED, scorer, None)


def metadata_checks(
    metadata: Mapping[str, object], place: Place, paths: Paths
) -> tuple[list[Check], list[KeyPath]]:
    """The checks that metadata names, and the expectations that no scorer reads."""
    found: dict[KeyPath, object] = {(key,): value for key, value in metadata.items()}
    process = metadata.get(_PROCESS)
    if isinstance(process, dict):
        found |= {(_PROCESS, key): value for key, value in process.items()}
    elif process:
        hint = "write it like `{required_tools: [search]}`"
        message = f"`{_PROCESS}` must be a mapping"
        paths.problems.error(Code.WRONG_TYPE, place / _PROCESS, message, hint)

    checks, unread = [], []
    for path, value in found.items():
        scorer, at = _METADATA_CHECKS.get(path), place.at(path)
        if not value:
            continue
        if scorer:
            parsed = validate(_alone(scorer, value, at), Checks, "checks", paths.problems)
            if parsed and (config := _config(scorer, getattr(parsed, scorer), at, paths)):
                checks.append(Check(scorer, scorer, config))
            elif not (parsed and parsed.model_fields_set):
                paths.problems.explain(at)
        elif len(path) == 2 and (near := _misspelt(str(path[1]))):
            message, hint = f"unknown key `{path[1]}`", f"did you mean `{near}`?"
            paths.problems.explain(at)
            paths.problems.error(Code.UNKNOWN_KEY, at.key_location, message, hint)
        elif len(path) == 2 or path[0] in _METADATA_WITHOUT_SCORER:
            unread.append(path)
    return checks, unread


def _misspelt(key: str) -> str | None:
    surfaces = ("tools", "terms", "skills", "plugins", "mcps", "prompt_keys", "workflow_steps")
    known = [f"{rule}_{surface}" for rule in ("required", "forbidden") for surface in surfaces]
    return None if key in known or "rationale" in key else closest(key, known)


def _alone(scorer: str, value: object, place: Place) -> Document:
    """One scorer's value as a document of its own, located where it was written."""

    def locate(path: KeyPath, on_key: bool) -> Location:
        return place.locator(place.path + path[1:], on_key)

    return Document({scorer: value}, Place(locate))


def _config(scorer: str, value: object, place: Place, paths: Paths) -> JsonValue:
    """The one shape in which the scorer takes its settings; falsy if nothing is checked."""
    if value is None:
        return None
    if scorer == "json_schema":
        return _json_schema(value, place, paths)
    if isinstance(value, dict):
        return [value]
    if isinstance(value, NumberCheck | float | int):
        return [_number(value)]
    texts = [text for text in as_list(cast(str | list[str], value)) if text.strip()]
    if scorer == "regex":
        _check_patterns(texts, place, paths.problems)
    return [*texts]


def _number(value: NumberCheck | float) -> JsonValue:
    check = value if isinstance(value, NumberCheck) else NumberCheck(value=value)
    return {key: float(number) for key, number in check}


def _check_patterns(patterns: list[str], place: Place, problems: Problems) -> None:
    import regex

    for pattern in patterns:
        try:
            regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            hint = "escape characters such as `(` and `[` with a backslash"
            problems.error(Code.BAD_VALUE, place, f"invalid regular expression: {error}", hint)


def _json_schema(schema: object, place: Place, paths: Paths) -> JsonValue:
    from jsonschema import Draft202012Validator, SchemaError, validators

    problems = paths.problems
    if isinstance(schema, str):
        file = paths.existing(schema, place)
        source = file and read_source(file, place, problems)
        document = None
        if source and source.path.suffix == ".json":
            document = read_json(source, problems)
        elif source:
            document = next(iter(read_yaml(source, problems).documents), Document({}, place))
        if document is None:
            problems.explain(place)
            return None
        schema, place = document.value, document.place

    dialect = Draft202012Validator
    try:
        if isinstance(schema, dict) and isinstance(schema.get("$schema"), str):
            dialect = validators.validator_for(schema, dialect)  # type: ignore[assignment]
        dialect.check_schema(schema)  # type: ignore[arg-type]
    except SchemaError as error:
        at = place.at(tuple(error.absolute_path))
        hint = "see the keywords at json-schema.org"
        problems.error(Code.BAD_VALUE, at, f"invalid JSON Schema: {error.message}", hint)
    return cast(JsonValue, schema) if isinstance(schema, dict) else None
