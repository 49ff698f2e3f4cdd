"""Draw a workload as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from itertools import groupby

from gatewright.compiler.plan import Target
from gatewright.compiler.workloads.graph import END, Node


def mermaid(target: Target) -> str:
    return "\n  ".join(["flowchart TD", 'input(["input"])', 'output(["end"])', *_lines(target)])


def _lines(target: Target) -> Iterator[str]:
    if not (graph := target.graph):
        yield f"input --> n0[{_text(target.settings.entrypoint or target.id)}] --> output"
        return
    # Numbered, since an id may be one of Mermaid's words.
    names = {id: f"n{index}" for index, id in enumerate(graph.nodes)} | {END: "output"}
    chains = groupby(graph.nodes.values(), lambda node: node.id.rpartition("/")[0])
    for index, (chain, nodes) in enumerate(chains):
        boxes = [names[node.id] + _box(node, target) for node in nodes]
        if chain:
            boxes = [f"subgraph chain{index}[{_text(chain)}]", *(f"  {b}" for b in boxes), "end"]
        yield from boxes
    yield from (f"input --> {names[id]}" for id in graph.start)
    for edge in graph.edges:
        label = edge.label or edge.when or ("otherwise" if edge.is_default else None)
        arrow = f"-.->|{_text(label)}|" if label else "-->"
        yield from (f"{names[edge.source]} {arrow} {names[to]}" for to in edge.to)


def _box(node: Node, target: Target) -> str:
    name = node.id.rpartition("/")[2]
    text = name + (f" ({node.target})" if node.target != name else "")
    text += f", if {node.when}" if node.when else ""
    is_workload = target.members[node.target].settings.is_workload
    return f"[[{_text(text)}]]" if is_workload else f"[{_text(text)}]"


def _text(text: str) -> str:
    """With Mermaid's entity codes for all that it or a browser could take for markup."""
    plain = " ".join(text.split()) or " "
    return '"' + re.sub(r"[^\w .,:()'=/!-]", lambda found: f"#{ord(found[0])};", plain) + '"'
