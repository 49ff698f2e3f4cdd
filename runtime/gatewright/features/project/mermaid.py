"""Draw a workload as a Mermaid flowchart."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from gatewright.compiler.plan import Target
from gatewright.compiler.workloads.graph import END, Edge, Graph, Node

_INDENT = "  "
# Mermaid or a browser could take any other character for markup.
_UNSAFE_CHARACTER = re.compile(r"[^\w .,:()'=/!-]")


def flowchart(target: Target) -> str:
    """Return the chart of a target. One that has no graph is a single box."""
    lines = ['input(["input"])', 'output(["end"])']
    if target.graph:
        lines += _graph_lines(target.graph, target)
    else:
        label = _label(target.settings.entrypoint or target.id)
        lines.append(f"input --> n0[{label}] --> output")
    return "\n".join(["flowchart TD", *_indented(lines)])


def _graph_lines(graph: Graph, target: Target) -> Iterator[str]:
    # Nodes are numbered, since an id may be one of Mermaid's own words.
    names = {id: f"n{index}" for index, id in enumerate(graph.nodes)}
    names[END] = "output"

    for index, (chain, nodes) in enumerate(groupby(graph.nodes.values(), _chain_of)):
        boxes = [names[node.id] + _box(node, target) for node in nodes]
        if chain:
            yield f"subgraph chain{index}[{_label(chain)}]"
            yield from _indented(boxes)
            yield "end"
        else:
            yield from boxes
    for id in graph.start:
        yield f"input --> {names[id]}"
    for edge in graph.edges:
        yield from _edge_lines(edge, names)


def _chain_of(node: Node) -> str:
    """Return the id of the chain that the node is a step of, which is empty if there is none."""
    return node.id.rpartition("/")[0]


def _box(node: Node, workload: Target) -> str:
    name = node.id.rpartition("/")[2]
    text = name
    if node.target != name:
        text += f" ({node.target})"
    if node.when:
        text += f", if {node.when}"
    if workload.members[node.target].settings.is_workload:
        return f"[[{_label(text)}]]"
    return f"[{_label(text)}]"


def _edge_lines(edge: Edge, names: Mapping[str, str]) -> Iterator[str]:
    condition = edge.label or edge.when
    if not condition and edge.is_default:
        condition = "otherwise"
    arrow = f"-.->|{_label(condition)}|" if condition else "-->"
    for destination in edge.to:
        yield f"{names[edge.source]} {arrow} {names[destination]}"


def _label(text: str) -> str:
    """Return the text in quotes, on one line, with Mermaid's entity codes for unsafe characters."""
    one_line = " ".join(text.split()) or " "
    escaped = _UNSAFE_CHARACTER.sub(lambda match: f"#{ord(match[0])};", one_line)
    return f'"{escaped}"'


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line for line in lines]
