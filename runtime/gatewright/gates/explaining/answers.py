"""The answers of two trials as texts to compare, and the short form that a verdict keeps."""

import json
from collections.abc import Callable
from contextlib import suppress

from gatewright.gates.earlier_answer import EarlierAnswer
from gatewright.gates.explaining.steps import aligned_steps
from gatewright.gates.explaining.trial_pairs import TrialPair
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.records.workspace_diffs import changes_in_brief
from gatewright.spec.text_differences import around_difference

_ANSWER_CHARACTERS = 240
_ARGUMENT_CHARACTERS = 80
_MOST_STEPS = 8


def answer_texts(before: Trial, after: Trial) -> tuple[str | None, str | None]:
    """Return what each trial answered, or None for one that gave no answer.

    Two conversations are given with all their replies if the last ones are equal, or are not those
    of the same turn.
    """
    old = answer_text(before)
    new = answer_text(after)
    if old is None or new is None:
        return old, new
    end_together = len(before.exchanges or ()) == len(after.exchanges or ())
    if not end_together or (old == new and _replies(before) != _replies(after)):
        return _replies(before) or old, _replies(after) or new
    return old, new


def answer_text(trial: Trial) -> str | None:
    """Return a trial's output, and its structured output unless the output spells that out."""
    if trial.answer is None:
        return None
    output = trial.answer.output
    structured = trial.answer.structured_output
    if structured is None or structured == output:
        return output
    with suppress(ValueError, RecursionError):
        if json.loads(output) == structured:
            return output
    return f"{output}\n{json.dumps(structured, ensure_ascii=False)}".lstrip()


def earlier_answer(pair: TrialPair, hide: Callable[[str], str]) -> EarlierAnswer | None:
    """Return the short form of a pair, or None if it has no earlier trial.

    `hide` takes out the secrets that were not yet known when a trial was stored.
    """
    before = pair.before
    if before is None or pair.source is None:
        return None
    old, new = answer_texts(before, pair.after)
    old_part, new_part = around_difference(hide(old or ""), hide(new or ""), _ANSWER_CHARACTERS)
    steps = aligned_steps(before, pair.after, _MOST_STEPS, _ARGUMENT_CHARACTERS)
    return EarlierAnswer(
        **dict(pair.source),
        output=None if old is None else old_part,
        error=_start(hide(before.fault.message)) if before.fault and old is None else None,
        files=_start(changes_in_brief(before.end_state)) if before.end_state else None,
        new_trial=pair.after_place,
        new_output=None if new is None else new_part,
        steps=steps.rows,
        more_steps=steps.more,
    )


def _replies(trial: Trial) -> str:
    exchanges = trial.exchanges or ()
    return "\n".join(f"turn {turn}: {each.output}" for turn, each in enumerate(exchanges, start=1))


def _start(text: str) -> str:
    start, _ = around_difference(text, text, _ANSWER_CHARACTERS)
    return start
