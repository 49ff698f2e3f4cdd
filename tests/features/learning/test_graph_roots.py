"""The walk that finds which agents no other agent uses."""

import random

from gatewright.features.learning.graphs import reachable, roots


def test_the_roots_of_a_random_graph_agree_with_their_definition():
    chance = random.Random(0)
    for _ in range(500):
        nodes = range(chance.randint(1, 9))
        edges = {node: [other for other in nodes if chance.random() < 0.2] for node in nodes}
        ranked = chance.sample(nodes, chance.randint(1, len(nodes)))
        reach = {node: {*reachable([node], edges.get)} for node in nodes}
        found = roots(ranked, edges.get)
        for node in ranked:
            leading = [other for other in ranked if node in reach[other]]
            is_root = leading[0] == node and reach[node].issuperset(leading)
            assert (found[node] == node) == is_root
            assert found[node] in leading and found[found[node]] == found[node]
