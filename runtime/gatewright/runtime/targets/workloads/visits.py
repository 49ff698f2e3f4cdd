"""Record a round's steps and visits in the order of their nodes, whichever was quicker."""

from collections.abc import Sequence

from gatewright.runtime.contract.nodes import is_within
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.interface.seams import Event

# A visit's time is stored to the microsecond.
SECONDS_DIGITS = 6


def record_round(attempt: Attempt, parts: Sequence[Attempt], first_step: int) -> None:
    """Add the visits and logs of a round's nodes to the workload's attempt, and sort their steps.

    Each of `parts` is the attempt of one node. The round's steps begin at `first_step`.
    """
    assert attempt.visits is not None
    if len(parts) > 1:
        _sort_steps(attempt.steps, [part.node for part in parts], first_step)
    for index, part in enumerate(parts):
        if part.visits:
            part.visits[0].concurrent = index > 0
            attempt.visits += part.visits
        attempt.log += part.log


def _sort_steps(steps: list[Event], nodes: Sequence[str | None], first_step: int) -> None:
    """Put the steps of these nodes in their order.

    Steps of nodes outside this graph may lie between them, and those keep their places.
    """
    places: list[int] = []
    for node in nodes:
        places += [
            place for place in range(first_step, len(steps)) if is_within(steps[place], node)
        ]
    sorted_steps = [steps[place] for place in places]
    for place, step in zip(sorted(places), sorted_steps, strict=True):
        steps[place] = step
