"""The resolving of an Agent manifest into a Target."""

from dataclasses import replace
from pathlib import Path

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Target
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.entry_files import command_files, entrypoint_files
from gatewright.compiler.resolving.models import ModelResolver
from gatewright.compiler.resolving.sandbox import check_sandbox
from gatewright.compiler.resolving.targets import resolve_target
from gatewright.spec.agent import ADAPTER_KEYS, AgentManifest
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Code
from gatewright.spec.registry import ADAPTERS, CONVENTION_KEY
from gatewright.spec.service import Service

# Each of these keys does nothing without the one that it maps to.
_DEPENDENT_KEYS = {
    "settings": "pack",
    "skills_roots": "definition",
    "max_skill_depth": "definition",
    "framework": "entrypoint",
    **dict.fromkeys(sorted(Service.model_fields.keys() - {"url"}), "url"),
    "ready": "start",
    "start_timeout_seconds": "start",
}


def resolve_agent(declared: Declared[AgentManifest], root: Path, models: ModelResolver) -> Target:
    """Return the target that an Agent manifest declares."""
    manifest = declared.manifest
    problems = declared.paths.problems
    if not problems.is_explained(declared.place / "adapter"):
        _check_adapter_keys(declared)
        _check_dependent_keys(declared)
    if manifest.service:
        from gatewright.compiler.resolving.services import check_service

        check_service(declared)
    # These come first, so that the files that they name are among the target's sources.
    entry_files = _entry_files(declared, _working_paths(declared, root))
    traces = _trace_files(declared)

    if _is_coding_agent(manifest):
        from gatewright.compiler.resolving.coding_agents import resolve_coding_agent

        target = resolve_coding_agent(declared, root, models, entry_files)
    else:
        target = resolve_target(declared, root, models, entry_files)
    check_sandbox(declared, target.settings)
    if manifest.definition:
        from gatewright.compiler.definitions.resolve import with_definition

        target = with_definition(target, declared)
    if _is_coding_agent(manifest):
        from gatewright.compiler.definitions.furnishing.layouts import LAYOUTS
        from gatewright.compiler.definitions.furnishing.resolve import with_furnishings

        target = with_furnishings(target, declared, root, LAYOUTS[manifest.adapter])
    elif manifest.command:
        from gatewright.compiler.definitions.furnishing.wrappers import with_wrapped_files

        target = with_wrapped_files(target, root, declared.paths.repository)
    if manifest.pack:
        target = replace(target, packs={**target.packs, manifest.pack: ""})
    return replace(target, traces=traces)


def _is_coding_agent(manifest: AgentManifest) -> bool:
    return ADAPTERS[manifest.adapter].traits.is_coding_agent


def _check_adapter_keys(declared: Declared[AgentManifest]) -> None:
    """Report the adapter's own key if it is empty, and any key of another adapter."""
    manifest = declared.manifest
    problems = declared.paths.problems
    # Any agent may have a `model`, for its model client.
    optional_keys = ("model", "command") if _is_coding_agent(manifest) else ("model",)
    for adapter, key in ADAPTER_KEYS.items():
        place = declared.place / key
        has_value = getattr(manifest, key) is not None
        if adapter == manifest.adapter:
            if not has_value and key in declared.written:
                problems.error(Code.MISSING_KEY, place, f"`{key}` is empty", "give it a value")
        elif has_value and key not in optional_keys:
            message = f"the `{manifest.adapter}` adapter does not use `{key}`"
            hint = f"remove it, or set `adapter: {adapter}`"
            problems.error(Code.UNUSED_KEY, place.key_location, message, hint)


def _check_dependent_keys(declared: Declared[AgentManifest]) -> None:
    for key, needed in _DEPENDENT_KEYS.items():
        if key == "skills_roots" and _is_coding_agent(declared.manifest):
            continue
        if key in declared.manifest.model_fields_set and needed not in declared.written:
            location = (declared.place / key).key_location
            message = f"`{key}` does nothing without `{needed}`"
            declared.paths.problems.error(Code.UNUSED_KEY, location, message, "remove it")


def _working_paths(declared: Declared[AgentManifest], root: Path) -> Paths:
    """Return the paths as seen from the folder that the agent runs in."""
    from_root = replace(declared.paths, folder=root)
    convention = declared.manifest.convention
    if not convention:
        return from_root
    written = f"{convention.root}/{convention.cwd}"
    folder = from_root.existing(written, declared.place / CONVENTION_KEY, folders=True) or root
    # Were the folder among its sources, every change in it would concern the agent.
    from_root.named.discard(folder.relative_to(from_root.repository).as_posix())
    return replace(from_root, folder=folder)


def _entry_files(declared: Declared[AgentManifest], paths: Paths) -> list[Path]:
    """Return the files where the agent's own code starts."""
    manifest = declared.manifest
    place = declared.place
    adapter_key = ADAPTERS[manifest.adapter].required_key
    if manifest.command and (adapter_key == "command" or _is_coding_agent(manifest)):
        return command_files(manifest.command, place / "command", paths)
    if adapter_key == "url":
        from gatewright.compiler.resolving.services import start_files

        return start_files(manifest, place, paths)
    if adapter_key != "entrypoint" or not manifest.entrypoint:
        return []
    files = entrypoint_files(manifest.entrypoint, place / "entrypoint", paths)
    if manifest.framework and manifest.framework.context_factory:
        factory_place = place / "framework" / "context_factory"
        return entrypoint_files(manifest.framework.context_factory, factory_place, paths) + files
    return files


def _trace_files(declared: Declared[AgentManifest]) -> tuple[Path, ...]:
    written = declared.manifest.traces
    files = []
    for index, pattern in enumerate(as_list(written)):
        files += declared.paths.matching(pattern, (declared.place / "traces").item(written, index))
    return tuple(dict.fromkeys(files))
