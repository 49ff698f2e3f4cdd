"""Describe an agent from Agent Workbench as that tool would."""

from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.plan import CapabilityKind, Target

_CAPABILITY_KINDS: tuple[CapabilityKind, ...] = ("tool", "skill", "plugin", "mcp")


def describe_agent(target: Target, root: Path) -> dict[str, JsonValue]:
    """Return the agent's `spec`, `root` and `cwd`. Its surfaces are the manifest's enabled ones."""
    settings = target.settings.convention
    assert settings
    agent_root = (root / settings.root).resolve()
    working_folder = (agent_root / settings.cwd).resolve()

    spec: dict[str, JsonValue] = {**settings.spec, "id": target.id}
    for kind in _CAPABILITY_KINDS:
        key = f"{kind}s"
        spec[key] = _enabled_entries(target, kind, spec.get(key))
    spec["prompts"] = _prompts(target, agent_root)
    return {"spec": spec, "root": str(agent_root), "cwd": str(working_folder)}


def _enabled_entries(target: Target, kind: CapabilityKind, written: JsonValue) -> list[JsonValue]:
    """Return an entry for each enabled capability, with any other keys that the `spec` gives it."""
    written_by_name = {}
    if isinstance(written, list):
        for entry in written:
            if isinstance(entry, dict):
                written_by_name[str(entry.get("name"))] = entry
    return [
        {**written_by_name.get(capability.name, {}), "name": capability.name, "enabled": True}
        for capability in target.enabled(kind)
    ]


def _prompts(target: Target, agent_root: Path) -> dict[str, JsonValue]:
    """Return each prompt's path if it is a file within the agent's root, and else its text."""
    prompts: dict[str, JsonValue] = {}
    for name, prompt in target.prompts.items():
        if prompt.file and prompt.file.is_relative_to(agent_root):
            prompts[name] = prompt.file.relative_to(agent_root).as_posix()
        else:
            prompts[name] = prompt.text
    return prompts
