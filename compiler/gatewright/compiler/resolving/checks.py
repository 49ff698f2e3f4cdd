"""Turn what a case or eval asks for into checks that a scorer can run."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from pydantic import JsonValue

from gatewright.compiler.packs import pack_entrypoint, pack_version
from gatewright.compiler.plan import Check
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.json_reader import read_json
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.modules import local_modules
from gatewright.compiler.repository.paths import Paths, relative_path
from gatewright.compiler.resolving.agents import entrypoint_files
from gatewright.spec.base import Model, as_list
from gatewright.spec.calls import read_expected_call
from gatewright.spec.cases import Checks, CodeCheck, Negated, NumberCheck, PackCheck, PythonCheck
from gatewright.spec.diagnostics import Code, closest
from gatewright.spec.evals import ScorerFile
from gatewright.spec.registry import SCORER_FILE, SCORER_FILE_KEY
from gatewright.spec.trajectories import ProcessCheck, TrajectoryCheck

EXPECTED = "expected"
_STEP_KINDS = ("tool", "model", "delegate", "prompt", "skill", "plugin", "mcp")


def expected_check(answers: list[str], scorer: str, case: Place, paths: Paths) -> list[Check]:
    """One check, or none if no answer is given."""
    answers = [answer for answer in answers if answer.strip()]
    if scorer == "regex":
        _check_patterns(answers, case / EXPECTED, paths.problems)
    if not answers or scorer != "number":
        return [Check(EXPECTED, scorer, cast(JsonValue, answers))] if answers else []
    try:
        return [Check(EXPECTED, scorer, [_number(float(answer)) for answer in answers])]
    except ValueError:
        message = "`expected` must be a number, since the eval's `scorer` is `number`"
        paths.problems.error(Code.BAD_VALUE, case / EXPECTED, message, "write it like `1234.5`")
        return [Check(EXPECTED, scorer, None)]


@dataclass(frozen=True)
class CheckReader:
    paths: Paths
    root: Path
    # The eval's settings for every `trajectory` check.
    trajectory: dict[str, JsonValue]
    # By metric, the entry point and modules of each scorer of the user's own.
    code: dict[str, tuple[str, tuple[Path, ...]]] = field(default_factory=dict)
    # By metric, the `pack/name` of a scorer and the version of that pack.
    packs: dict[str, tuple[str, str]] = field(default_factory=dict)

    def written(self, written: Checks | list[Checks], place: Place) -> Iterator[Check]:
        for index, checks in enumerate(as_list(written)):
            for scorer in sorted(checks.model_fields_set):
                at = place.item(written, index) / scorer
                if found := self.one(scorer, getattr(checks, scorer), at):
                    yield from (check._replace(place=at) for check in found)
                else:
                    hint = "say what to look for, or remove it"
                    self.paths.problems.error(
                        Code.EMPTY_CHECK, at, f"`{scorer}` checks nothing", hint
                    )
                    self.paths.problems.explain(at)
                    yield Check(scorer, scorer, None)

    def one(self, scorer: str, value: Any, place: Place) -> list[Check]:
        """With its settings in the one shape that the scorer takes; none if nothing is checked."""
        if value is None or value is False:
            return []
        if scorer == "python":
            return [self._python(value, place)]
        if scorer == "pack":
            return [self._pack(value, place)]
        if scorer == "trajectory":
            check_trajectory(value, place, self.paths.problems)
            return [Check(scorer, scorer, self.trajectory | value.model_dump(exclude_unset=True))]
        if scorer == "grounding":
            return [Check(scorer, scorer, {} if value is True else _said(value))]
        config = _config(scorer, value, place, self.paths)
        return [Check(scorer, scorer, config)] if config else []

    def with_expected_calls(
        self, checks: list[Check], calls: list[JsonValue], place: Place
    ) -> list[Check]:
        """They join the case's `trajectory` check, or make one."""
        _check_calls(calls, place, self.paths.problems)
        own = next((c for c in checks if c.scorer == "trajectory" and c.config), None)
        config = {**cast(dict[str, JsonValue], own.config if own else self.trajectory)}
        joined = Check("trajectory", "trajectory", config | {"expected_calls": calls}, place=place)
        return [*(check for check in checks if check is not own), joined]

    def _python(self, written: str | PythonCheck, place: Place) -> Check:
        check = PythonCheck(entrypoint=written) if isinstance(written, str) else written
        name = check.name or check.entrypoint.replace(":", ".").rpartition(".")[2]
        if name not in self.code:
            entries = entrypoint_files(
                check.entrypoint, place, replace(self.paths, folder=self.root)
            )
            modules = local_modules(entries, self.root, self.paths.repository)
            self.paths.named.update(
                m.relative_to(self.paths.repository).as_posix() for m in modules
            )
            self.code[name] = check.entrypoint, tuple(modules)
        return self._hosted(name, check.entrypoint, check, place)

    def scorer_file(self, written: ScorerFile, place: Place) -> Check:
        file = self.paths.existing(written.scorer, place / "scorer") if written.scorer else None
        modules = local_modules([file] if file else [], self.root, self.paths.repository)
        self.code[SCORER_FILE_KEY] = SCORER_FILE, tuple(modules)
        settings: JsonValue = {
            "file": relative_path(file, self.root) if file else None,
            "weights": {**written.weights},
        }
        return Check(SCORER_FILE_KEY, "python", {"entrypoint": SCORER_FILE, "settings": settings})

    def _pack(self, written: str | PackCheck, place: Place) -> Check:
        check = PackCheck(scorer=written) if isinstance(written, str) else written
        name = check.name or check.scorer.partition("/")[2].replace("-", "_")
        entrypoint = pack_entrypoint("scorer", check.scorer)
        if name not in self.code:
            self.code[name] = entrypoint, ()
            self.packs[name] = check.scorer, pack_version(check.scorer, place, self.paths.problems)
        return self._hosted(name, entrypoint, check, place)

    def _hosted(self, name: str, entrypoint: str, check: CodeCheck, place: Place) -> Check:
        if name in (EXPECTED, "dialogue", *Checks.model_fields) or self.code[name][0] != entrypoint:
            hint = "give it another, with `name` beside its `entrypoint` or `scorer`"
            message = f"another scorer has the name `{name}`"
            self.paths.problems.error(Code.DUPLICATE_ID, place, message, hint)
        config = check.model_dump(exclude_defaults=True, include={"settings", "pass_mark"})
        return Check(name, "python", {"entrypoint": entrypoint, **config})


def check_trajectory(check: TrajectoryCheck, place: Place, problems: Problems) -> None:
    _check_calls(check.expected_calls or [], place / "expected_calls", problems)
    if isinstance(check.ignore_rejected, str):
        _check_patterns([check.ignore_rejected], place / "ignore_rejected", problems)


def _check_calls(calls: list[JsonValue], place: Place, problems: Problems) -> None:
    for index, call in enumerate(calls):
        try:
            read_expected_call(call)
        except ValueError as error:
            hint = "write it like `{name: search, arguments: {city: {$one_of: [Oslo, OSL]}}}`"
            problems.error(Code.BAD_VALUE, place / index, str(error), hint)


def _check_kinds(check: ProcessCheck, place: Place, problems: Problems) -> None:
    """Under a misspelt kind, a forbidden step would go unseen."""
    for key in ("required_steps", "forbidden_steps", "order"):
        for kind, colon, _ in (name.partition(":") for name in as_list(getattr(check, key))):
            if (
                colon
                and kind not in _STEP_KINDS
                and (near := closest(kind, _STEP_KINDS, alike=0.8))
            ):
                message, hint = f"no step is of the kind `{kind}`", f"did you mean `{near}`?"
                problems.error(Code.BAD_VALUE, place / key, message, hint)


def _said(settings: Model) -> dict[str, JsonValue]:
    """What differs from the defaults. A single text, where several may stand, becomes a list."""
    written = settings.model_dump(exclude_defaults=True).items()
    return {k: [v] if isinstance(v, str) else v for k, v in written if v not in ([], "")}


def _config(scorer: str, value: Any, place: Place, paths: Paths) -> JsonValue:
    if scorer == "json_schema":
        return _json_schema(value, place, paths)
    if scorer == "rubric":
        criteria = [
            (c.text, False) if isinstance(c, Negated) else (c, True) for c in as_list(value)
        ]
        return [{"text": text, "holds": holds} for text, holds in criteria if text.strip()]
    if scorer == "per_turn":
        return [said for turn in value if len(said := _said(turn)) > 1]
    if isinstance(value, dict):
        return [value]
    if isinstance(value, NumberCheck | float | int):
        return [_number(value)]
    if scorer == "process":
        _check_kinds(value, place, paths.problems)
    if isinstance(value, Model):
        said = _said(value)
        return None if scorer == "retrieval" and "relevant" not in said else said
    texts = [text for text in as_list(value) if text.strip()]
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
