"""Convert the prompts, tools, skills, plugins and MCP servers that an agent lists."""

from gatewright.compiler.drafts import DraftMapping
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.documents import child, mapping_of, text_of
from gatewright.features.workbench.converters.project import WorkbenchProject

CAPABILITY_KEYS = ("tools", "skills", "plugins", "mcps")


def convert_prompt(project: WorkbenchProject, prompt: object) -> str | DraftMapping:
    """Return the path of the file that a prompt names, or else the prompt as inline text."""
    file = project.find_file(prompt)
    if file:
        return project.conversion.drafts.path(file, "agents")
    return {"text": text_of(prompt)}


def convert_capability(capability: Document) -> str | DraftMapping:
    """Return the name of a tool or its like, in a mapping if it is switched off."""
    name = text_of(child(capability, "name").value or capability.value)
    if mapping_of(capability.value).get("enabled", True):
        return name
    return {"name": name, "enabled": False}
