"""Resolve Workload manifests into Targets."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.plan import Target
from gatewright.compiler.problems import Place
from gatewright.compiler.resolving.agents import entrypoint_files, resolve_target
from gatewright.compiler.resolving.models import Aliases
from gatewright.compiler.workloads.graph import Shape
from gatewright.compiler.workloads.shapes import GraphLayout
from gatewright.compiler.workloads.soundness import check_names, check_paths
from gatewright.spec.diagnostics import Code, listed, suggest
from gatewright.spec.workload import WorkloadManifest

_MOST_NODES = 200
_DEEPEST = 8
_OF_AN_AGENT = ("model", "prompts", "prompt_variants", "tools", "skills", "plugins", "mcps", "stub")
# By the key that chooses a shape: the others that it needs, and those that only it may have.
_SHAPES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "chain": ((), ()),
    "nodes": (("edges",), ("start",)),
    "supervisor": (("workers",), ()),
    "generator": (("evaluator",), ("threshold", "max_attempts")),
    "factory": ((), _OF_AN_AGENT),
}


def resolve_workloads(
    manifests: Manifests, agents: Mapping[str, Target], root: Path, aliases: Aliases
) -> dict[str, Target]:
    declared = {each.manifest.id: each for each in manifests.workloads}
    resolved: dict[str, Target] = {}

    def member(id: str, at: Place, around: Sequence[str]) -> Target | None:
        problems = declared[around[-1]].paths.problems
        if id in around:
            loop = " → ".join(f"`{each}`" for each in [*around[around.index(id) :], id])
            message, hint = f"a workload contains itself: {loop}", "use an edge for a loop"
            problems.error(Code.UNBOUNDED_LOOP, at, message, hint)
        elif id in declared and (len(around) >= _DEEPEST or resolve(id, around).depth >= _DEEPEST):
            message = f"workloads are nested more than {_DEEPEST} deep"
            problems.error(Code.OVER_LIMIT, at, message, "merge some of them")
        elif found := agents.get(id) or resolved.get(id):
            if found.traces:
                hint = "name a `python`, `command` or `provider` agent"
                problems.error(Code.BAD_VALUE, at, f"`{id}` only holds recorded traces", hint)
            elif found.attachments:
                message = f"the attachments of `{id}` are not applied where it is a node"
                problems.warning(Code.UNUSED_KEY, at, message, "list them in this workload too")
            return found
        elif id and id not in manifests.broken_ids:
            hint = suggest(id, [name for name in (*agents, *declared) if name not in around])
            problems.error(Code.DANGLING_REFERENCE, at, f"there is no target `{id}`", hint)
        return None

    def resolve(id: str, around: Sequence[str]) -> Target:
        if id not in resolved:
            target, places = _resolve_alone(declared[id], root, aliases)
            found = {name: member(name, at, [*around, id]) for name, at in places}
            members = {name: each for name, each in found.items() if each}
            sources = target.sources.union(*(each.sources for each in members.values()))
            variants = [name for each in members.values() for name in each.prompt_variants]
            resolved[id] = replace(
                target,
                members=members,
                sources=sources,
                prompt_variants=target.prompt_variants or {name: {} for name in variants},
            )
        return resolved[id]

    return {id: resolve(id, []) for id in declared}


def _resolve_alone(
    declared: Declared[WorkloadManifest], root: Path, aliases: Aliases
) -> tuple[Target, Collection[tuple[str, Place]]]:
    """Without its members, and the places that name those."""
    manifest, place, problems = declared.manifest, declared.place, declared.paths.problems
    shape, entry_files = _shape(declared), []
    if manifest.factory:
        from_root = replace(declared.paths, folder=root)
        entry_files = entrypoint_files(manifest.factory, place / "factory", from_root)
    target = resolve_target(declared, root, aliases, entry_files)
    if shape in (None, "factory"):
        return target, []

    layout = GraphLayout(manifest, place, problems)
    layout.is_whole = not any(problems.explains_part_of(place / key) for key in ("nodes", "edges"))
    graph = layout.graph(cast(Shape, shape))
    if len(graph.nodes) > _MOST_NODES:
        message = f"{len(graph.nodes):,} nodes are over the limit of {_MOST_NODES}"
        problems.error(Code.OVER_LIMIT, place / str(shape), message, "nest some in a workload")
        return target, []
    if check_names(graph, layout) and layout.is_whole and shape == "nodes":
        check_paths(graph, layout)
    places = [(node.target, layout.targets[id]) for id, node in graph.nodes.items()]
    return replace(target, graph=graph), places


def _shape(declared: Declared[WorkloadManifest]) -> str | None:
    manifest, place, problems = declared.manifest, declared.place, declared.paths.problems
    chosen = [key for key in declared.written if key in _SHAPES and getattr(manifest, key)]
    if not chosen:
        if not any(problems.is_explained(place / key) for key in _SHAPES):
            hint = f"add one of {listed(_SHAPES)}"
            problems.error(Code.MISSING_KEY, place, "the workload has no shape", hint)
        return None
    shape = chosen[0]
    for owner, (needed, optional) in _SHAPES.items():
        for key in (owner, *needed, *optional):
            if owner != shape and key in manifest.model_fields_set:
                message = f"a workload with `{shape}` does not use `{key}`"
                hint = "set it on the agents" if key in _OF_AN_AGENT else "keep to one shape"
                problems.error(Code.UNUSED_KEY, (place / key).key_location, message, hint)
    for key in _SHAPES[shape][0]:
        if not getattr(manifest, key):
            if not problems.is_explained(place / key):
                at, message = (place / shape).key_location, f"`{shape}` needs `{key}`"
                problems.error(Code.MISSING_KEY, at, message, f"add `{key}`")
            return None
    return shape
