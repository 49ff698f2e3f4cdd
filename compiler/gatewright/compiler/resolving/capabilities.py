"""The resolving of a target's tools, skills, plugins and MCP servers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import CapabilityKind, ResolvedCapability
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import read_source
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.entry_files import command_files, entrypoint_files
from gatewright.spec.agent import Capability, McpServer, TargetManifest, Tool
from gatewright.spec.diagnostics import Code
from gatewright.spec.registry import Traits


def resolve_capabilities(
    declared: Declared[TargetManifest], traits: Traits, from_root: Paths
) -> tuple[ResolvedCapability, ...]:
    """Return a target's capabilities. Their code is found from the project's root."""
    manifest = declared.manifest
    problems = declared.paths.problems
    written_by_kind: Mapping[CapabilityKind, Sequence[str | Capability]] = {
        "tool": manifest.tools,
        "skill": manifest.skills,
        "plugin": manifest.plugins,
        "mcp": manifest.mcps,
    }
    capabilities = []
    for kind, entries in written_by_kind.items():
        names = set()
        for index, entry in enumerate(entries):
            written = Capability(name=entry) if isinstance(entry, str) else entry
            place = declared.place / f"{kind}s" / index
            if written.name in names:
                message = f"the {kind} `{written.name}` is declared twice"
                problems.error(Code.DUPLICATE_ID, place / "name", message, "keep one")
            names.add(written.name)

            capability = _resolve_capability(kind, written, place, declared.paths, from_root)
            _warn_if_never_run(capability, traits, place, problems)
            if kind == "skill" and traits.is_model_loop:
                text = _skill_text(capability.files, place / "path", problems)
                capability = replace(capability, text=text)
            capabilities.append(capability)
    return tuple(capabilities)


def _resolve_capability(
    kind: CapabilityKind, written: Capability, place: Place, paths: Paths, from_root: Paths
) -> ResolvedCapability:
    from gatewright.compiler.resolving.servers import check_server

    files = paths.matching(written.path, place / "path") if written.path else []
    if isinstance(written, Tool) and written.entrypoint:
        files += entrypoint_files(written.entrypoint, place / "entrypoint", from_root)
    if isinstance(written, McpServer):
        files += command_files(written.command or [], place / "command", from_root)
        check_server(written, place, paths.problems)
    # A tool has the first three of these keys, and a server the rest.
    keys = {"parameters", "entrypoint", "read_only", "command", "url", "headers"}
    details = written.model_dump(include=keys)
    return ResolvedCapability(
        kind, written.name, written.enabled, written.description, tuple(files), **details
    )


def _warn_if_never_run(
    capability: ResolvedCapability, traits: Traits, place: Place, problems: Problems
) -> None:
    """Warn of a server or an `entrypoint` that Gatewright neither runs nor fakes for this agent."""
    if traits.is_model_loop:
        return
    # A coding agent starts and calls its servers itself.
    is_server = (capability.command or capability.url) and not traits.is_coding_agent
    if is_server or (capability.entrypoint and not traits.calls_declared_tools):
        message = f"only a `provider` agent has its {capability.kind}s run for it"
        problems.warning(Code.UNUSED_KEY, place, message, "name its code with `path`")


def _skill_text(files: Sequence[Path], place: Place, problems: Problems) -> str | None:
    """Return a skill's only file, or the topmost SKILL.md of its folder, without front matter."""
    if not files:
        return None
    candidates = files if len(files) == 1 else [file for file in files if file.name == "SKILL.md"]
    if not candidates:
        hint = "name the skill's own file, or a folder with a SKILL.md"
        problems.error(Code.MISSING_FILE, place, "no one file holds this skill", hint)
        return None
    topmost = min(candidates, key=lambda file: len(file.parts))
    source = read_source(topmost, place, problems)
    if source is None:
        return None
    from gatewright.compiler.definitions.front_matter import front_matter_length

    body = source.lines[front_matter_length(source) :]
    return "\n".join(body).strip()
