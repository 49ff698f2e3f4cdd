"""The resolving of one row of an eval into a case: what is asked, and what it is judged by."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from sys import intern

from pydantic import JsonValue

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Case, Check, conversation
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import Document
from gatewright.compiler.resolving.case_fingerprints import (
    fingerprint_case,
    fingerprint_input,
)
from gatewright.compiler.resolving.checks import EXPECTED, CheckResolver, expected_check
from gatewright.compiler.resolving.dialogues import (
    AddedRoutes,
    dialogue_check,
    dialogues_by_suffix,
    read_routes,
    resolve_dialogue,
)
from gatewright.compiler.resolving.fixtures import resolve_fixture
from gatewright.compiler.resolving.inspections import in_sequence, with_inspections
from gatewright.compiler.resolving.metadata_checks import (
    READ_KEYS,
    hoist_case_keys,
    metadata_checks,
)
from gatewright.compiler.resolving.plain_rows import NO_TURNS, PlainRows, tidy_tags
from gatewright.compiler.resolving.rubrics import fill_rubric
from gatewright.compiler.resolving.weights import apply_weights, check_weights
from gatewright.compiler.resolving.workspaces import WorkspaceResolver
from gatewright.compiler.validating.validate import validate
from gatewright.spec.base import as_list
from gatewright.spec.cases import CaseEntry, Checks
from gatewright.spec.diagnostics import Code, closest
from gatewright.spec.dialogues import Dialogue
from gatewright.spec.evals import EvalManifest

# A fault under one of these keys may be why a case lacks an input, or a check.
_KEYS_WITH_INPUT = ("input", "turns", "dialogue")
_KEYS_WITH_CHECKS = ("expected", "checks", "metadata", "rubric", "dialogue", "expected_calls")
_EVAL_KEYS_WITH_CHECKS = ("checks", "judge")


@dataclass
class CaseResolver:
    """The resolver of the rows of one eval."""

    declared: Declared[EvalManifest]
    checks: CheckResolver
    # The checks that the eval adds to every case.
    shared_checks: list[Check]
    workspaces: WorkspaceResolver
    routes_file: Path
    has_judge: bool
    has_user: bool
    # The places of the cases whose rubrics no judge will read, each with its rubric's place.
    unjudged: dict[Place, Place] = field(default_factory=dict)
    _tag_sets: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)

    def resolve(self, row: Document) -> list[Case] | None:
        """Return one case, or one for each path of its dialogue. Return None for a broken row."""
        if not isinstance(row.value, dict):
            validate(row, CaseEntry, "case", self._problems)
            return None
        case = self._plain_rows.resolve(row.value, row.place) if self._plain_rows else None
        if case:
            return [case]

        metadata = row.value.get("metadata")
        if metadata:
            # A scorer file reads the weights itself.
            row = hoist_case_keys(row, with_weights=not self._has_scorer_file)
        entry = validate(row, CaseEntry, "case", self._problems)
        if entry is None:
            return None
        id = (entry.id or "").strip()
        own_checks = self._own_checks(entry, metadata, row.place)
        if entry.dialogue is None:
            return [self._make_case(id, entry, own_checks, None, row.place)]
        return self._make_dialogue_cases(id, entry, own_checks, entry.dialogue, row.place)

    @cached_property
    def _problems(self) -> Problems:
        return self.declared.paths.problems

    @cached_property
    def _has_scorer_file(self) -> bool:
        return self.declared.manifest.scorer_file is not None

    @cached_property
    def _is_weighted(self) -> bool:
        return bool(self.declared.manifest.weights or self.declared.manifest.bundle)

    @cached_property
    def _plain_rows(self) -> PlainRows | None:
        if self._is_weighted or self.workspaces.is_for_all:
            return None
        return PlainRows(self.declared.manifest, self.shared_checks, self._problems)

    @cached_property
    def _added_routes(self) -> dict[str, AddedRoutes]:
        return read_routes(self.routes_file, self.checks.paths)

    def _make_dialogue_cases(
        self, id: str, entry: CaseEntry, own_checks: list[Check], written: Dialogue, place: Place
    ) -> list[Case]:
        problems = self._problems
        if not id and not problems.is_explained(place / "id"):
            hint = "add an `id`, by which its routes are reviewed"
            problems.error(Code.MISSING_KEY, place, "a case with a dialogue needs an id", hint)
        added = self._added_routes.get(id)
        whole = resolve_dialogue(written, place / "dialogue", added, self.has_user, problems)
        cases = []
        for suffix, dialogue in dialogues_by_suffix(whole):
            checks = [*own_checks, dialogue_check(dialogue, added)]
            cases.append(self._make_case(id + suffix, entry, checks, dialogue, place))
        return cases

    def _make_case(
        self,
        id: str,
        entry: CaseEntry,
        own_checks: list[Check],
        dialogue: Dialogue | None,
        place: Place,
    ) -> Case:
        turns = _turns_of(entry)
        input = self._input_of(entry, dialogue, place)
        workspace = self.workspaces.resolve(entry, place, self.checks.paths)
        fixture = resolve_fixture(entry, dialogue, workspace, place, self.checks.paths)
        tags = tidy_tags(as_list(entry.tags))
        input_fingerprint = fingerprint_input(input, turns, fixture)
        checks = in_sequence(own_checks + self.shared_checks)
        case_fingerprint = fingerprint_case(
            input_fingerprint, in_sequence(own_checks), entry, tags, self._has_scorer_file
        )
        return Case(
            # Baselines and runs intern their ids and fingerprints too, so each is in memory once.
            id=intern(id),
            input=input,
            turns=turns or NO_TURNS,
            tags=self._tag_sets.setdefault(tags, tags),
            checks=self._final_checks(checks, entry, input, place),
            fingerprint=intern(case_fingerprint),
            input_fingerprint=input_fingerprint,
            min_trials=entry.min_trials,
            place=place,
            expected=entry.expected,
            metadata=entry.metadata or None,
            fixture=with_inspections(fixture, checks),
        )

    def _input_of(self, entry: CaseEntry, dialogue: Dialogue | None, place: Place) -> JsonValue:
        """Return the case's `input`, or else its last turn, or else its dialogue's first line."""
        first_line = None
        if dialogue and dialogue.paths:
            first_line = dialogue.paths[0].turns[0].content
            # A case that was made for one path opens as that path does.
            if first_line and dialogue.play == "each" and entry.input is not None:
                return first_line
        if entry.input is not None:
            return entry.input
        if entry.turns and entry.turns[-1].role == "user":
            return entry.turns[-1].content
        # A model that plays the user can open the dialogue itself.
        if not dialogue and not self._has_fault_under(place, _KEYS_WITH_INPUT):
            hint = "add `input`, or name the field that holds it with the eval's `fields`"
            self._problems.error(Code.MISSING_KEY, place, "the case has no `input`", hint)
        return first_line

    def _own_checks(self, entry: CaseEntry, metadata: object, place: Place) -> list[Check]:
        """Return the checks that the row itself asks for. `metadata` is as it was written."""
        checks = []
        if self._has_scorer_file:
            # That file judges `expected`, and every other expectation in the metadata.
            metadata = {"expected_turns": entry.metadata.get("expected_turns")}
        elif entry.expected:
            manifest = self.declared.manifest
            expected = expected_check(as_list(entry.expected), manifest, place, self._problems)
            if expected:
                checks.append(expected)
        if entry.checks:
            checks += self.checks.resolve_all(entry.checks, place / "checks")
        if entry.rubric:
            rubric = self.checks.resolve_one("rubric", entry.rubric, place / "rubric")
            if rubric:
                checks.append(rubric)
        if entry.expected_calls is not None:
            calls_place = place / "expected_calls"
            checks = self.checks.with_expected_calls(checks, entry.expected_calls, calls_place)
        if isinstance(metadata, dict) and not READ_KEYS.isdisjoint(metadata):
            checks += self._checks_in_metadata(metadata, place / "metadata")
        return checks

    def _checks_in_metadata(self, metadata: Mapping[str, object], place: Place) -> list[Check]:
        checks = []
        for document in metadata_checks(metadata, place, self._problems):
            written = validate(document, Checks, "checks", self._problems)
            if written and written.model_fields_set:
                checks += self.checks.resolve_all(written, document.place)
            else:
                # This marks a part of the metadata as faulty, and silences none of its real keys.
                self._problems.explain(place / "")
        return checks

    def _final_checks(
        self, checks: list[Check], entry: CaseEntry, input: JsonValue, place: Place
    ) -> tuple[Check, ...]:
        """Return the checks with what depends on the whole case: rubrics, terms and weights."""
        scorers = {check.scorer for check in checks}
        if "rubric" in scorers:
            checks = self._with_final_rubrics(checks, entry, input, place)
        if "grounding" in scorers:
            checks = [_with_grounding_terms(check, checks) for check in checks]
        if "per_turn" in scorers and not entry.dialogue:
            _warn_of_unplayed_turns(checks, entry, input, place, self._problems)
        if not checks:
            self._report_no_check(entry, place)
        elif self._is_weighted or entry.weights:
            checks = self._weigh(checks, entry, place)
        return tuple(checks)

    def _with_final_rubrics(
        self, checks: list[Check], entry: CaseEntry, input: JsonValue, place: Place
    ) -> list[Check]:
        """Return the checks with their rubrics filled in.

        With no judge the case cannot be run. Its other checks are still those that a baseline of
        release 0.1.0 has, which went on without the rubric.
        """
        if self.has_judge:
            return [fill_rubric(check, entry, input, place, self._problems) for check in checks]
        others = [check for check in checks if check.scorer != "rubric"]
        if entry.rubric or not any(check.scorer == "rubric" for check in self.shared_checks):
            self.unjudged[place] = place / "rubric" if entry.rubric else place
        else:
            self.unjudged[place] = self.declared.place / "checks"
        return others or checks

    def _weigh(self, checks: list[Check], entry: CaseEntry, place: Place) -> list[Check]:
        manifest = self.declared.manifest
        check_weights(entry.weights, checks, place / "weights", self._problems)
        weighted = apply_weights(checks, manifest.bundle, manifest.weights | entry.weights)
        if not any(check.weight for check in weighted):
            hint = "give at least one of its checks a weight above 0"
            self._problems.error(Code.BAD_VALUE, place, "every check of this case weighs 0", hint)
        return weighted

    def _report_no_check(self, entry: CaseEntry, place: Place) -> None:
        if self._has_fault_under(place, _KEYS_WITH_CHECKS):
            return
        if self._has_fault_under(self.declared.place, _EVAL_KEYS_WITH_CHECKS):
            return
        hint = "add a non-empty `expected`, or `checks`"
        near = closest(EXPECTED, entry.metadata)
        if near:
            hint = f"if `{near}` holds the answer, add `expected: {near}` to `fields`"
        name = f"case `{entry.id}`" if entry.id else "the case"
        self._problems.error(Code.NO_CHECK, place, f"{name} has no check", hint)

    def _has_fault_under(self, place: Place, keys: Iterable[str]) -> bool:
        """Return whether a problem has been reported already under any of these keys."""
        return any(self._problems.explains_part_of(place / key) for key in keys)


def _turns_of(entry: CaseEntry) -> list[JsonValue]:
    return [turn.model_dump(exclude_none=True) for turn in entry.turns]


def _with_grounding_terms(check: Check, checks: list[Check]) -> Check:
    """Return a `grounding` check that has no terms with those of the case's `required_terms`."""
    if check.scorer != "grounding" or not isinstance(check.config, dict) or "terms" in check.config:
        return check
    terms: list[JsonValue] = []
    for other in checks:
        if other.scorer == "required_terms" and isinstance(other.config, list):
            terms += other.config
    return check._replace(config={**check.config, "terms": terms})


def _warn_of_unplayed_turns(
    checks: list[Check], entry: CaseEntry, input: JsonValue, place: Place, problems: Problems
) -> None:
    """Warn of `per_turn` checks on any turn but the last, which alone the agent answers."""
    messages = conversation(_turns_of(entry), input)
    roles = [message["role"] for message in messages if isinstance(message, dict)]
    last_turn = roles.count("user") - 1
    for check in checks:
        if check.scorer != "per_turn" or not isinstance(check.config, list):
            continue
        for expectation in check.config:
            if isinstance(expectation, dict) and expectation["turn"] != last_turn:
                warning = (
                    f"the agent answers only turn {last_turn}, so turn {expectation['turn']} fails "
                    "unless the history or a recorded trace has what it expects"
                )
                hint = "turns count from 0; to have the agent play them all, use a `dialogue`"
                problems.warning(Code.NOT_CHECKED, place, warning, hint)
