"""The nodes of a workload, as reports show them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gatewright.output.blocks import Blank, Block, Table
from gatewright.output.figures import format_amount
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.spec.diagnostics import counted

if TYPE_CHECKING:
    pass


_MOST_NODES = 40


def node_blocks(behaviour: Behaviour) -> Iterator[Block]:
    """Show the table of a workload's nodes, or nothing for a target that has none."""
    if behaviour.nodes:
        header, *rows = node_rows(behaviour)
        yield Table(header, rows)
        yield Blank()


def node_rows(behaviour: Behaviour) -> list[tuple[str, ...]]:
    """Return a header, and a row for each of the first nodes with its totals over all trials."""
    header = ("node", "visits", "tokens", "time", "failures")
    rows = [
        (
            node_id,
            f"{node.visits:,}",
            "-" if node.tokens is None else f"{node.tokens:,}",
            format_amount("latency", node.seconds),
            f"{node.failures:,}",
        )
        for node_id, node in behaviour.nodes.items()
    ]
    return [header, *rows[:_MOST_NODES]]


def describe_weakest_step(behaviour: Behaviour) -> str | None:
    """Return the node with the most failures and its part of them, or None if none has any."""
    node_id = behaviour.weakest_step
    if node_id is None:
        return None
    failures = behaviour.nodes[node_id].failures
    all_failures = sum(node.failures for node in behaviour.nodes.values())
    return f"{node_id}, with {failures:,} of {counted(all_failures, 'failure')}"
