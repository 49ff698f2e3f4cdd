"""Resolve one row of an eval into a case: what is asked, and what it is judged by."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Case, CaseFile, CaseFixture, Check
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import Document
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.checks import EXPECTED, CheckReader, expected_check
from gatewright.compiler.resolving.dialogues import Added, plays, read_routes, resolve_dialogue
from gatewright.compiler.resolving.metadata_checks import metadata_checks
from gatewright.compiler.resolving.rubrics import filled
from gatewright.compiler.resolving.weights import GROUPS, weighed
from gatewright.compiler.validating.validate import validate
from gatewright.spec.base import as_list
from gatewright.spec.cases import CaseEntry, Checks
from gatewright.spec.diagnostics import Code, closest, suggest
from gatewright.spec.dialogues import Dialogue
from gatewright.spec.evals import EvalManifest
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes

_METRICS = {EXPECTED, "dialogue", *Checks.model_fields, *GROUPS} - {"python", "pack"}
_MOST_FILE_BYTES = 32 * 2**20
_PLAIN_KEYS = {"id", "input", EXPECTED}
_BY_METRIC = attrgetter("metric")
# These two keys of a case may also be written in its `metadata`.
_HOISTED = {"dialogue": "dialogue", "score_weights": "weights"}


@dataclass
class CaseResolver:
    declared: Declared[EvalManifest]
    reader: CheckReader
    shared: list[Check]
    routes_file: Path
    has_judge: bool
    has_user: bool
    # Where rubrics stand that no judge will read.
    ungraded: list[Place] = field(default_factory=list)

    @cached_property
    def routes(self) -> dict[str, Added]:
        return read_routes(self.routes_file, self.reader.paths)

    def resolve(self, row: Document) -> list[Case] | None:
        """One case, or one for each path of its dialogue."""
        problems = self.reader.paths.problems
        if not isinstance(row.value, dict):
            validate(row, CaseEntry, "case", problems)
            return None
        if row.value.keys() <= _PLAIN_KEYS and (case := self._plain_case(row.value, row.place)):
            return [case]
        metadata = row.value.get("metadata")
        # A scorer file reads the weights itself.
        moved = {"dialogue": "dialogue"} if self.declared.manifest.scorer_file else _HOISTED
        if metadata and isinstance(metadata, dict) and not moved.keys().isdisjoint(metadata):
            row = _hoisted(row.value, metadata, moved, row.place)
        if (entry := validate(row, CaseEntry, "case", problems)) is None:
            return None
        place, id = row.place, (entry.id or "").strip()
        own = self._own_checks(entry, metadata, place)
        if entry.dialogue is None:
            return [self._case(id, entry, own, None, place)]

        if not id and not problems.is_explained(place / "id"):
            hint = "add an `id`, by which its routes are reviewed"
            problems.error(Code.MISSING_KEY, place, "a case with a dialogue needs an id", hint)
        added = self.routes.get(id)
        whole = resolve_dialogue(entry.dialogue, place / "dialogue", added, self.has_user, problems)
        reviews = {review.route: review.decision for review in added[0].reviews} if added else {}
        return [
            self._case(id + suffix, entry, [*own, _dialogue_check(each, reviews)], each, place)
            for suffix, each in plays(whole)
        ]

    def _plain_case(self, row: dict[str, object], place: Place) -> Case | None:
        """What `_case` makes of a row of three texts, without the cost of validating a model."""
        id, input, expected = row.get("id", ""), row.get("input"), row.get(EXPECTED)
        manifest = self.declared.manifest
        if not (isinstance(id, str) and isinstance(input, str) and isinstance(expected, str)):
            return None
        if self.shared or manifest.weights or manifest.bundle or not expected.strip():
            return None
        (check,) = expected_check([expected], manifest.scorer, place, self.reader.paths)
        asked = fingerprint(input)
        whole = fingerprint({"input": asked, "checks": [[check.metric, check.config]]})
        return Case(
            id.strip(), input, [], (), (check,), whole, asked, 1, place, expected, None, None
        )

    def _case(
        self, id: str, entry: CaseEntry, own: list[Check], dialogue: Dialogue | None, place: Place
    ) -> Case:
        turns: list[JsonValue] = [turn.model_dump(exclude_none=True) for turn in entry.turns]
        input = self._input(entry, dialogue, place)
        setting = None
        if dialogue or entry.files or entry.tool_replies or entry.tool_faults:
            files = tuple(_files(entry.files, place / "files", self.reader.paths))
            setting = CaseFixture(files, entry.tool_replies, dialogue, (*entry.tool_faults,))
        asked = _asked(input, turns, setting)

        content: dict[str, object] = {"input": asked}
        # Empty parts are left out, so that a key added to the format changes no fingerprint.
        if own:
            content["checks"] = [[c.metric, c.config] for c in sorted(own, key=_BY_METRIC)]
        if self.declared.manifest.scorer_file and entry.expected:
            content[EXPECTED] = entry.expected
        tags = tuple(sorted({t.strip() for t in as_list(entry.tags)} - {""})) if entry.tags else ()
        if entry.weights or tags or entry.metadata:
            more = {"weights": entry.weights, "tags": tags, "metadata": entry.metadata}
            content |= {key: part for key, part in more.items() if part}
        return Case(
            id,
            input,
            turns,
            tags,
            self._settled(own + self.shared, entry, input, place),
            fingerprint(content),
            asked,
            entry.min_trials,
            place,
            entry.expected,
            entry.metadata or None,
            setting,
        )

    def _input(self, entry: CaseEntry, dialogue: Dialogue | None, place: Place) -> JsonValue:
        opening = dialogue.paths[0].turns[0].content if dialogue and dialogue.paths else None
        if entry.input is not None:
            return opening if dialogue and dialogue.play == "each" and opening else entry.input
        if entry.turns and entry.turns[-1].role == "user":
            return entry.turns[-1].content
        # A model that plays the user can open the dialogue itself.
        if not dialogue and not self._explained(place, "input", "turns", "dialogue"):
            hint = "add `input`, or name the field that holds it with the eval's `fields`"
            self.reader.paths.problems.error(
                Code.MISSING_KEY, place, "the case has no `input`", hint
            )
        return opening

    def _own_checks(self, entry: CaseEntry, metadata: object, place: Place) -> list[Check]:
        reader, checks = self.reader, []
        if self.declared.manifest.scorer_file:
            metadata = {"expected_turns": entry.metadata.get("expected_turns")}
        elif entry.expected:
            scorer = self.declared.manifest.scorer
            checks += expected_check(as_list(entry.expected), scorer, place, reader.paths)
        if entry.checks:
            checks += reader.written(entry.checks, place / "checks")
        if entry.rubric:
            checks += reader.one("rubric", entry.rubric, place / "rubric")
        if entry.expected_calls is not None:
            checks = reader.with_expected_calls(
                checks, entry.expected_calls, place / "expected_calls"
            )
        if metadata and isinstance(metadata, dict):
            problems = reader.paths.problems
            for document in metadata_checks(metadata, place / "metadata", problems):
                parsed = validate(document, Checks, "checks", problems)
                if parsed and parsed.model_fields_set:
                    checks += reader.written(parsed, document.place)
                else:
                    problems.explain(place / "metadata" / "")
        return checks

    def _settled(
        self, checks: list[Check], entry: CaseEntry, input: JsonValue, place: Place
    ) -> tuple[Check, ...]:
        """With all that depends on the case as a whole: rubrics, grounding terms and weights."""
        manifest, problems = self.declared.manifest, self.reader.paths.problems
        scorers = {check.scorer for check in checks}
        has_rubric = "rubric" in scorers
        if not scorers.isdisjoint(("rubric", "grounding", "per_turn")):
            checks = [*self._in_context(checks, entry, input, place)]
        if not checks:
            self._report_no_check(entry, has_rubric, place)
            return ()
        if has_rubric and not self.has_judge:
            self.ungraded.append(place / "rubric" if entry.rubric else place)
        if not (manifest.weights or entry.weights or manifest.bundle):
            return tuple(checks)
        check_weights(entry.weights, checks, place / "weights", problems)
        checks = weighed(checks, manifest.bundle, manifest.weights | entry.weights)
        if not any(check.weight for check in checks):
            hint = "give at least one of its checks a weight above 0"
            problems.error(Code.BAD_VALUE, place, "every check of this case weighs 0", hint)
        return tuple(checks)

    def _in_context(
        self, checks: list[Check], entry: CaseEntry, input: JsonValue, place: Place
    ) -> Iterator[Check]:
        problems = self.reader.paths.problems
        for check in checks:
            config = check.config
            if check.scorer == "rubric" and not self.has_judge:
                continue
            if check.scorer == "rubric" and config:
                values = {**entry.metadata, **(input if isinstance(input, dict) else {})}
                values |= {"input": input, "expected": " or ".join(as_list(entry.expected)) or None}
                name = f"case `{entry.id}`" if entry.id else "this case"
                config = filled(
                    config, values, name, place / "rubric" if entry.rubric else place, problems
                )
            elif check.scorer == "grounding" and isinstance(config, dict) and "terms" not in config:
                lists = [c.config for c in checks if c.scorer == "required_terms"]
                terms = [term for each in lists if isinstance(each, list) for term in each]
                config = {**config, "terms": terms}
            elif check.scorer == "per_turn" and not entry.dialogue:
                _warn_of_unplayed_turns(config, entry, input, place, problems)
            yield check._replace(config=config)

    def _report_no_check(self, entry: CaseEntry, has_rubric: bool, place: Place) -> None:
        if self._explained(
            place, "expected", "checks", "metadata", "rubric", "dialogue", "expected_calls"
        ):
            return
        hint = "add a non-empty `expected`, or `checks`"
        if has_rubric:
            hint = f"a `rubric` alone needs the Eval's `judge: {{model: ...}}`; or {hint}"
        elif near := closest(EXPECTED, entry.metadata):
            hint = f"if `{near}` holds the answer, add `expected: {near}` to `fields`"
        name = f"case `{entry.id}`" if entry.id else "the case"
        self.reader.paths.problems.error(Code.NO_CHECK, place, f"{name} has no check", hint)

    def _explained(self, place: Place, *keys: str) -> bool:
        problems = self.reader.paths.problems
        places = [self.declared.place / "checks", self.declared.place / "judge"] * (
            "checks" in keys
        )
        return any(problems.explains_part_of(at) for at in places + [place / key for key in keys])


def check_weights(
    weights: Mapping[str, float], checks: list[Check], place: Place, problems: Problems
) -> None:
    known = _METRICS | {check.metric for check in checks}
    for metric in weights.keys() - known:
        where, message = (place / metric).key_location, f"there is no metric `{metric}`"
        problems.error(Code.DANGLING_REFERENCE, where, message, suggest(metric, known))


def is_list_of(value: JsonValue, key: str) -> bool:
    """Whether it is a list of mappings that all have this key."""
    items = value if isinstance(value, list) else []
    return bool(items) and all(isinstance(item, dict) and key in item for item in items)


def conversation(turns: list[JsonValue], input: JsonValue) -> list[JsonValue]:
    """The conversation that the agent is given, with the input as its end."""
    if isinstance(input, list) and is_list_of(input, "role"):
        return [*turns, *input]
    last: JsonValue = {"role": "user", "content": input}
    return turns if turns[-1:] == [last] else [*turns, last]


def _warn_of_unplayed_turns(
    config: JsonValue, entry: CaseEntry, input: JsonValue, place: Place, problems: Problems
) -> None:
    history: list[JsonValue] = [turn.model_dump(exclude_none=True) for turn in entry.turns]
    played = (
        sum(isinstance(m, dict) and m["role"] == "user" for m in conversation(history, input)) - 1
    )
    for each in config if isinstance(config, list) else ():
        if isinstance(each, dict) and each["turn"] != played:
            message = f"the agent answers only turn {played}, so turn {each['turn']} fails unless "
            message += "the history or a recorded trace has what it expects"
            hint = "turns count from 0; to have the agent play them all, use a `dialogue`"
            problems.warning(Code.NOT_CHECKED, place, message, hint)


def _hoisted(
    case: dict[str, object], metadata: dict[str, object], keys: Mapping[str, str], place: Place
) -> Document:
    moved = {new: old for old, new in keys.items() if metadata.get(old) and new not in case}
    rest = {key: value for key, value in metadata.items() if key not in moved.values()}
    value = case | {new: metadata[old] for new, old in moved.items()} | {"metadata": rest}
    return Document(
        value, place.rerouted({(new,): ("metadata", old) for new, old in moved.items()})
    )


def _dialogue_check(dialogue: Dialogue, reviews: Mapping[str, str]) -> Check:
    written = dialogue.model_dump(mode="json", exclude_defaults=True)
    return Check("dialogue", "dialogue", {"dialogue": written, "reviews": {**reviews}})


def _files(written: str | list[str], place: Place, paths: Paths) -> Iterator[CaseFile]:
    places = {text: place.item(written, n) for n, text in enumerate(as_list(written))}
    found = {file: at for text, at in places.items() for file in paths.matching(text, at)}
    # They keep their places relative to each other.
    folder = Path(os.path.commonpath([file.parent for file in found])) if found else Path()
    for file, at in found.items():
        if file.stat().st_size > _MOST_FILE_BYTES:
            message = f"`{file.name}` is larger than {_MOST_FILE_BYTES // 2**20} MB"
            paths.problems.error(Code.OVER_LIMIT, at, message, "give the agent a smaller file")
        else:
            name = file.relative_to(folder).as_posix()
            yield CaseFile(name, file, fingerprint_bytes(file.read_bytes()))


def _asked(input: JsonValue, turns: list[JsonValue], setting: CaseFixture | None) -> str:
    """A fingerprint of all that the agent is given."""
    asked = fingerprint(input)
    if not (turns or setting):
        return asked
    parts: dict[str, object] = {"input": asked, "turns": turns}
    if setting:
        spoken = {"paths", "goal", "persona", "max_turns"}
        parts |= {
            "files": {file.name: file.fingerprint for file in setting.files},
            "tool_replies": [r.model_dump(exclude_defaults=True) for r in setting.tool_replies],
            "tool_faults": [each.model_dump(exclude_defaults=True) for each in setting.tool_faults],
            "dialogue": setting.dialogue
            and setting.dialogue.model_dump(include=spoken, exclude_defaults=True),
        }
    return fingerprint({key: part for key, part in parts.items() if part})
