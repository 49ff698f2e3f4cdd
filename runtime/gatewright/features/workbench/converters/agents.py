"""Turn the agents of Agent Workbench into Agents. Their code stays as it is."""

from pathlib import Path

from gatewright.compiler.drafts import DraftMapping, without_empty_values
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import (
    child,
    child_items,
    child_text,
    list_items,
    mapping_of,
    text_of,
    texts_of,
)
from gatewright.features.workbench.converters.project import WorkbenchProject, needs_another_id
from gatewright.features.workbench.converters.provider_agents import provider_keys
from gatewright.features.workbench.converters.surfaces import (
    CAPABILITY_KEYS,
    convert_capability,
    convert_prompt,
)
from gatewright.spec.secrets import may_name_a_secret, names_a_secret, secrets_in

_WATCHED_PATH_KEYS = ("owned_paths", "owned_globs", "surface_paths")
# An agent's own code is handed these keys as its `spec`.
_SPEC_KEYS = (
    "instructions",
    "model",
    "metadata",
    "required_env",
    *CAPABILITY_KEYS,
    *_WATCHED_PATH_KEYS,
)
_AGENT_KEYS = ("id", "adapter", "prompts", "entrypoints", "runtime", *_SPEC_KEYS)
_ENTRYPOINT_KEYS = ("callable", "argv", "shell", "cwd", "timeout_seconds")
_DEFAULT_TIMEOUT_SECONDS = 300


def add_agents(project: WorkbenchProject) -> dict[str, DraftMapping]:
    """Draft an Agent for each agent, and return the manifests by their ids in Agent Workbench."""
    conversion = project.conversion
    agents = list(project.documents("agents/*.y*ml"))
    agents.sort(key=lambda agent: needs_another_id(child_text(agent, "id")))

    manifests: dict[str, DraftMapping] = {}
    for agent in agents:
        conversion.warn_of_other_keys(agent, _AGENT_KEYS)
        conversion.warn_of_other_keys(child(agent, "runtime"), ["env"])
        name = child_text(agent, "id")
        adapter = child_text(agent, "adapter") or "command"
        entrypoint = child(child(agent, "entrypoints"), adapter)
        adapter_keys = _adapter_keys(project, agent, adapter, entrypoint)

        if adapter_keys is None or not child(agent, "id").value:
            message = "this agent is left out: it has no id, or no entry point"
            conversion.warn(entrypoint.place, message)
        elif name in manifests:
            conversion.warn(agent.place / "id", "this agent is left out: another has its id")
        else:
            manifests[name] = _common_keys(project, agent, adapter) | adapter_keys
            conversion.add_manifests("agents", agent.place, manifests[name])
    return manifests


def _common_keys(project: WorkbenchProject, agent: Document, adapter: str) -> DraftMapping:
    """Return the keys that an Agent has whatever its adapter."""
    conversion = project.conversion
    agent_id = conversion.allocate_id("target", child_text(agent, "id"), agent.place / "id")
    environment_keys = _environment_keys(conversion, agent)
    prompts = mapping_of(child(agent, "prompts").value)

    manifest: DraftMapping = {"kind": "Agent", "id": agent_id, "adapter": adapter}
    manifest["prompts"] = {name: convert_prompt(project, text) for name, text in prompts.items()}
    for key in CAPABILITY_KEYS:
        manifest[key] = [convert_capability(item) for item in child_items(agent, key)]
    manifest["files"] = _watched_files(project, agent)
    return manifest | environment_keys


def _adapter_keys(
    project: WorkbenchProject, agent: Document, adapter: str, entrypoint: Document
) -> DraftMapping | None:
    """Return the keys that say how to call the agent, or None if it cannot be called.

    `adapter` is the name that Agent Workbench gives to that way of calling.
    """
    if adapter == "provider":
        return provider_keys(project, agent, entrypoint)

    project.conversion.warn_of_other_keys(entrypoint, _ENTRYPOINT_KEYS)
    program = _program_of(entrypoint)
    if not program:
        return None
    if adapter == "python":
        keys: DraftMapping = {"entrypoint": program}
    elif adapter == "command":
        keys = {"command": program if isinstance(program, list) else ["sh", "-c", program]}
    else:
        return None

    options = mapping_of(entrypoint.value)
    keys["timeout_seconds"] = options.get("timeout_seconds", _DEFAULT_TIMEOUT_SECONDS)
    keys["workbench"] = _convention_settings(project, agent, options.get("cwd"))
    return keys


def _program_of(entrypoint: Document) -> object:
    """Return the function, arguments or shell line, which may stand for the whole entry point."""
    options = mapping_of(entrypoint.value)
    if not options:
        return entrypoint.value
    return options.get("callable") or options.get("argv") or options.get("shell")


def _convention_settings(project: WorkbenchProject, agent: Document, cwd: object) -> DraftMapping:
    """Return the Agent's `workbench` key, which has it called as Agent Workbench calls it."""
    conversion = project.conversion
    folders = without_empty_values({"root": conversion.drafts.path(project.root), "cwd": cwd})
    settings = {key: folder for key, folder in folders.items() if folder != "."}
    spec = {key: _without_secrets(conversion, child(agent, key), key) for key in _SPEC_KEYS}
    return settings | {"spec": without_empty_values(spec)}


def _environment_keys(conversion: Conversion, agent: Document) -> DraftMapping:
    """Sort the agent's variables into plain values, secrets and other required names.

    Only those under `secrets` are hidden in output, and handed to the workflow.
    """
    written_env = child(child(agent, "runtime"), "env")
    env = mapping_of(_without_secrets(conversion, written_env))
    required = texts_of(child(agent, "required_env").value)

    secrets = mapping_of(written_env.value).keys() - env.keys()
    secrets.update(filter(may_name_a_secret, required))
    return {
        "env": env,
        "secrets": sorted(secrets),
        "required_env": [name for name in required if name not in secrets],
    }


def _without_secrets(conversion: Conversion, document: Document, key: str = "") -> object:
    """Return the value that stands under `key` with no secret in it, or None if it is one."""
    value = document.value
    if isinstance(value, dict):
        kept = {name: _without_secrets(conversion, child(document, name), name) for name in value}
        return {name: item for name, item in kept.items() if item is not None}
    if isinstance(value, list):
        return [_without_secrets(conversion, item, key) for item in list_items(document)]
    return None if _report_secrets(conversion, document, key) else value


def _report_secrets(conversion: Conversion, scalar: Document, key: str) -> bool:
    """Warn of the secrets in a single value, and return whether it has to be left out."""
    text = text_of(scalar.value)
    secrets = secrets_in(text)
    if not secrets and names_a_secret(key):
        secrets = [text]
    for secret in filter(None, secrets):
        conversion.problems.hide(secret)
        hint = "keep it in a variable that `secrets` names"
        conversion.warn(scalar.place, f"the secret in `{key}` is not copied", hint)
    return bool(secrets)


def _watched_files(project: WorkbenchProject, agent: Document) -> list[str]:
    files = []
    for key in _WATCHED_PATH_KEYS:
        value, place = child(agent, key)
        for pattern in _path_patterns(value):
            if _matches_files(project.root, pattern):
                files.append(project.conversion.drafts.path(project.root / pattern, "agents"))
            else:
                message = f"`{pattern}` names no files to watch"
                project.conversion.warn(place, message, "add it to `files` later")
    return files


def _path_patterns(value: object) -> list[str]:
    """Return the patterns of a list, or of a mapping that has a list for each surface."""
    if not isinstance(value, dict):
        return texts_of(value)
    patterns = []
    for group in value.values():
        patterns += texts_of(group)
    return patterns


def _matches_files(root: Path, pattern: str) -> bool:
    # The whole project is no match, since it would hold the baselines too.
    if not Path(pattern).parts:
        return False
    try:
        return any(root.glob(pattern))
    except (ValueError, NotImplementedError, OSError):
        return False
