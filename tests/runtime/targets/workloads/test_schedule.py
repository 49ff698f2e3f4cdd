"""Which nodes run in which round, by their `join`."""

import pytest

from gatewright.compiler.workloads.graph import END, Edge, Graph, Node
from gatewright.runtime.targets.workloads.schedule import RoundSchedule


def rounds_of(graph):
    """Follow every edge, and return each round's nodes with how many branches each ran for."""
    schedule = RoundSchedule(graph)
    rounds = []
    while schedule.has_pending:
        ready = schedule.start_round()
        rounds.append({node: len(arrivals) for node, arrivals in ready.items()})
        for node in ready:
            for edge in graph.outgoing_edges[node]:
                schedule.follow(edge, None)
        schedule.end_round()
    return rounds


@pytest.mark.parametrize(
    ("join", "later_rounds"),
    [
        ("all", [{"detour": 1}, {"join": 3}]),
        ("any", [{"detour": 1, "join": 1}]),
        ("each", [{"detour": 1, "join": 1}, {"join": 1}, {"join": 1}]),
    ],
)
def test_two_early_branches_and_a_late_one_meet(join, later_rounds):
    nodes = {name: Node(name, "agent") for name in ("a", "b", "c", "detour")}
    nodes["join"] = Node("join", "agent", join=join)
    edges = (
        Edge("a", ("join",)),
        Edge("b", ("join",)),
        Edge("c", ("detour",)),
        Edge("detour", ("join",)),
        Edge("join", (END,)),
    )
    first_round, *rest = rounds_of(Graph("nodes", ("c", "b", "a"), nodes, edges))
    assert list(first_round) == ["a", "b", "c"]
    assert rest == later_rounds
