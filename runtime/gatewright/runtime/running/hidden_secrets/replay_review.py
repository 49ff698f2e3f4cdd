"""Decide whether a replayed trial is what its agent would have made of the real secrets."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

from gatewright.runtime.records.hidden_values import (
    HiddenValue,
    TrialPart,
    how_to_mend,
    slow_digest,
)
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.hidden_trials import (
    change_texts,
    parts_of,
    texts_of_parts,
)
from gatewright.runtime.records.redaction.json_texts import replacer
from gatewright.runtime.records.redaction.marks import Marks, current_text
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.setup.keys import NO_KEY, PREFIXED_DUMMIES

# What an agent shows of a variable that holds a dummy, or is not set.
_DUMMY = "|".join([*PREFIXED_DUMMIES.values(), NO_KEY])
_ABSENT_VALUE = re.compile(rf"\b(?:{_DUMMY}|None|undefined)\b")


def digests_of(trial: Trial, redactor: Redactor) -> dict[TrialPart, str]:
    """Return a digest of each part of a trial, with marks for its hidden values.

    They are slow digests, since an agent may have turned a secret into a form that is not hidden.
    """
    assert trial.hidden
    marks = Marks(redactor, trial.hidden.values, adds="none")
    return {
        name: slow_digest(json.dumps(marks.hide(part), sort_keys=True), name)
        for name, part in parts_of(trial).items()
    }


class ReplayReview:
    """One replayed trial, some of whose secrets this machine does not have as they were."""

    def __init__(
        self,
        trial: Trial,
        changed: Collection[HiddenValue],
        recorded_digests: Mapping[TrialPart, str],
        redactor: Redactor,
        is_read_by_agent: Callable[[str], bool],
    ) -> None:
        assert trial.hidden
        self._trial = trial
        self._hidden = trial.hidden
        self._changed = changed
        self._recorded_digests = recorded_digests
        self._redactor = redactor
        self._is_read_by_agent = is_read_by_agent

    def settle(self) -> set[TrialPart]:
        """Take the stand-ins out of the trial, and note doubts. Return the parts as recorded."""
        trial = self._trial
        is_last_reply = bool(trial.answer and trial.answer.output == self._hidden.last_reply)
        change_texts(trial, replacer(self._real_by_stand_in()))
        same_parts = self._replace_dummies(self._same_parts(trial))

        texts = texts_of_parts(trial)
        for part in texts.keys() - same_parts:
            if part == "answer" and is_last_reply and not self._has_unfiltered_secret(texts):
                continue
            for value in self._changed:
                if self._may_have_changed(value, part, texts):
                    self._hidden.doubts[part] = (
                        f"the agent did not have the real value of {value.name}, and acted "
                        f"otherwise than when it was recorded; {how_to_mend(value)}"
                    )
        return same_parts

    def _real_by_stand_in(self) -> dict[str, str]:
        """Return the real text, or else the mark, for each text that the agent had in its place."""
        replacements = {value.mark: value.text for value in self._hidden.values if value.text}
        for value in self._changed:
            # One that no reply brought may have come from its variable.
            rotated = current_text(value, self._redactor) if value.parts else None
            stand_in = value.given or rotated
            if stand_in and (value.given or stand_in not in replacements):
                replacements[stand_in] = value.text or value.mark
        return replacements

    def _replace_dummies(self, same_parts: set[TrialPart]) -> set[TrialPart]:
        """Put back a secret where the agent showed its dummy, if that gives the recorded trial."""
        for value in self._changed:
            if value.variable and not same_parts.issuperset(value.parts):
                change = partial(_with_absent_as, value.text or value.mark)
                attempt = replace(self._trial)
                change_texts(attempt, change)
                parts = self._same_parts(attempt)
                if parts > same_parts:
                    change_texts(self._trial, change)
                    same_parts = parts
        return same_parts

    def _same_parts(self, trial: Trial) -> set[TrialPart]:
        if not self._recorded_digests:
            return set()
        digests = digests_of(trial, self._redactor)
        return {part for part in digests if digests[part] == self._recorded_digests.get(part)}

    def _may_have_changed(
        self, value: HiddenValue, part: TrialPart, texts: Mapping[TrialPart, str]
    ) -> bool:
        """Return whether a part of the trial may differ from the recorded one for this value."""
        sought = value.text or value.mark
        is_there = sought in texts[part]
        if value.mark not in self._hidden.replayed_marks:
            is_from_variable = value.text is None or self._is_read(value)
            return part in value.parts and not is_there and is_from_variable
        if value.given != value.text:
            # An agent that hands a stand-in on whole is taken not to have looked into it.
            is_handed_on = any(sought in text for text in texts.values())
            return not (is_there if part == "answer" else is_handed_on)
        return self._is_unfiltered(value, part, texts[part])

    def _has_unfiltered_secret(self, texts: Mapping[TrialPart, str]) -> bool:
        if not self._recorded_digests:
            return False
        return any(self._is_unfiltered(value, "answer", texts["answer"]) for value in self._changed)

    def _is_unfiltered(self, value: HiddenValue, part: TrialPart, text: str) -> bool:
        """Return whether a secret is newly there, which the agent may filter by its variable."""
        is_new = (value.text or value.mark) in text and part not in value.parts
        return is_new and self._is_read(value)

    def _is_read(self, value: HiddenValue) -> bool:
        return value.variable is not None and self._is_read_by_agent(value.variable)


def _with_absent_as(real: str, text: str) -> str:
    return _ABSENT_VALUE.sub(lambda _: real, text)
