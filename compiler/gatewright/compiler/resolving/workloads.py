"""The resolving of Workload manifests into Targets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.plan import Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.resolving.entry_files import entrypoint_files
from gatewright.compiler.resolving.models import ModelResolver
from gatewright.compiler.resolving.references import report_unknown
from gatewright.compiler.resolving.targets import resolve_target
from gatewright.compiler.workloads.expressions import check_expressions
from gatewright.compiler.workloads.graph import Shape
from gatewright.compiler.workloads.shapes import GraphLayout, lay_out
from gatewright.compiler.workloads.soundness import check_paths
from gatewright.spec.diagnostics import Code, listed
from gatewright.spec.workload import WorkloadManifest

_MAX_NODES = 200
_MAX_DEPTH = 8
_AGENT_KEYS = ("model", "prompts", "prompt_variants", "tools", "skills", "plugins", "mcps", "stub")


class _ShapeKeys(NamedTuple):
    """The keys that only one shape of workload may have, beside the key that chooses it."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


_SHAPES = {
    "chain": _ShapeKeys(),
    "nodes": _ShapeKeys(required=("edges",), optional=("start",)),
    "supervisor": _ShapeKeys(required=("workers",)),
    "generator": _ShapeKeys(required=("evaluator",), optional=("threshold", "max_attempts")),
    "factory": _ShapeKeys(optional=_AGENT_KEYS),
}


def resolve_workloads(
    manifests: Manifests, agents: Mapping[str, Target], root: Path, models: ModelResolver
) -> dict[str, Target]:
    """Return the workloads by id, each with its graph and its members."""
    resolver = _WorkloadResolver(manifests, agents, root, models)
    return {id: resolver.resolve(id, enclosing=[]) for id in resolver.declared}


class _WorkloadResolver:
    """The resolver of workloads, which may contain each other. Each is resolved once."""

    def __init__(
        self, manifests: Manifests, agents: Mapping[str, Target], root: Path, models: ModelResolver
    ) -> None:
        self.declared = {workload.manifest.id: workload for workload in manifests.workloads}
        self._broken_ids = manifests.broken_ids
        self._agents = agents
        self._root = root
        self._models = models
        self._resolved: dict[str, Target] = {}

    def resolve(self, id: str, enclosing: Sequence[str]) -> Target:
        """Return a workload. `enclosing` has the workloads that led to it, outermost first."""
        if id in self._resolved:
            return self._resolved[id]
        declared = self.declared[id]
        shape = _choose_shape(declared)
        entry_files = _factory_files(declared, self._root)
        target = resolve_target(declared, self._root, self._models, entry_files)
        layout = _checked_layout(declared, shape)
        if layout:
            members = self._resolve_members(layout, [*enclosing, id])
            target = _with_members(replace(target, graph=layout.graph), members)
        self._resolved[id] = target
        return target

    def _resolve_members(self, layout: GraphLayout, enclosing: Sequence[str]) -> dict[str, Target]:
        problems = self.declared[enclosing[-1]].paths.problems
        members = {}
        for node in layout.graph.nodes.values():
            place = layout.target_places[node.id]
            member = self._resolve_member(node.target, place, enclosing, problems)
            if member:
                _check_member(node.target, member, place, problems)
                members[node.target] = member
        return members

    def _resolve_member(
        self, id: str, place: Place, enclosing: Sequence[str], problems: Problems
    ) -> Target | None:
        if id in enclosing:
            cycle = [*enclosing[enclosing.index(id) :], id]
            message = "a workload contains itself: " + " → ".join(f"`{name}`" for name in cycle)
            problems.error(Code.UNBOUNDED_LOOP, place, message, "use an edge for a loop")
            return None
        if id in self.declared and self._is_too_deep(id, enclosing):
            message = f"workloads are nested more than {_MAX_DEPTH} deep"
            problems.error(Code.OVER_LIMIT, place, message, "merge some of them")
            return None
        member = self._agents.get(id) or self._resolved.get(id)
        if member is None and id and id not in self._broken_ids:
            choices = [name for name in (*self._agents, *self.declared) if name not in enclosing]
            report_unknown("target", id, choices, place, problems)
        return member

    def _is_too_deep(self, id: str, enclosing: Sequence[str]) -> bool:
        """Return whether a workload cannot be nested here. If it can, this has resolved it."""
        return len(enclosing) >= _MAX_DEPTH or self.resolve(id, enclosing).depth >= _MAX_DEPTH


def _check_member(id: str, member: Target, place: Place, problems: Problems) -> None:
    if member.traces:
        hint = "name a `python`, `command` or `provider` agent"
        problems.error(Code.BAD_VALUE, place, f"`{id}` only holds recorded traces", hint)
    elif member.attachments:
        message = f"the attachments of `{id}` are not applied where it is a node"
        problems.warning(Code.UNUSED_KEY, place, message, "list them in this workload too")


def _with_members(workload: Target, members: Mapping[str, Target]) -> Target:
    """Return the workload with its members, their sources and the names of their variants."""
    sources = workload.sources.union(*(member.sources for member in members.values()))
    variant_names = [name for member in members.values() for name in member.prompt_variants]
    variants = workload.prompt_variants or {name: {} for name in variant_names}
    workload = replace(workload, members=members, sources=sources, prompt_variants=variants)
    return _with_inherited_python(workload)


def _with_inherited_python(workload: Target) -> Target:
    """Return the workload with its `python` key given to each part that has none of its own."""

    def inherit(part: Target) -> Target:
        python = part.settings.python or workload.settings.python
        return replace(part, settings=replace(part.settings, python=python))

    return workload.with_parts(inherit) if workload.settings.python else workload


def _factory_files(declared: Declared[WorkloadManifest], root: Path) -> list[Path]:
    factory = declared.manifest.factory
    if not factory:
        return []
    from_root = replace(declared.paths, folder=root)
    return entrypoint_files(factory, declared.place / "factory", from_root)


def _checked_layout(declared: Declared[WorkloadManifest], shape: str | None) -> GraphLayout | None:
    """Lay out and check the workload's graph. Return None if it has none, or too large a one."""
    if shape is None or shape == "factory":
        return None
    problems = declared.paths.problems
    layout = lay_out(declared.manifest, cast(Shape, shape), declared.place, problems)
    node_count = len(layout.graph.nodes)
    if node_count > _MAX_NODES:
        message = f"{node_count:,} nodes are over the limit of {_MAX_NODES}"
        problems.error(Code.OVER_LIMIT, declared.place / shape, message, "nest some in a workload")
        return None
    are_conditions_readable = check_expressions(layout, problems)
    # The edges of every other shape are Gatewright's own, and so are sound.
    if shape == "nodes" and are_conditions_readable and layout.is_complete:
        check_paths(layout, bool(declared.manifest.max_steps), problems)
    return layout


def _choose_shape(declared: Declared[WorkloadManifest]) -> str | None:
    """Return the first key written that chooses a shape, or None if the shape lacks a part."""
    manifest = declared.manifest
    place = declared.place
    problems = declared.paths.problems
    shapes = [key for key in declared.written if key in _SHAPES and getattr(manifest, key)]
    if not shapes:
        if not any(problems.is_explained(place / key) for key in _SHAPES):
            hint = f"add one of {listed(_SHAPES)}"
            problems.error(Code.MISSING_KEY, place, "the workload has no shape", hint)
        return None
    shape = shapes[0]
    _check_keys_of_other_shapes(declared, shape)
    return shape if _has_required_keys(declared, shape) else None


def _check_keys_of_other_shapes(declared: Declared[WorkloadManifest], shape: str) -> None:
    for other_shape, keys in _SHAPES.items():
        if other_shape == shape:
            continue
        for key in (other_shape, *keys.required, *keys.optional):
            if key in declared.manifest.model_fields_set:
                location = (declared.place / key).key_location
                message = f"a workload with `{shape}` does not use `{key}`"
                hint = "set it on the agents" if key in _AGENT_KEYS else "keep to one shape"
                declared.paths.problems.error(Code.UNUSED_KEY, location, message, hint)


def _has_required_keys(declared: Declared[WorkloadManifest], shape: str) -> bool:
    """Return whether the shape has all that it needs, and report the first key that it lacks."""
    problems = declared.paths.problems
    for key in _SHAPES[shape].required:
        if getattr(declared.manifest, key):
            continue
        if not problems.is_explained(declared.place / key):
            location = (declared.place / shape).key_location
            problems.error(Code.MISSING_KEY, location, f"`{shape}` needs `{key}`", f"add `{key}`")
        return False
    return True
