"""What an agent from Agent Workbench is told about itself."""

from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.plan import CapabilityKind, Target


def about(target: Target, root: Path) -> dict[str, JsonValue]:
    """Return the agent's `spec`, `root` and `cwd`. Its surfaces are the manifest's enabled ones."""
    settings = target.settings.convention
    assert settings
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
