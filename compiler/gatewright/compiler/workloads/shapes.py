"""Lay out a chain, a graph, a supervisor or a generator as one Graph, keeping each part's place."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import Any

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.workloads.graph import END, Edge, Graph, Node, Shape
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.handoffs import as_name, slots_in
from gatewright.spec.workload import (
    MOST_STEPS,
    ChainStep,
    GraphNode,
    Member,
    WorkloadManifest,
)

_SUPERVISOR_STEPS = 25
_WITH_THE_WORK = "{original_input}\n\nThe work so far:\n{chain_context}"


@dataclass
class GraphLayout:
    manifest: WorkloadManifest
    place: Place
    problems: Problems
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: list[tuple[Edge, Place]] = field(default_factory=list)
    # Of each node, of the word that names its target, and of its handoff.
    places: dict[str, Place] = field(default_factory=dict)
    targets: dict[str, Place] = field(default_factory=dict)
    handoffs: dict[str, Place] = field(default_factory=dict)
    # Whether every node and edge could be laid out, so that what is missing is truly missing.
    is_whole: bool = True

    def graph(self, shape: Shape) -> Graph:
        most = MOST_STEPS
        if shape == "chain":
            steps = self._chain(self.manifest.chain or [], self.place / "chain")
            start = steps[:1]
            self.edges += [(Edge(last, (END,)), self.place / "chain") for last in steps[-1:]]
        elif shape == "nodes":
            start = self._routed()
        elif shape == "supervisor":
            start, most = self._supervised(), max(_SUPERVISOR_STEPS, 2 * len(self.nodes))
        else:
            start = self._refined()
        edges = tuple(edge for edge, _ in self.edges)
        return Graph(shape, (*start,), self.nodes, edges, self.manifest.max_steps or most)

    def _error(self, code: Code, at: Place, message: str, hint: str) -> None:
        self.problems.error(code, at, message, hint)
        self.is_whole = False

    def _add(self, written: str | Member, at: Place, within: str = "") -> str:
        member = Member(id=written) if isinstance(written, str) else written
        target = member.target or member.id or ""
        if not target:
            self._error(Code.MISSING_KEY, at, "`target` is missing", "name an agent or a workload")
        id = within + (member.id or target)
        if id in self.nodes and isinstance(written, str | ChainStep) and not _has_own_id(written):
            id = next(f"{id}-{n}" for n in count(2) if f"{id}-{n}" not in self.nodes)
        if id == END or id in self.nodes:
            message = f"`{id}` is the name of {'the end' if id == END else 'another node'}"
            self._error(Code.DUPLICATE_ID, at, message, "give this node an `id` of its own")
        self.nodes[id] = Node(id, target, member.handoff, getattr(member, "when", None))
        self.places[id], self.handoffs[id] = at, at / "handoff"
        key = "target" if member.target else "id"
        self.targets[id] = at if isinstance(written, str) else at / key
        return id

    def _change(self, id: str, **changes: Any) -> None:
        self.nodes[id] = self.nodes[id]._replace(**changes)

    def _chain(self, steps: Sequence[str | Member], at: Place, within: str = "") -> list[str]:
        ids = [self._add(step, at / index, within) for index, step in enumerate(steps)]
        self.edges += [(Edge(one, (other,)), self.places[other]) for one, other in pairwise(ids)]
        return ids

    def _routed(self) -> list[str]:
        # A nested chain is entered at its first step and left at its last.
        entries: dict[str, str] = {}
        exits: dict[str, str] = {}
        for index, written in enumerate(self.manifest.nodes or []):
            node, at = (
                GraphNode(id=written) if isinstance(written, str) else written,
                self.place / "nodes" / index,
            )
            name = node.id or node.target or ""
            if name in entries:
                message = f"`{name}` is the name of another node"
                self._error(Code.DUPLICATE_ID, at, message, "give this node an `id` of its own")
                continue
            if node.chain and (node.target or not node.id):
                hint = "give it an `id`, and no `target`"
                self._error(Code.BAD_VALUE, at, "a nested chain stands for a target", hint)
            ids = self._chain(node.chain, at / "chain", f"{name}/") if node.chain else []
            first, *_ = ids = ids or [self._add(written, at)]
            if not self.nodes[first].handoff:
                self._change(first, handoff=node.handoff)
                self.handoffs[first] = at / "handoff"
            self._change(first, join=node.join, max_visits=node.max_visits)
            self._change(ids[-1], routes=tuple(node.routes), routing=node.routing)
            entries[name], exits[name] = first, ids[-1]
            self.places[name] = at

        def resolved(names: str | list[str], known: dict[str, str], at: Place) -> list[str]:
            for index, name in enumerate(as_list(names)):
                if name not in known:
                    message, hint = f"there is no node `{name}`", suggest(name, known)
                    self._error(Code.DANGLING_REFERENCE, at.item(names, index), message, hint)
            return [known[name] for name in dict.fromkeys(as_list(names)) if name in known]

        for index, edge in enumerate(self.manifest.edges):
            at = self.place / "edges" / index
            to = resolved(edge.to, entries | {END: END}, at / "to")
            how = edge.when, edge.default, edge.handoff, edge.label
            sources = resolved(edge.source, exits, at / "from")
            self.edges += [(Edge(source, (*to,), *how), at) for source in sources]
        return resolved(self.manifest.start or [*entries][:1], entries, self.place / "start")

    def _supervised(self) -> list[str]:
        at = self.place / "supervisor"
        head = self._add(self.manifest.supervisor or "", at)
        for index, member in enumerate(self.manifest.workers):
            place = self.place / "workers" / index
            id = self._add(member, place)
            self.edges.append((Edge(head, (id,), f"route == {id!r}", label=id), place))
            self.edges.append((Edge(id, (head,)), place))
        self.edges.append((Edge(head, (END,), is_default=True), at))
        for id, node in self.nodes.items():
            self._change(id, handoff=node.handoff or _WITH_THE_WORK)
        return [head]

    def _refined(self) -> list[str]:
        manifest, at = self.manifest, self.place / "generator"
        writer = self._add(manifest.generator or "", at)
        critic = self._add(manifest.evaluator or "", self.place / "evaluator")
        first = again = self.nodes[writer].handoff or "{original_input}"
        draft = f"{{outputs.{as_name(writer)}}}"
        if any(name.startswith(("prior_", "outputs")) for name in slots_in(first)):
            first = "{original_input}"
        elif isinstance(first, str):
            again = f"{first}\n\nYour last draft:\n{draft}\n\nFeedback:\n{{prior_output}}"
        else:
            again = {**first, "draft": draft, "feedback": "{prior_output}"}
        asked = self.nodes[critic].handoff or "{original_input}\n\nThe draft:\n{prior_output}"
        self._change(writer, handoff=None if first == "{original_input}" else first)
        self._change(critic, handoff=asked)
        enough = f"prior_rating >= {manifest.threshold} or visits >= {manifest.max_attempts}"
        self.edges += [
            (Edge(writer, (critic,)), at),
            (Edge(critic, (END,), enough), at),
            (Edge(critic, (writer,), is_default=True, handoff=again), at),
        ]
        return [writer]


def _has_own_id(step: str | Member) -> bool:
    return not isinstance(step, str) and bool(step.id and step.target)
