"""Grade a trial whose secrets are not all at hand: as its real answer was graded, or not at all."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.records.hidden_values import (
    HiddenValue,
    KeptGrade,
    TrialPart,
    how_to_mend,
)
from gatewright.runtime.records.redaction.hidden_trials import change_texts, texts_of_parts
from gatewright.runtime.records.redaction.json_texts import replacer
from gatewright.runtime.records.sightings import check_names
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.scoring.scorers.base import build_scorer
from gatewright.spec.fingerprint import fingerprint

ALL_PARTS: tuple[TrialPart, ...] = ("answer", "calls", "steps")

_READ_THE_ANSWER = {
    *("contains", "required_terms", "forbidden_terms"),
    *("equals", "regex", "number", "json_schema"),
}
_READ_THE_CALLS = {"required_tools", "forbidden_tools"}
# These look for phrases. One that they find beside a hidden text is there whatever that text is.
_PASSES_IF_FOUND = {"contains": True, "required_terms": True, "forbidden_terms": False}
# Stands for a hidden text while they look, and is no word of any case.
_NO_WORD = "qzx0qzx"
# A kept grade does not say what it saw, since that may be a secret.
_UNNAMED_SIGHTING = "something that is hidden with a secret"


class Undecided(Exception):
    """What a check makes of the real answer cannot be known."""


class HiddenGrading:
    """Decides, for each check of one trial, whether it can be applied to what is known."""

    def __init__(
        self,
        trial: Trial,
        kept: Callable[[Check], KeptGrade | None],
        unset: Collection[HiddenValue],
        reads_variable: Callable[[Check, str], bool],
    ) -> None:
        """`unset` are the values whose variables do not hold them for a scorer's own code."""
        assert trial.hidden
        self._trial = trial
        self._hidden = trial.hidden
        self._kept = kept
        self._unset = unset
        self._reads_variable = reads_variable
        self._texts = texts_of_parts(trial)

    def known_grade(self, check: Check) -> Grade | None:
        """Return the check's grade, or None if the check can be applied. Raises Undecided."""
        parts = parts_read_by(check)
        doubts = [self._hidden.doubts[part] for part in parts if part in self._hidden.doubts]
        # A judge is never shown a secret, so it needs none.
        unknown = [] if check.scorer == "rubric" else self._unknown_in(parts)
        unset = self._unset if check.scorer == "python" else ()
        if not (doubts or unknown or unset):
            return None

        kept = self._kept(check)
        if kept:
            return _as_grade(kept, _reason(kept, [*unknown, *unset]))
        if doubts:
            raise Undecided(doubts[0])
        grade = self._grade_around(check, unknown)
        if grade:
            return grade
        for value in unset:
            if value.variable and self._reads_variable(check, value.variable):
                unknown.append(value)
        if unknown:
            value = unknown[0]
            raise Undecided(f"the real answer had {value.name} in it; {how_to_mend(value)}")
        return None

    def _unknown_in(self, parts: Collection[TrialPart]) -> list[HiddenValue]:
        return [
            value
            for value in self._hidden.values
            if value.text is None and any(value.mark in self._texts[part] for part in parts)
        ]

    def _grade_around(self, check: Check, unknown: list[HiddenValue]) -> Grade | None:
        """Return a grade that the rest of the answer settles, whatever the hidden texts are."""
        if check.scorer not in _PASSES_IF_FOUND:
            return None
        blanked = replace(self._trial)
        change_texts(blanked, replacer({value.mark: _NO_WORD for value in unknown}))
        assert blanked.answer
        grade = build_scorer(check).grade(blanked.answer, blanked)
        if isinstance(grade, Grade) and grade.passed == _PASSES_IF_FOUND[check.scorer]:
            return grade
        return None


def parts_read_by(check: Check) -> tuple[TrialPart, ...]:
    """Return the parts of a trial on which a check's grade may depend."""
    if check.scorer in _READ_THE_ANSWER:
        return ("answer",)
    return ("calls",) if check.scorer in _READ_THE_CALLS else ALL_PARTS


def check_fingerprint(check: Check, case: Case, scorers: Mapping[str, str]) -> str:
    """Return a fingerprint of all that decides a check's grade, apart from the trial."""
    decisive: list[object] = [
        check.scorer,
        check.config,
        check.is_literal,
        scorers.get(check.metric),
    ]
    if parts_read_by(check) == ALL_PARTS:
        decisive += [case.input_fingerprint, case.expected, case.metadata, list(case.tags)]
    return fingerprint(decisive)


def grades_to_keep(trial: Trial, case: Case, scorers: Mapping[str, str]) -> dict[str, KeptGrade]:
    """Return the grades of a scored trial. A judge's are left out, since it can be asked again."""
    grades = {}
    sightings = trial.sightings or {}
    names = check_names(case.checks)
    for check, name, score in zip(case.checks, names, trial.scores, strict=False):
        if check.scorer == "rubric" or score.unseen:
            continue
        parts = {
            key: KeptGrade(part.value, part.passed) for key, part in (score.parts or {}).items()
        }
        is_sighting = bool(sightings.get(name))
        kept = KeptGrade(score.value, score.passed, score.provenance, parts, is_sighting)
        grades[check_fingerprint(check, case, scorers)] = kept
    return grades


def _reason(kept: KeptGrade, values: list[HiddenValue]) -> str:
    answer = f"the real answer, which had {values[0].name} in it," if values else "the real answer"
    return f"{answer} {'passed' if kept.passed else 'failed'} this check"


def _as_grade(kept: KeptGrade, reason: str) -> Grade:
    parts = {name: _as_grade(part, _reason(part, [])) for name, part in kept.parts.items()}
    forbidden = [_UNNAMED_SIGHTING] if kept.is_sighting else None
    return Grade(kept.value, kept.passed, reason, parts or None, None, kept.provenance, forbidden)
