"""Find the parts of a run in which tools may have been called unseen, though others were seen."""

from gatewright.runtime.contract.nodes import is_at_or_below
from gatewright.runtime.records.trial import Trial


class BlindSpots:
    """What the trials of a run have shown of each of its parts.

    Many agents report their calls only in the trials in which they make some. So what one trial
    shows of an agent, or of a node, makes up for that part's silence in the others.
    """

    def __init__(self) -> None:
        # The nodes that have reported a call of their own accord. None is an agent with no nodes.
        self._reporting: set[str | None] = set()
        # The nodes that have reported their calls, or shown them in their traffic.
        self._showing: set[str] = set()

    def learn_from(self, trial: Trial) -> bool:
        """Note what a trial shows, and return whether any of that is new."""
        if not (trial.trajectory or trial.visits):
            return False
        known = len(self._reporting) + len(self._showing)
        self._reporting.update(step.node for step in trial.tool_calls if not step.observed)
        self._showing.update(visit.node for visit in trial.visits or () if visit.tools_visible)
        return len(self._reporting) + len(self._showing) > known

    def why_blind(self, trial: Trial) -> str | None:
        """Return why the trial may lack some tool calls, or None if nothing says that it does."""
        for spot in trial.blind_spots or ():
            if not any(is_at_or_below(node, spot.node) for node in self._reporting):
                return spot.reason
        for visit in trial.visits or ():
            if visit.tools_visible is False and visit.node not in self._showing:
                return (
                    f"`{visit.node}` declares tools, and its calls were neither reported nor "
                    "observed; have it return `tool_calls` (`[]` if there were none)"
                )
        return None
