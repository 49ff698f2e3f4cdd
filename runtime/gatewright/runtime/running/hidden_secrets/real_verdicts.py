"""Give a replayed or stored trial the verdict that its real answer earns, secrets and all."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from gatewright.compiler.plan import Case, Check, Eval
from gatewright.runtime.gateway.recording.grades import (
    RecordedGrades,
    grades_file,
    read_grades,
    write_grades,
)
from gatewright.runtime.gateway.recording.origins import ValueOrigins
from gatewright.runtime.gateway.server.agent_environment import dummy_key_names
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.hidden_values import Hidden, HiddenValue, KeptGrade, TrialPart
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.case_pointers import (
    learn_from_case,
    learn_from_terms,
    point_into_case,
    texts_given_to_agent,
    texts_of_case,
)
from gatewright.runtime.records.redaction.hidden_trials import (
    change_texts,
    parts_of,
    texts_of_parts,
)
from gatewright.runtime.records.redaction.json_texts import replacer, texts_in
from gatewright.runtime.records.redaction.marks import (
    Marks,
    current_text,
    learn_from_variable,
    secret_spans,
    values_hidden_by_0_1,
)
from gatewright.runtime.records.trial import Fault, Trial, trial_json
from gatewright.runtime.running.hidden_secrets.replay_review import ReplayReview, digests_of
from gatewright.runtime.scoring.corrected import keeping_sound_grades
from gatewright.runtime.scoring.hidden_grading import (
    ALL_PARTS,
    HiddenGrading,
    check_fingerprint,
    grades_to_keep,
    parts_read_by,
)
from gatewright.runtime.scoring.score import KnownGrade
from gatewright.runtime.setup.run_setup import RunSetup

# Scores a trial by its case. The last argument stands in for checks that cannot be applied.
Scoring = Callable[[Trial, Case, KnownGrade | None], Awaitable[None]]


class RealVerdicts:
    """Scores the trials of a run that records, replays, or takes up stored trials."""

    def __init__(
        self,
        setup: RunSetup,
        eval: Eval,
        scorers: Mapping[str, str],
        redactor: Redactor,
        score: Scoring,
    ) -> None:
        self._setup = setup
        self._eval = eval
        self._scorers = scorers
        self._redactor = redactor
        self._score = score

    def recorded(self, case: Case, number: int) -> RecordedGrades | None:
        """Return what was kept for a trial's replay, with the texts that its case holds.

        Raises Unavailable if that cannot be read.
        """
        if self._setup.mode != "replay" and not self._setup.is_incremental:
            return None
        recorded = read_grades(grades_file(self._setup.recordings, case.id, number))
        for value in recorded.values if recorded else ():
            learn_from_case(value, case)
        return recorded

    async def score_new(self, trial: Trial, case: Case, recorded: RecordedGrades | None) -> None:
        """Score a trial that has just been run. If the run records, keep its grades."""
        is_measured = trial.answer is not None or trial.status == "error"
        is_live = self._setup.can_call_live and trial.source == "live"
        if not is_measured:
            await self._score(trial, case, None)
            return
        known_grade = None
        if is_live:
            known_grade = self._restore_stored(trial, case)
        elif recorded or trial.hidden:
            known_grade = self._review_replay(trial, case, recorded)
        if self._setup.record and (is_live or known_grade is None):
            await self._score_and_keep(trial, case, known_grade)
        else:
            await self._score(trial, case, known_grade)

    async def score_stored(self, trial: Trial, case: Case) -> None:
        """Score a trial of an earlier run again."""
        self._find_old_marks(trial, case)
        known_grade = self._restore_stored(trial, case)
        if self._setup.record and trial.answer and known_grade is None:
            self._add_recorded_values(trial, case)
            await self._score_and_keep(trial, case, None)
        else:
            await self._score(trial, case, known_grade)

    async def correct_old_scores(self, trial: Trial, case: Case) -> None:
        """Apply the checks that were corrected since release 0.1.0 scored a trial."""
        judge_usage = trial.judge_usage
        self._find_old_marks(trial, case)
        known_grade = self._restore_stored(trial, case)
        await self._score(
            trial, case, keeping_sound_grades(trial, case, self._redactor, known_grade)
        )
        trial.judge_usage = trial.judge_usage or judge_usage

    def _find_old_marks(self, trial: Trial, case: Case) -> None:
        """Note the secrets that release 0.1.0 hid in a trial, of which it kept no list."""
        if trial.hidden is None and trial.is_from_0_1:
            text = "\n".join(texts_of_parts(trial).values())
            values = values_hidden_by_0_1(text, self._redactor, self._setup.secrets)
            trial.hidden = Hidden(_without_literals(values, case)) if values else None

    async def _score_and_keep(
        self, trial: Trial, case: Case, known_grade: KnownGrade | None
    ) -> None:
        """Score a recorded trial, and keep its grades if a replay could need them."""
        hidden = self._with_secrets_in(trial, case)
        trial.hidden = hidden
        count_before_judging = len(hidden.values)
        await self._score(trial, case, known_grade)

        file = grades_file(self._setup.recordings, case.id, trial.number)
        point_into_case(hidden.values, case)
        is_touched = any(value.parts or value.given or value.in_case for value in hidden.values)
        if is_touched or len(hidden.values) > count_before_judging:
            recorded = RecordedGrades(
                format=1,
                values=hidden.values,
                digests=digests_of(trial, self._redactor),
                grades=grades_to_keep(trial, case, self._scorers),
            )
            write_grades(file, recorded)
        else:
            trial.hidden = None
            file.unlink(missing_ok=True)

    def _add_recorded_values(self, trial: Trial, case: Case) -> None:
        """Add to a resumed trial the values that its recording hides, with their marks."""
        trial.hidden = trial.hidden or Hidden()
        with suppress(Unavailable):
            recorded = read_grades(grades_file(self._setup.recordings, case.id, trial.number))
            if recorded and _merge(recorded.values, trial.hidden.values):
                self._learn(trial.hidden.values, case)
                for value in trial.hidden.values:
                    # So that the file stays, as it must if a reply held the value.
                    value.given = value.text or value.mark

    def _restore_stored(self, trial: Trial, case: Case) -> KnownGrade | None:
        """Put back what is known of a trial's secrets, in the place of their marks."""
        if trial.hidden is None or trial.answer is None:
            return None
        hidden = trial.hidden
        self._learn(hidden.values, case)
        text = trial_json(replace(trial, hidden=None)).decode()
        marked = [value for value in hidden.values if value.mark in text]
        for value in marked:
            learn_from_terms(value, case)
        real_by_mark = {value.mark: value.text for value in marked if value.text}
        if real_by_mark:
            change_texts(trial, replacer(real_by_mark))
        return self._known_grade(trial, partial(self._kept_grade, hidden.grades, ALL_PARTS, case))

    def _review_replay(
        self, trial: Trial, case: Case, recorded: RecordedGrades | None
    ) -> KnownGrade | None:
        """Return what grades a replayed trial, or None if it ran with all its real secrets."""
        hidden = trial.hidden or Hidden()
        trial.hidden = hidden
        if recorded and not _merge(recorded.values, hidden.values):
            recorded = None
        hidden.values = _without_literals(hidden.values, case)
        self._learn(hidden.values, case)
        # One that only stood in requests cannot have touched the trial.
        used = [value for value in hidden.values if value.given or value.parts]
        for value in used:
            learn_from_terms(value, case)
        changed = [value for value in used if not self._is_as_recorded(value)]
        if not changed:
            # A cluster's worker has hidden them again.
            return self._restore_stored(trial, case)

        digests = recorded.digests if recorded else {}
        is_read = self._origins.is_read_by_agent
        same_parts = ReplayReview(trial, changed, digests, self._redactor, is_read).settle()
        if trial.answer is None and "answer" in hidden.doubts:
            trial.status = "unknown"
            trial.score = None
            trial.fault = Fault("unavailable", hidden.doubts["answer"])
        grades = recorded.grades if recorded else {}
        return self._known_grade(trial, partial(self._kept_grade, grades, same_parts, case))

    def _learn(self, values: list[HiddenValue], case: Case) -> None:
        for value in values:
            learn_from_variable(value, self._redactor)
            learn_from_case(value, case)

    def _is_as_recorded(self, value: HiddenValue) -> bool:
        """Return whether the agent had a value's real text, from a reply and from its variable."""
        return value.given in (None, value.text) and self._is_set(value)

    def _is_set(self, value: HiddenValue) -> bool:
        if value.text is None or value.variable in self._dummy_names:
            return False
        return value.variable is None or value.text == current_text(value, self._redactor)

    def _known_grade(
        self, trial: Trial, kept: Callable[[Check], KeptGrade | None]
    ) -> KnownGrade | None:
        assert trial.hidden
        text = "\n".join(texts_of_parts(trial).values())
        lacking = [value for value in trial.hidden.values if not self._is_set(value)]
        if not (lacking or trial.hidden.doubts):
            return None
        unset = [value for value in lacking if (value.text or value.mark) in text]
        return HiddenGrading(trial, kept, unset, self._scorer_reads).known_grade

    def _kept_grade(
        self,
        grades: Mapping[str, KeptGrade],
        same_parts: Collection[TrialPart],
        case: Case,
        check: Check,
    ) -> KeptGrade | None:
        if not all(part in same_parts for part in parts_read_by(check)):
            return None
        return grades.get(check_fingerprint(check, case, self._scorers))

    def _scorer_reads(self, check: Check, variable: str) -> bool:
        """Return whether a scorer's code or settings name a variable."""
        if any(variable in text for text in texts_in(check.config)):
            return True
        files = self._eval.code.get(check.metric, ())
        return any(variable.encode() in file.read_bytes() for file in files if file.is_file())

    def _with_secrets_in(self, trial: Trial, case: Case) -> Hidden:
        """Return the secrets of a trial and of its recording, with the parts that hold each."""
        known = trial.hidden.values if trial.hidden else []
        real_text = "\n".join(texts_of_parts(trial).values())
        for span in secret_spans(real_text, self._redactor) if known else ():
            for value in known:
                if value.variable is None:
                    value.learn(real_text[span.start : span.end])
        marks = Marks(self._redactor, known, real_text=real_text)
        texts = {
            name: "\n".join(texts_in(marks.hide(part))) for name, part in parts_of(trial).items()
        }
        if case.fixture and case.fixture.dialogue:
            # The model that plays the user was not shown these.
            marks.hide(texts_given_to_agent(case))
        for value in marks.values:
            value.parts = [name for name, text in texts.items() if value.mark in text]
        return Hidden(marks.values)

    @cached_property
    def _dummy_names(self) -> set[str]:
        return dummy_key_names(self._setup)

    @cached_property
    def _origins(self) -> ValueOrigins:
        return ValueOrigins(self._setup)


def _merge(kept: list[HiddenValue], replayed: list[HiddenValue]) -> bool:
    """Add what was kept beside a recording to its values. Return False if they do not agree."""
    by_mark = {value.mark: value for value in replayed}
    if any(by_mark.get(value.mark, value).digest != value.digest for value in kept):
        return False
    for value in kept:
        if value.mark in by_mark:
            by_mark[value.mark].parts = value.parts
            by_mark[value.mark].in_case = value.in_case
        else:
            replayed.append(replace(value))
    return True


def _without_literals(values: list[HiddenValue], case: Case) -> list[HiddenValue]:
    """Leave out what looks like a mark of release 0.1.0, and is a text of the case or the agent."""
    case_text = "\n".join(texts_of_case(case))
    return [
        value
        for value in values
        if value.digest or not (value.text == value.mark or value.mark in case_text)
    ]
