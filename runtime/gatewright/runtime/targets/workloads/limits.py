"""Hold a workload to its `max_visits` and `max_steps`."""

from collections import Counter

from gatewright.compiler.workloads.graph import Graph, Node
from gatewright.runtime.contract.nodes import below
from gatewright.runtime.contract.reply import AgentError
from gatewright.spec.workload import MAX_STEPS


class StepLimits:
    """The count of one request's steps through a graph.

    `outer_node` is the node that the graph runs as, if it is a member of another workload.
    """

    def __init__(self, graph: Graph, outer_node: str | None) -> None:
        self._max_steps = graph.max_steps
        self._outer_node = outer_node
        self._steps = 0
        # A node that is skipped counts here too, so that no loop of such nodes is endless.
        self._entries = Counter[str]()

    def enter(self, node: Node, *, is_skipped: bool) -> None:
        """Count a node's turn. Raises AgentError if that goes past a limit."""
        self._entries[node.id] += 1
        if not is_skipped:
            self._steps += 1

        max_visits = node.max_visits or MAX_STEPS
        if self._entries[node.id] > max_visits:
            message = f"`{node.id}` was to run again after {max_visits} visits (`max_visits`)"
            raise AgentError("step-limit", message, below(self._outer_node, node.id))
        if self._steps > self._max_steps:
            busiest_node, _ = self._entries.most_common(1)[0]
            raise too_many_steps(self._max_steps, below(self._outer_node, busiest_node))


def too_many_steps(max_steps: int, node: str | None = None) -> AgentError:
    """Return the error of a workload that goes past its `max_steps`."""
    message = f"the workload had not ended after {max_steps} steps (`max_steps`)"
    return AgentError("step-limit", message, node)
