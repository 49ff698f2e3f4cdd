"""The answer of a supervisor's workers, and of a generator's drafts."""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.runtime.records.trial import Answer
from gatewright.runtime.targets.workloads.readings import DONE, Said, bare
from gatewright.spec.diagnostics import suggest

_ANSWER_KEYS = ("answer", "final_answer", "output", "response")


def supervised(history: Sequence[Said]) -> Answer:
    """What the supervisor says as it ends, or else the last worker's reply. Raises ValueError."""
    last = history[-1]
    is_done = bare(last.route) in DONE
    if last.stated_route is not None and not is_done:
        hint = suggest(last.route, [*last.routes, "end"])
        raise ValueError(f"`{last.node}` named `{last.route[:200]}`, which is no worker; {hint}")
    if is_done and last.stated_route is None:
        if rest := last.answer.output.strip().partition("\n")[2].strip():
            return replace(last.answer, output=rest)
    elif is_done and last.answer.structured_output is None and isinstance(last.structured, dict):
        for key in _ANSWER_KEYS:
            if isinstance(text := last.structured.get(key), str) and text:
                return replace(last.answer, output=text)
    elif not is_done and not last.answer.output.strip() and not last.structured:
        raise ValueError(f"`{last.node}` named no worker and gave no answer")
    elif not (is_done and last.is_only_a_route):
        return last.answer
    if len(history) == 1:
        raise ValueError(f"`{last.node}` ended with no answer, and before any worker had run")
    return history[-2].answer


def best_draft(history: Sequence[Said]) -> Answer:
    """The earliest of the best, with its rating as `score`, and the attempts used."""
    attempts = list(zip(history[::2], history[1::2], strict=True))
    draft, review = max(attempts, key=lambda attempt: attempt[1].rating)
    own = draft.answer.structured_output
    figures = {"score": review.rating, "attempts": len(attempts)}
    return replace(
        draft.answer, structured_output={**(own if isinstance(own, dict) else {}), **figures}
    )
