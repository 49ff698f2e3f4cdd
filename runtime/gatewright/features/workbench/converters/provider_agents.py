"""Convert an agent that has no code of its own, but is a model with prompts and tools."""

from collections.abc import Mapping

from gatewright.compiler.drafts import DraftMapping, without_empty_values
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import (
    child,
    child_items,
    mapping_of,
    text_of,
    texts_of,
)
from gatewright.features.workbench.converters.project import WorkbenchProject
from gatewright.features.workbench.converters.surfaces import convert_capability, convert_prompt
from gatewright.spec.providers import PRESETS

_ENTRYPOINT_KEYS = (
    "provider",
    "base_url",
    "api_key_var",
    "api_key_env",
    "timeout_seconds",
    "extra_body",
    "system_prompt_key",
    "include_instructions",
    "user_prompt_template",
)
_MODEL_KEYS = ("name", "provider", "temperature", "max_tokens")
_TOOL_KEYS = ("name", "enabled", "description", "parameters")


def provider_keys(
    project: WorkbenchProject, agent: Document, entrypoint: Document
) -> DraftMapping | None:
    """Return the Agent's model, prompts, tools and timeout, or None if it names no model."""
    conversion = project.conversion
    options = mapping_of(entrypoint.value)
    conversion.warn_of_other_keys(entrypoint, _ENTRYPOINT_KEYS)
    conversion.warn_of_other_keys(child(agent, "model"), _MODEL_KEYS)
    model = _convert_model(child(agent, "model").value, options)
    if model is None:
        return None

    prompts = _convert_prompts(project, agent, options)
    _warn_of_unused_details(conversion, agent)
    return {
        "model": model,
        "prompts": prompts,
        "tools": [_convert_tool(conversion, tool) for tool in child_items(agent, "tools")],
        "timeout_seconds": options.get("timeout_seconds"),
    }


def _convert_model(model: object, options: Mapping[str, object]) -> DraftMapping | None:
    """Convert a model that is written as a mapping, as `name` or as `vendor:name`."""
    settings = mapping_of(model)
    vendor = ""
    name = text_of(settings.get("name") if settings else model)
    if not settings and ":" in name:
        vendor, name = name.split(":", 1)
    if not name:
        return None

    vendor = text_of(options.get("provider") or settings.get("provider")) or vendor
    return without_empty_values(
        {
            "name": name.removeprefix(f"{vendor}/"),
            "provider": vendor if vendor in PRESETS else None,
            "base_url": options.get("base_url"),
            "api_key_env": options.get("api_key_var") or options.get("api_key_env"),
            "temperature": settings.get("temperature"),
            "max_tokens": settings.get("max_tokens"),
            "parameters": options.get("extra_body"),
        }
    )


def _convert_prompts(
    project: WorkbenchProject, agent: Document, options: Mapping[str, object]
) -> DraftMapping:
    """Return the system prompt and the user's template, which are all that a model is sent."""
    conversion = project.conversion
    written_prompts = mapping_of(child(agent, "prompts").value)
    system_key = text_of(options.get("system_prompt_key")) or "system"
    for key in written_prompts:
        if key != system_key:
            message = f"the prompt `{key}` is not sent"
            conversion.warn(agent.place / "prompts" / key, message, "join it to `system`")

    prompts: DraftMapping = {}
    instructions = "\n".join(texts_of(child(agent, "instructions").value))
    if written_prompts.get(system_key):
        prompts["system"] = convert_prompt(project, written_prompts[system_key])
        if instructions and options.get("include_instructions") is not False:
            message = "`instructions` are not sent"
            conversion.warn(agent.place / "instructions", message, "join them to `system`")
    elif instructions:
        prompts["system"] = {"text": instructions}

    user_template = text_of(options.get("user_prompt_template"))
    if user_template:
        prompts["user"] = {"text": user_template}
    return prompts


def _warn_of_unused_details(conversion: Conversion, agent: Document) -> None:
    """Warn of what only an agent's own code would be handed."""
    for key in ("skills", "plugins", "mcps"):
        for capability in child_items(agent, key):
            conversion.warn_of_other_keys(capability, ("name", "enabled"))
    if child(agent, "metadata").value:
        conversion.warn(agent.place / "metadata", "`metadata` is not carried over")


def _convert_tool(conversion: Conversion, tool: Document) -> str | DraftMapping:
    """Return the tool with the description and the parameters that the model is told."""
    conversion.warn_of_other_keys(tool, _TOOL_KEYS)
    capability = convert_capability(tool)
    details = without_empty_values(
        {key: child(tool, key).value for key in ("description", "parameters")}
    )
    if not details:
        return capability
    if isinstance(capability, str):
        return {"name": capability, **details}
    return capability | details
