"""The final answer of a supervisor with its workers, and of a generator with its evaluator."""

from collections.abc import Sequence
from dataclasses import replace

from gatewright.runtime.records.trial import Answer
from gatewright.runtime.targets.workloads.node_result import NodeResult
from gatewright.runtime.targets.workloads.routes import END_WORDS, MAX_QUOTED_ROUTE, normalise_route
from gatewright.spec.cuts import keep_start
from gatewright.spec.diagnostics import suggest

_ANSWER_KEYS = ("answer", "final_answer", "output", "response")


def supervisor_answer(history: Sequence[NodeResult]) -> Answer:
    """Return what the supervisor says as it ends, or else the last worker's answer.

    The supervisor's reply is the last in `history`. Raises ValueError if there is no answer.
    """
    supervisor = history[-1]
    if normalise_route(supervisor.route) not in END_WORDS:
        return _answer_in_place_of_a_route(supervisor)
    answer = _answer_beside_the_end_word(supervisor)
    if answer is not None:
        return answer
    if len(history) == 1:
        raise ValueError(f"`{supervisor.node}` ended with no answer, and before any worker had run")
    last_worker = history[-2]
    return last_worker.answer


def best_draft(history: Sequence[NodeResult]) -> Answer:
    """Return the earliest of the best drafts, with its rating as `score` and the `attempts` used.

    Drafts and reviews take turns in `history`. Raises ValueError if a review has no rating.
    """
    drafts = history[::2]
    reviews = history[1::2]
    attempts = list(zip(drafts, reviews, strict=True))
    draft, review = max(attempts, key=lambda attempt: attempt[1].rating)

    structured = draft.answer.structured_output
    fields = dict(structured) if isinstance(structured, dict) else {}
    fields["score"] = review.rating
    fields["attempts"] = len(attempts)
    return replace(draft.answer, structured_output=fields)


def _answer_in_place_of_a_route(supervisor: NodeResult) -> Answer:
    """Return the reply of a supervisor that named neither a worker nor the end."""
    if supervisor.stated_route is not None:
        route = keep_start(supervisor.route, MAX_QUOTED_ROUTE)
        hint = suggest(supervisor.route, [*supervisor.routes, "end"])
        raise ValueError(f"`{supervisor.node}` named `{route}`, which is no worker; {hint}")
    if not supervisor.answer.output.strip() and not supervisor.structured:
        raise ValueError(f"`{supervisor.node}` named no worker and gave no answer")
    return supervisor.answer


def _answer_beside_the_end_word(supervisor: NodeResult) -> Answer | None:
    """Return what a supervisor says apart from that the work is done, if it says anything."""
    answer = supervisor.answer
    if supervisor.stated_route is None:
        _, _, after_first_line = answer.output.strip().partition("\n")
        text = after_first_line.strip()
        return replace(answer, output=text, verbatim=None) if text else None
    if answer.structured_output is None and isinstance(supervisor.structured, dict):
        for key in _ANSWER_KEYS:
            value = supervisor.structured.get(key)
            if isinstance(value, str) and value:
                return replace(answer, output=value, verbatim=None)
        return None
    return None if supervisor.is_only_a_route else answer
