"""The scorers of what an agent left in its workspace. They grade what the runner observed."""

import posixpath
import re
import shlex
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from textwrap import shorten
from typing import Any

from gatewright.compiler.plan import Case, Check
from gatewright.runtime.interface.grading import Grade
from gatewright.runtime.interface.mismatches import (
    NOTHING,
    Mismatch,
    as_json,
    describe,
)
from gatewright.runtime.records.end_state import Observation, end_of
from gatewright.runtime.records.hidden_values import KeptGrade
from gatewright.runtime.records.log_tails import NAMES_A_FAILURE
from gatewright.runtime.records.sightings import check_names
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import (
    DeferredGrade,
    Scorer,
    ScorerServices,
    build_scorer,
)
from gatewright.spec.diagnostics import listed
from gatewright.spec.fingerprint import fingerprint

MAX_STORED_CHARACTERS = 65_536
_QUOTED_CHARACTERS = 300
_COMMAND_CHARACTERS = 80
_QUOTED_FAILURES = 3
# What the scorers of text call an answer, outside anything that they quote.
_THE_OUTPUT = re.compile(r"^the output|the output(?= has no number$|$)")


class NotObserved(Exception):
    """A trial does not show what a check has to see."""


@dataclass(frozen=True)
class _EndStateScorer(Scorer):
    """Grades one observation, with the scorers of text where the check has any."""

    settings: dict[str, Any]

    @property
    @abstractmethod
    def _subject(self) -> str:
        """Return what reasons call the file or the command."""

    @abstractmethod
    def _grade_outcome(self, seen: Observation) -> Grade:
        """Grade all but the text."""

    @abstractmethod
    def _with_evidence(self, mismatch: Mismatch, seen: Observation, trial: Trial) -> Mismatch:
        """Add what the command printed, or what the agent did to the file."""

    def grade(self, answer: Answer, trial: Trial) -> Grade | DeferredGrade:
        seen = observation_of(trial, self.settings["key"])
        grade = self._grade_outcome(seen)
        if not grade.passed:
            return self._explained(grade, seen, trial)
        if not self.settings["text"]:
            return grade
        if seen.kept_grades is not None:
            return self._kept_grade(seen.kept_grades)
        return partial(self._grade_text, seen, trial)

    def forbids(self, case: Case) -> bool:
        return any(scorer.forbids(case) for scorer in self._text_scorers())

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        seen = trial.end_state.observation(self.settings["key"]) if trial.end_state else None
        if seen is None or not seen.text:
            return []
        text = Answer(seen.text)
        found = []
        for scorer in self._text_scorers():
            found += scorer.find_forbidden(text, _with_only(text, trial), case)
        return [f"{thing} in {self._subject}" for thing in found]

    def _text_scorers(self) -> Iterator[Scorer]:
        for text in self.settings["text"]:
            yield build_scorer(Check(metric="", **text))

    async def _grade_text(
        self, seen: Observation, trial: Trial, services: ScorerServices, case: Case
    ) -> Grade:
        text = seen.text or ""
        answer = Answer(text)
        grades = []
        for scorer in self._text_scorers():
            grade = scorer.grade(answer, _with_only(answer, trial))
            grades.append(grade if isinstance(grade, Grade) else await grade(services, case))
        value = sum(grade.value for grade in grades) / len(grades)
        failed = [grade for grade in grades if not grade.passed]
        if not failed:
            reasons = [grade.reason for grade in grades]
            return Grade(value, True, f"{self._subject}: {'; '.join(reasons)}")
        mismatches = [mismatch for grade in failed for mismatch in _text_mismatches(grade)]
        reason = f"{self._subject}: {describe(mismatches)}"
        if not any(mismatch.actual for mismatch in mismatches):
            reason += f"; {_describe(text)}"
            actual = "binary content" if "\0" in text else as_json(text)
            mismatches[-1] = replace(mismatches[-1], actual=actual)
        mismatches = [self._with_subject(mismatch) for mismatch in mismatches]
        return self._explained(Grade(value, False, reason, mismatches=mismatches), seen, trial)

    def _with_subject(self, mismatch: Mismatch) -> Mismatch:
        about = f"{self._subject}: {mismatch.about}" if mismatch.about else self._subject
        return replace(mismatch, about=about)

    def _explained(self, grade: Grade, seen: Observation, trial: Trial) -> Grade:
        """Return a failed grade whose last mismatch has the evidence."""
        *others, last = grade.mismatches or [Mismatch(grade.reason)]
        return grade._replace(mismatches=[*others, self._with_evidence(last, seen, trial)])

    def _kept_grade(self, kept_grades: dict[str, KeptGrade]) -> Grade:
        kept = kept_grades.get(fingerprint(self.settings))
        if kept is None:
            raise NotObserved(f"the text of {self._subject} was too long to store; run it again")
        outcome = "passed" if kept.passed else "failed"
        reason = f"the text of {self._subject}, which was too long to store, {outcome} this check"
        forbidden = [f"a term in {self._subject}"] if kept.is_sighting else None
        return Grade(kept.value, kept.passed, reason, forbidden=forbidden)


@dataclass(frozen=True)
class File(_EndStateScorer):
    """Passes if a file is there or is not, as it should be, and its text passes each check."""

    version = 1

    @property
    def _subject(self) -> str:
        return f"`{self.settings['path']}`"

    def _grade_outcome(self, seen: Observation) -> Grade:
        if seen.failure:
            return Grade.of(False, f"{self._subject} {seen.failure}")
        reason = f"{self._subject} {'does not exist' if seen.is_absent else 'exists'}"
        if self.settings["exists"] != seen.is_absent:
            return Grade.of(True, reason)
        expected, actual = ("a file", NOTHING) if seen.is_absent else (NOTHING, "a file")
        return Grade(0.0, False, reason, mismatches=[Mismatch(reason, expected, actual)])

    def _with_evidence(self, mismatch: Mismatch, seen: Observation, trial: Trial) -> Mismatch:
        assert trial.end_state
        path = posixpath.normpath(self.settings["path"])
        diffs = (file.diff for file in trial.end_state.changes if file.path == path)
        return replace(mismatch, diff=next(diffs, None) or None)


@dataclass(frozen=True)
class Command(_EndStateScorer):
    """Passes if a command exits with the right status, and its output passes each check."""

    version = 1

    @property
    def _subject(self) -> str:
        line = " ".join(map(_quoted, self.settings["run"]))
        # A long script would push what went wrong off the end of a report's line.
        return f"`{shorten(line, _COMMAND_CHARACTERS, placeholder=' …')}`"

    def _grade_outcome(self, seen: Observation) -> Grade:
        expected = self.settings["exit_status"]
        if seen.failure:
            reason = f"{self._subject} {seen.failure}"
        elif seen.status is not None and seen.status < 0:
            reason = f"{self._subject} was killed by signal {-seen.status}"
        else:
            reason = f"{self._subject} exited with status {seen.status}"
            if seen.status in expected:
                return Grade.of(True, reason)
            if expected != [0]:
                reason += f", not {' or '.join(map(str, expected))}"
        mismatch = Mismatch(reason)
        if not seen.failure and (seen.status or 0) >= 0:
            statuses = " or ".join(map(str, expected))
            mismatch = Mismatch(
                self._subject, f"exit status {statuses}", f"exit status {seen.status}"
            )
        mismatches = [mismatch]
        printed = _gist_of(seen.log)
        if printed:
            reason += f": {printed}"
        if seen.undone:
            note = f"it ran without the agent's changes to {listed(seen.undone)}"
            reason += f" ({note})"
            mismatches.append(Mismatch(note))
        return Grade(0.0, False, reason, mismatches=mismatches)

    def _with_evidence(self, mismatch: Mismatch, seen: Observation, trial: Trial) -> Mismatch:
        is_shown_already = seen.log == seen.text and len(seen.log) <= _COMMAND_CHARACTERS
        return mismatch if is_shown_already else replace(mismatch, log=seen.log or None)


def _quoted(word: str) -> str:
    """Quote a word for a reader, who is not helped by a shell's escapes of apostrophes."""
    return f'"{word}"' if "'" in word else shlex.quote(word)


def observation_of(trial: Trial, key: str) -> Observation:
    """Return what the inspection with this key saw. Raises NotObserved."""
    if trial.end_state is None:
        raise NotObserved("the trial had no workspace; run the agent itself on this case")
    seen = trial.end_state.observation(key)
    if seen is None:
        raise NotObserved("the check has changed since the workspace was deleted; run it again")
    if seen.why_unknown:
        raise NotObserved(seen.why_unknown)
    return seen


def shorten_observations(trial: Trial, case: Case) -> bool:
    """Cut the texts that are too long to store, and keep their grades. Return whether any was."""
    assert trial.end_state
    stored = [_shortened(seen, trial, case) for seen in trial.end_state.observations]
    is_changed = stored != trial.end_state.observations
    trial.end_state = replace(trial.end_state, observations=stored)
    return is_changed


def _shortened(seen: Observation, trial: Trial, case: Case) -> Observation:
    if seen.text is None or len(seen.text) <= MAX_STORED_CHARACTERS:
        return seen
    sightings = trial.sightings or {}
    grades = {}
    names = check_names(case.checks)
    for check, name, score in zip(case.checks, names, trial.scores, strict=False):
        if check.inspection and check.inspection.key == seen.key:
            kept = KeptGrade(score.value, score.passed, is_sighting=bool(sightings.get(name)))
            grades[fingerprint(check.config)] = kept
    return replace(seen, text=end_of(seen.text, MAX_STORED_CHARACTERS), kept_grades=grades)


def _with_only(answer: Answer, trial: Trial) -> Trial:
    """Return the trial as if this text were all that the agent had said."""
    return replace(trial, answer=answer, exchanges=None)


def _text_mismatches(grade: Grade) -> list[Mismatch]:
    """Return what a scorer of text found wrong, in words that fit a file or a command."""
    return [
        replace(mismatch, about=_THE_OUTPUT.sub("its text", mismatch.about))
        for mismatch in grade.mismatches or [Mismatch(grade.reason)]
    ]


def _gist_of(log: str) -> str:
    """Return the lines of a log that name a failure, and its last. With none, return its end."""
    lines = log.strip().splitlines()
    failures = [line for line in lines[:-1] if NAMES_A_FAILURE.match(line)]
    if not (failures or (lines and NAMES_A_FAILURE.match(lines[-1]))):
        return end_of(log, _QUOTED_CHARACTERS).strip()
    quoted = [*failures[:_QUOTED_FAILURES], lines[-1]]
    return "; ".join(shorten(line, _QUOTED_CHARACTERS, break_on_hyphens=False) for line in quoted)


def _describe(text: str) -> str:
    """Say what a text that has failed a check holds."""
    if not text.strip():
        return "it is empty"
    if "\0" in text:
        return "it is binary"
    if len(text) <= _QUOTED_CHARACTERS:
        return f"it reads: {text.strip()}"
    end = end_of(text, _QUOTED_CHARACTERS).strip()
    return f"it has {len(text):,} characters" + (f", and ends: {end}" if end else "")
