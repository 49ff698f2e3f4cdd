"""Fingerprints of the parts of a target that change its behaviour."""

import ast
from dataclasses import dataclass
from importlib.util import cache_from_source
from pathlib import Path

from gatewright.compiler.modules import local_modules, parse_module
from gatewright.compiler.paths import relative_path
from gatewright.compiler.plan import Target
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes


@dataclass(frozen=True)
class Surfaces:
    # By `kind` or `kind:name`.
    fingerprints: dict[str, str]
    files: list[Path]


def read_surfaces(target: Target, root: Path, repository: Path) -> Surfaces:
    manifest = target.manifest
    declared = [*target.files, *(file for each in target.capabilities for file in each.files)]
    entries = [*target.entry_files, *(file for file in declared if file.suffix == ".py")]
    code = local_modules(entries, root, repository)

    def name(file: Path) -> str:
        return relative_path(file, root).removeprefix("./")

    called = {"adapter", "entrypoint", "command", "env", "timeout_seconds"}
    called |= manifest.model_fields_set & {"max_steps"}
    found = {"agent": fingerprint(manifest.model_dump(include=called))}
    if endpoint := target.endpoint:
        behind = [endpoint.deployments] if endpoint.deployments else []
        found["model"] = fingerprint([endpoint.base_url, endpoint.settings, *behind])
    if manifest.stub:
        found["stub"] = fingerprint([each.model_dump() for each in manifest.stub])
    for key, prompt in target.prompts.items():
        found[f"prompt:{key}"] = fingerprint(prompt.text)
    for each in target.capabilities:
        contents = {name(file): content_fingerprint(file) for file in each.files}
        how = filter(None, [each.entrypoint, each.command])
        found[f"{each.kind}:{each.name}"] = fingerprint(
            [each.enabled, each.description, each.parameters, contents, *how]
        )
    if target.traces:
        found["traces"] = fingerprint([content_fingerprint(file) for file in target.traces])
    found |= {f"code:{name(file)}": content_fingerprint(file) for file in code}
    found |= {f"file:{name(file)}": content_fingerprint(file) for file in {*target.files} - {*code}}

    prompts = [prompt.file for prompt in target.prompts.values() if prompt.file]
    return Surfaces(dict(sorted(found.items())), sorted({*code, *declared, *prompts}))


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
