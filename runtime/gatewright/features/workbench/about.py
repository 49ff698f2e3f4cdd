"""What an agent from Agent Workbench is told about itself."""

from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.plan import CapabilityKind, Target


def about(target: Target, root: Path) -> dict[str, JsonValue] | None:
    """None for any other agent. Its surfaces are the enabled ones of the manifest."""
    if (settings := target.settings.convention) is None:
        return None
    home = (root / settings.root).resolve()
    kinds: tuple[CapabilityKind, ...] = "tool", "skill", "plugin", "mcp"
    spec: dict[str, JsonValue] = {**settings.spec, "id": target.id}
    for kind in kinds:
        written = spec.get(f"{kind}s")
        rest = (
            {str(e.get("name")): e for e in written if isinstance(e, dict)}
            if isinstance(written, list)
            else {}
        )
        own = target.enabled(kind)
        spec[f"{kind}s"] = [{**rest.get(e.name, {}), "name": e.name, "enabled": True} for e in own]
    spec["prompts"] = {
        name: each.file.relative_to(home).as_posix()
        if each.file and each.file.is_relative_to(home)
        else each.text
        for name, each in target.prompts.items()
    }
    return {"spec": spec, "root": str(home), "cwd": str((home / settings.cwd).resolve())}
