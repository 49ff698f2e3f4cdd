"""Fingerprints of a target's surfaces: the parts of it that change its behaviour.

Baselines store these fingerprints. So what goes into each one, and in which order, is a stored
format: any change makes every user's baselines stale.
"""

import ast
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan import ResolvedCapability, Target
from gatewright.compiler.plan.services import UNSEEN_SERVICE
from gatewright.compiler.repository.modules import ProjectModule, imports_of, parse_module
from gatewright.compiler.repository.paths import relative_path
from gatewright.runtime.records.locks import Locks, lock_fingerprints, program_locks, read_locks
from gatewright.runtime.records.results import WRAPPED
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes

if TYPE_CHECKING:
    from gatewright.compiler.workloads.graph import Graph


@dataclass(frozen=True)
class Surfaces:
    """The fingerprints of a target's surfaces, and the files that they were read from."""

    # By `kind` or `kind:name`.
    fingerprints: dict[str, str]
    # The locks are not among these, since they are large and may hold credentials.
    files: list[Path]
    locks: Locks


def read_surfaces(target: Target, root: Path, repository: Path) -> Surfaces:
    """Fingerprint a target's settings, code, files and locks, and those of its members."""
    fingerprints = _manifest_fingerprints(target, root)
    for member in target.parts[1:]:
        for surface, value in _manifest_fingerprints(member, root).items():
            fingerprints[_member_surface(surface, member.id)] = value
    fingerprints |= _attachment_fingerprints(target)

    modules = _modules(target, root, repository)
    code_files = set(modules)
    for file in code_files:
        fingerprints[f"code:{_file_name(file, root)}"] = content_fingerprint(file)
    listed_files = {file for part in target.parts for file in part.files}
    wrapped_files = {file for part in target.parts for file in part.wrapped_files}
    for file in listed_files - code_files:
        mark = WRAPPED if file in wrapped_files else ""
        fingerprints[f"file:{_file_name(file, root)}"] = mark + content_fingerprint(file)

    imported = {name for module in modules.values() for name, _ in module.imports}
    locks = read_locks(target.installs, root, repository, imported)
    locks |= program_locks(target, root, repository, locks)
    fingerprints |= lock_fingerprints(locks)

    files = set(code_files)
    for part in target.parts:
        files.update(declared_files(part))
        files.update(prompt.file for prompt in part.prompts.values() if prompt.file)
    return Surfaces(dict(sorted(fingerprints.items())), sorted(files), locks)


def entry_files(target: Target) -> list[Path]:
    """Return the files where the code of a target and its members starts, attachments aside."""
    files: list[Path] = []
    for part in target.parts:
        files.extend(part.entry_files)
        modules = [file for file in declared_files(part) if file.suffix == ".py"]
        files.extend(file for file in modules if file not in part.wrapped_files)
    return files


def declared_files(target: Target) -> list[Path]:
    """Return the files that the manifest lists for the target and for its capabilities."""
    files = list(target.files)
    for capability in target.capabilities:
        files.extend(capability.files)
    return files


def _modules(target: Target, root: Path, repository: Path) -> dict[Path, ProjectModule]:
    """Return the project's Python files that the target or its attachments import."""
    starts = entry_files(target)
    for attachment in target.attachments:
        starts.extend(attachment.files)
    return imports_of(starts, root, repository)


def _file_name(file: Path, root: Path) -> str:
    return relative_path(file, root).removeprefix("./")


def _member_surface(surface: str, member_id: str) -> str:
    """Return a member's surface as its workload names it: `kind:member` or `kind:member/name`."""
    kind, _, name = surface.partition(":")
    if name:
        return f"{kind}:{member_id}/{name}"
    return f"{kind}:{member_id}"


def _attachment_fingerprints(target: Target) -> dict[str, str]:
    fingerprints = {
        f"attachment:{attachment.name}": fingerprint([attachment.entrypoint, attachment.settings])
        for attachment in target.attachments
    }
    if len(target.attachments) > 1:
        order = [attachment.name for attachment in target.attachments]
        fingerprints["attachments"] = fingerprint(order)
    return fingerprints


def _manifest_fingerprints(target: Target, root: Path) -> dict[str, str]:
    """Return the surfaces that one target's manifest declares, without its code and members."""
    settings = target.settings
    fingerprints = {f"pack:{name}": fingerprint(version) for name, version in target.packs.items()}
    fingerprints["workload" if settings.is_workload else "agent"] = _calling_fingerprint(target)

    if target.endpoint:
        model: list[object] = [target.endpoint.base_url, target.endpoint.settings]
        if target.endpoint.deployments:
            model.append(target.endpoint.deployments)
        fingerprints["model"] = fingerprint(model)
    if settings.stub:
        replies = [reply.model_dump(exclude_defaults=True) for reply in settings.stub]
        fingerprints["stub"] = fingerprint(replies)
    for name, prompt in target.prompts.items():
        fingerprints[f"prompt:{name}"] = fingerprint(prompt.text)
    fingerprints |= _capability_fingerprints(target, root)
    if settings.is_outside_service:
        fingerprints[UNSEEN_SERVICE] = fingerprint(None)
    if target.traces:
        fingerprints["traces"] = fingerprint([content_fingerprint(file) for file in target.traces])
    return fingerprints


def _calling_fingerprint(target: Target) -> str:
    """Fingerprint how the target is called, and the graph of a workload that has one."""
    calling = {**target.settings.calling_form, "env": target.settings.env}
    if target.graph:
        return fingerprint([calling, *_graph_form(target.graph)])
    return fingerprint(calling)


def _graph_form(graph: "Graph") -> list[object]:
    """Spell out a graph as lists, so that the order of its records' fields does not matter."""
    nodes = [
        [
            node.id,
            node.target,
            node.handoff,
            node.when,
            node.routes,
            node.routing,
            node.join,
            node.max_visits,
        ]
        for node in graph.nodes.values()
    ]
    # An edge's label changes no behaviour, but stored fingerprints have a place for it.
    no_label = None
    edges = [
        [edge.source, edge.to, edge.when, edge.is_default, edge.handoff, no_label]
        for edge in graph.edges
    ]
    return [graph.shape, graph.start, nodes, edges]


def _capability_fingerprints(target: Target, root: Path) -> dict[str, str]:
    """Fingerprint each tool, skill, plugin and MCP server, with the files that are its alone.

    An edit to a module that several share is one change of `code`, and not a change of each.
    """
    uses = Counter(target.entry_files)
    for capability in target.capabilities:
        uses.update(set(capability.files))

    fingerprints = {}
    for capability in target.capabilities:
        contents = {
            _file_name(file, root): content_fingerprint(file)
            for file in capability.files
            if file.suffix != ".py" or uses[file] == 1
        }
        surface = f"{capability.kind}:{capability.name}"
        fingerprints[surface] = fingerprint(_capability_form(capability, contents))
    return fingerprints


def _capability_form(capability: ResolvedCapability, contents: Mapping[str, str]) -> list[object]:
    """Spell out a capability. Its optional settings have a place only where they are set."""
    form: list[object] = [
        capability.enabled,
        capability.description,
        capability.parameters,
        contents,
    ]
    if capability.url:
        form += [capability.url, dict(capability.headers)]
    if capability.entrypoint:
        form.append(capability.entrypoint)
    if capability.command:
        form.append(capability.command)
    if not capability.is_preloaded:
        form.append(True)
    return form


def content_fingerprint(file: Path) -> str:
    """Fingerprint a file. Python counts by its syntax tree, so comments and layout do not count."""
    tree = parse_module(file) if file.suffix == ".py" else None
    if tree is None:
        return fingerprint_bytes(file.read_bytes())
    return fingerprint([_syntax_form(node) for node in ast.walk(tree)])


def _syntax_form(node: ast.AST) -> list[str]:
    """Spell out one node of a syntax tree, with an empty text in the place of each child.

    Empty fields are left out, since they are how Python versions differ on the same code.
    """
    if isinstance(node, ast.Constant):
        # Python refuses to write a very large integer in decimal.
        return [hex(node.value) if type(node.value) is int else ascii(node.value)]
    form = [type(node).__name__]
    for field, value in ast.iter_fields(node):
        if value is None or value == []:
            continue
        form.append(field)
        items = value if isinstance(value, list) else [value]
        for item in items:
            form.append("" if isinstance(item, ast.AST) else str(item))
    return form
