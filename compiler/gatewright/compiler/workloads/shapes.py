"""The layout of a chain, a graph, a supervisor or a generator as one Graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.workloads.graph import END, Edge, Graph, Node, Shape
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.handoffs import output_key, slots_in
from gatewright.spec.workload import (
    MAX_STEPS,
    ChainStep,
    GraphNode,
    Handoff,
    Member,
    WorkloadManifest,
)

# A supervisor may by default take this many steps, or two for each node if that is more.
_SUPERVISOR_STEPS = 25
_ORIGINAL_INPUT = "{original_input}"
_SUPERVISED_HANDOFF = "{original_input}\n\nThe work so far:\n{chain_context}"
_EVALUATOR_HANDOFF = "{original_input}\n\nThe draft:\n{prior_output}"
_RENAME_THE_NODE = "give this node an `id` of its own"


class PlacedEdge(NamedTuple):
    """An edge, and the part of the manifest that it comes from."""

    edge: Edge
    place: Place


@dataclass(frozen=True)
class GraphLayout:
    """A graph, and where each of its parts was written."""

    graph: Graph
    edges: Sequence[PlacedEdge]
    # These are by node id. The first also has the id of each node that is a nested chain.
    node_places: Mapping[str, Place]
    target_places: Mapping[str, Place]
    handoff_places: Mapping[str, Place]
    # Whether every node and edge could be laid out, so that what is missing is truly missing.
    is_complete: bool


def lay_out(
    manifest: WorkloadManifest, shape: Shape, place: Place, problems: Problems
) -> GraphLayout:
    """Return the graph of a workload of that shape, and report the names that do not fit."""
    builder = _GraphBuilder(manifest, place, problems)
    default_max_steps = MAX_STEPS
    if shape == "chain":
        start = builder.add_top_level_chain()
    elif shape == "nodes":
        start = builder.add_nodes_and_edges()
    elif shape == "supervisor":
        start = builder.add_supervisor()
        default_max_steps = max(_SUPERVISOR_STEPS, 2 * len(builder.nodes))
    else:
        start = builder.add_generator()
    graph = Graph(
        shape=shape,
        start=tuple(start),
        nodes=builder.nodes,
        edges=tuple(placed.edge for placed in builder.edges),
        max_steps=manifest.max_steps or default_max_steps,
    )
    return GraphLayout(
        graph=graph,
        edges=builder.edges,
        node_places=builder.node_places,
        target_places=builder.target_places,
        handoff_places=builder.handoff_places,
        is_complete=builder.is_complete,
    )


class _GraphBuilder:
    """The parts of a layout so far. Each public method adds one shape and returns its start."""

    def __init__(self, manifest: WorkloadManifest, place: Place, problems: Problems) -> None:
        self._manifest = manifest
        self._place = place
        self._problems = problems
        self.nodes: dict[str, Node] = {}
        self.edges: list[PlacedEdge] = []
        self.node_places: dict[str, Place] = {}
        self.target_places: dict[str, Place] = {}
        self.handoff_places: dict[str, Place] = {}
        self.is_complete = not any(
            problems.explains_part_of(place / key) for key in ("nodes", "edges")
        )

    def add_top_level_chain(self) -> list[str]:
        """Add steps that run one after another, and then end."""
        place = self._place / "chain"
        ids = self._add_chain(self._manifest.chain or [], place)
        self._add_edge(Edge(ids[-1], (END,)), place)
        return [ids[0]]

    def add_nodes_and_edges(self) -> list[str]:
        """Add the nodes and edges that the manifest writes out."""
        # A nested chain is entered at its first step and left at its last.
        entries: dict[str, str] = {}
        exits: dict[str, str] = {}
        for index, written in enumerate(self._manifest.nodes or []):
            place = self._place / "nodes" / index
            name = written if isinstance(written, str) else written.id or written.target or ""
            if name in entries:
                message = f"`{name}` is the name of another node"
                self._report(Code.DUPLICATE_ID, place, message, _RENAME_THE_NODE)
                continue
            ids = self._add_graph_node(name, written, place)
            entries[name] = ids[0]
            exits[name] = ids[-1]

        for index, edge in enumerate(self._manifest.edges):
            place = self._place / "edges" / index
            to = tuple(self._look_up(edge.to, entries | {END: END}, place / "to"))
            for source in self._look_up(edge.source, exits, place / "from"):
                resolved = Edge(source, to, edge.when, edge.default, edge.handoff, edge.label)
                self._add_edge(resolved, place)
        start = self._manifest.start or list(entries)[:1]
        return self._look_up(start, entries, self._place / "start")

    def add_supervisor(self) -> list[str]:
        """Add a supervisor that routes to each worker, and ends when it names none."""
        place = self._place / "supervisor"
        supervisor = self._add_node(self._manifest.supervisor or "", place)
        for index, written in enumerate(self._manifest.workers):
            worker_place = self._place / "workers" / index
            worker = self._add_node(written, worker_place)
            delegate = Edge(supervisor, (worker,), when=f"route == {worker!r}", label=worker)
            self._add_edge(delegate, worker_place)
            self._add_edge(Edge(worker, (supervisor,)), worker_place)
        self._add_edge(Edge(supervisor, (END,), is_default=True), place)
        for id, node in self.nodes.items():
            self._change_node(id, handoff=node.handoff or _SUPERVISED_HANDOFF)
        return [supervisor]

    def add_generator(self) -> list[str]:
        """Add a generator that drafts again until its evaluator is content or attempts run out."""
        manifest = self._manifest
        place = self._place / "generator"
        generator = self._add_node(manifest.generator or "", place)
        evaluator = self._add_node(manifest.evaluator or "", self._place / "evaluator")

        first_handoff, retry_handoff = _generator_handoffs(self.nodes[generator])
        evaluator_handoff = self.nodes[evaluator].handoff or _EVALUATOR_HANDOFF
        self._change_node(generator, handoff=first_handoff)
        self._change_node(evaluator, handoff=evaluator_handoff)

        is_done = f"prior_rating >= {manifest.threshold} or visits >= {manifest.max_attempts}"
        self._add_edge(Edge(generator, (evaluator,)), place)
        self._add_edge(Edge(evaluator, (END,), when=is_done), place)
        self._add_edge(Edge(evaluator, (generator,), is_default=True, handoff=retry_handoff), place)
        return [generator]

    def _add_graph_node(self, name: str, written: str | GraphNode, place: Place) -> list[str]:
        """Add one entry of `nodes`, and return its id, or the ids of its chain's steps."""
        node = GraphNode(id=written) if isinstance(written, str) else written
        if node.chain:
            if node.target or not node.id:
                hint = "give it an `id`, and no `target`"
                self._report(Code.BAD_VALUE, place, "a nested chain stands for a target", hint)
            ids = self._add_chain(node.chain, place / "chain", prefix=f"{name}/")
        else:
            ids = [self._add_node(written, place)]
        first = ids[0]
        if not self.nodes[first].handoff:
            self._change_node(first, handoff=node.handoff)
            self.handoff_places[first] = place / "handoff"
        self._change_node(first, join=node.join, max_visits=node.max_visits)
        self._change_node(ids[-1], routes=tuple(node.routes), routing=node.routing)
        self.node_places[name] = place
        return ids

    def _add_chain(
        self, steps: Sequence[str | Member], place: Place, prefix: str = ""
    ) -> list[str]:
        ids = [self._add_node(step, place / index, prefix) for index, step in enumerate(steps)]
        for earlier, later in pairwise(ids):
            self._add_edge(Edge(earlier, (later,)), self.node_places[later])
        return ids

    def _add_node(self, written: str | Member, place: Place, prefix: str = "") -> str:
        member = Member(id=written) if isinstance(written, str) else written
        target = member.target or member.id or ""
        if not target:
            hint = "name an agent or a workload"
            self._report(Code.MISSING_KEY, place, "`target` is missing", hint)
        id = prefix + (member.id or target)
        if id in self.nodes and _may_be_numbered(written):
            id = self._next_free_id(id)
        self._check_id_is_free(id, place)

        when = member.when if isinstance(member, ChainStep) else None
        self.nodes[id] = Node(id, target, member.handoff, when)
        self.node_places[id] = place
        self.handoff_places[id] = place / "handoff"
        target_key = "target" if member.target else "id"
        self.target_places[id] = place if isinstance(written, str) else place / target_key
        return id

    def _check_id_is_free(self, id: str, place: Place) -> None:
        if id == END or id in self.nodes:
            holder = "the end" if id == END else "another node"
            message = f"`{id}` is the name of {holder}"
            self._report(Code.DUPLICATE_ID, place, message, _RENAME_THE_NODE)

    def _next_free_id(self, id: str) -> str:
        number = 2
        while f"{id}-{number}" in self.nodes:
            number += 1
        return f"{id}-{number}"

    def _change_node(self, id: str, **changes: Any) -> None:
        self.nodes[id] = self.nodes[id]._replace(**changes)

    def _add_edge(self, edge: Edge, place: Place) -> None:
        self.edges.append(PlacedEdge(edge, place))

    def _look_up(self, written: str | list[str], ids: Mapping[str, str], place: Place) -> list[str]:
        """Return the node id for each name, once, and report the names that have none."""
        names = as_list(written)
        for index, name in enumerate(names):
            if name not in ids:
                name_place = place.item(written, index)
                message = f"there is no node `{name}`"
                self._report(Code.DANGLING_REFERENCE, name_place, message, suggest(name, ids))
        return [ids[name] for name in dict.fromkeys(names) if name in ids]

    def _report(self, code: Code, place: Place, message: str, hint: str) -> None:
        self._problems.error(code, place, message, hint)
        self.is_complete = False


def _may_be_numbered(written: str | Member) -> bool:
    """Return whether a repeated id gets a number, as a step does that only names its target."""
    if isinstance(written, ChainStep):
        return not (written.id and written.target)
    return isinstance(written, str)


def _generator_handoffs(generator: Node) -> tuple[Handoff | None, Handoff]:
    """Return what a generator is given for its first draft, and for each later one."""
    handoff = generator.handoff or _ORIGINAL_INPUT
    # A handoff that uses earlier outputs was written for the later drafts.
    if any(name.startswith(("prior_", "outputs")) for name in slots_in(handoff)):
        return None, handoff
    draft = f"{{outputs.{output_key(generator.id)}}}"
    retry: Handoff
    if isinstance(handoff, str):
        retry = f"{handoff}\n\nYour last draft:\n{draft}\n\nFeedback:\n{{prior_output}}"
    else:
        retry = {**handoff, "draft": draft, "feedback": "{prior_output}"}
    first = None if handoff == _ORIGINAL_INPUT else handoff
    return first, retry
