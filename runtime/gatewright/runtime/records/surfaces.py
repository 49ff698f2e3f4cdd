"""Fingerprints of the parts of a target that change its behaviour."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan import Target
from gatewright.compiler.repository.modules import local_modules, parse_module
from gatewright.compiler.repository.paths import relative_path
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes

if TYPE_CHECKING:
    from gatewright.compiler.workloads.graph import Graph


@dataclass(frozen=True)
class Surfaces:
    # By `kind` or `kind:name`.
    fingerprints: dict[str, str]
    files: list[Path]


def entry_files(target: Target) -> list[Path]:
    """Where its own code and its members' starts, and not that of its attachments."""
    return [
        file
        for part in target.parts
        for file in (*part.entry_files, *(f for f in declared_files(part) if f.suffix == ".py"))
    ]


def declared_files(target: Target) -> list[Path]:
    return [*target.files, *(file for each in target.capabilities for file in each.files)]


def read_surfaces(target: Target, root: Path, repository: Path) -> Surfaces:
    def name(file: Path) -> str:
        return relative_path(file, root).removeprefix("./")

    found = dict(_settings(target, name))
    for member in target.parts[1:]:
        for key, mark in _settings(member, name):
            kind, _, which = key.partition(":")
            found[f"{kind}:{member.id}{which and '/'}{which}"] = mark
    for each in target.attachments:
        found[f"attachment:{each.name}"] = fingerprint([each.entrypoint, each.settings])
    if len(target.attachments) > 1:
        found["attachments"] = fingerprint([each.name for each in target.attachments])

    attached = [file for each in target.attachments for file in each.files]
    code = local_modules([*entry_files(target), *attached], root, repository)
    others = {file for part in target.parts for file in part.files} - {*code}
    found |= {f"code:{name(file)}": content_fingerprint(file) for file in code}
    found |= {f"file:{name(file)}": content_fingerprint(file) for file in others}

    declared = [file for part in target.parts for file in declared_files(part)]
    prompts = [p.file for part in target.parts for p in part.prompts.values() if p.file]
    return Surfaces(dict(sorted(found.items())), sorted({*code, *declared, *prompts}))


def _shape(graph: "Graph") -> list[object]:
    """The order of each list is part of the stored format, whatever that of the records is."""
    nodes = [
        [n.id, n.target, n.handoff, n.when, n.routes, n.routing, n.join, n.max_visits]
        for n in graph.nodes.values()
    ]
    # The last place is that of the label, which changes no behaviour.
    edges = [[e.source, e.to, e.when, e.is_default, e.handoff, None] for e in graph.edges]
    return [graph.shape, graph.start, nodes, edges]


def _settings(target: Target, name: Callable[[Path], str]) -> Iterator[tuple[str, str]]:
    """The surfaces of one target, without its code and its members."""
    settings = target.settings
    for part, version in target.packs.items():
        yield f"pack:{part}", fingerprint(version)
    how = {**settings.calling_form, "env": settings.env}
    yield (
        "workload" if settings.is_workload else "agent",
        fingerprint([how, *_shape(target.graph)] if target.graph else how),
    )
    if endpoint := target.endpoint:
        behind = [endpoint.deployments] if endpoint.deployments else []
        yield "model", fingerprint([endpoint.base_url, endpoint.settings, *behind])
    if settings.stub:
        yield (
            "stub",
            fingerprint([each.model_dump(exclude_defaults=True) for each in settings.stub]),
        )
    for key, prompt in target.prompts.items():
        yield f"prompt:{key}", fingerprint(prompt.text)
    users = Counter([*target.entry_files, *(f for c in target.capabilities for f in {*c.files})])
    for each in target.capabilities:
        # An edit to a module that several share is one change of `code`, and not one of each.
        own = (file for file in each.files if file.suffix != ".py" or users[file] == 1)
        contents = {name(file): content_fingerprint(file) for file in own}
        about = [each.enabled, each.description, each.parameters, contents]
        about += [each.url, dict(each.headers)] if each.url else []
        yield (
            f"{each.kind}:{each.name}",
            fingerprint(
                [*about, *filter(None, [each.entrypoint, each.command, not each.is_preloaded])]
            ),
        )
    if target.traces:
        yield "traces", fingerprint([content_fingerprint(file) for file in target.traces])


def content_fingerprint(file: Path) -> str:
    if file.suffix == ".py" and (tree := parse_module(file)):
        return fingerprint([_node(node) for node in ast.walk(tree)])
    return fingerprint_bytes(file.read_bytes())


def _node(node: ast.AST) -> list[str]:
    """Leaves out empty fields, which is how Python versions differ on the same code."""
    if isinstance(node, ast.Constant):
        return [hex(node.value) if type(node.value) is int else ascii(node.value)]
    parts = [type(node).__name__]
    for field, value in ast.iter_fields(node):
        if items := value if isinstance(value, list) else [] if value is None else [value]:
            parts += [field, *("" if isinstance(item, ast.AST) else str(item) for item in items)]
    return parts


def drop_stale_bytecode(files: list[Path]) -> None:
    """Python misses an edit that keeps a file's size and falls in the same second."""
    for file in files:
        if file.suffix == ".py":
            for cached in Path(cache_from_source(file)).parent.glob(f"{file.stem}.*.pyc"):
                if cached.stat().st_mtime_ns <= file.stat().st_mtime_ns:
                    cached.unlink(missing_ok=True)
