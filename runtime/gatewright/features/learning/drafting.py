"""Write the manifests of the agents that were chosen."""

import os
import re
from collections.abc import Iterable, Sequence
from os.path import normpath
from pathlib import Path

from gatewright.compiler.definitions.discovery import source_files
from gatewright.compiler.drafts import Drafts, Written, as_id, said
from gatewright.compiler.repository.paths import real_path
from gatewright.compiler.validating.literal_secrets import can_name_a_secret
from gatewright.features.learning.choosing import Choice
from gatewright.features.learning.findings import Found, FoundAgent, FoundTool
from gatewright.features.learning.libraries import GEMINI_KEY, GOOGLE_KEY, OPENAI_KEY
from gatewright.features.learning.surveying import read_text
from gatewright.spec.secrets import secrets_in

_FOLDER = "agents"
_DATA = (".json", ".jsonl", ".csv", ".txt", ".md", ".yaml", ".yml")
_FILE_NAME = re.compile(r"[\w.-]+")
_QUOTED_PATH = re.compile(r"""["']([\w./-]{1,200}\.\w{1,10})["']""")
_SET_VARIABLE = re.compile(r"(?m)^(?:export )?(\w+) *=")
_USES_VERTEX = re.compile(r"(?im)^[^#\n]{0,100}GOOGLE_GENAI_USE_VERTEXAI\W{1,8}(true|1)\b")
_LOG_IN_TO_VERTEX = "It calls Vertex AI, so it needs Google Cloud credentials and no key."
_HEADING = "Drafted by `gatewright learn` from reading the files. Check each line."
_NAME_THE_ENDPOINT = "If the key is not OpenAI's, give CI its URL: `env: {OPENAI_BASE_URL: ...}`."
_CHOOSE_A_MODEL = "Set `model` to the one that this agent runs on."


def draft_agents(choice: Choice) -> Drafts:
    """Draft a manifest for each agent. This settles the agents' ids and secrets."""
    plan = choice.plan
    drafts = Drafts(plan)
    taken = [*plan.targets, *(file.stem for file in (plan.root / _FOLDER).glob("*.yaml"))]
    # A file that git ignores may hold keys, and is missing in CI.
    data_files = {*source_files(plan.repository, _DATA)} if choice.agents else set()
    for agent in choice.agents:
        agent.id = as_id(agent.id, taken)
        taken.append(agent.id)
        agent.secrets = _secrets(agent, plan.root)
        manifest: Written = {"kind": "Agent", "id": agent.id}
        manifest["description"] = _description(agent.found)
        manifest |= _adapter(agent, drafts)
        if "definition" in manifest:
            agent.notes.append(_CHOOSE_A_MODEL)
        else:
            manifest |= _surfaces(agent, choice, drafts, data_files)
        heading = [_HEADING, *agent.notes]
        if OPENAI_KEY in agent.secrets:
            heading.append(_NAME_THE_ENDPOINT)
        drafts.add(f"{_FOLDER}/{agent.id}.yaml", said(manifest), heading="\n".join(heading))
        for file in agent.env_files:
            is_inside = real_path(file).is_relative_to(plan.repository)
            if is_inside and drafts.path(file) not in drafts.env_files:
                drafts.env_files.append(drafts.path(file))
    return drafts


def _adapter(agent: FoundAgent, drafts: Drafts) -> Written:
    if agent.entrypoint:
        return {"adapter": "python", "entrypoint": agent.entrypoint, "framework": agent.framework}
    if agent.command:
        return {"adapter": "command", "command": agent.command}
    definition = drafts.path(agent.found.file, _FOLDER)
    return {"adapter": "provider", "model": {"name": "gpt-4.1-mini"}, "definition": definition}


def _description(found: Found) -> str | None:
    return None if secrets_in(found.description or "") else found.description


def _secrets(agent: FoundAgent, root: Path) -> set[str]:
    """Return the secrets that a manifest may name, with Google's key as this user names it."""
    secrets = {name for name in agent.secrets if can_name_a_secret(name)}
    if GOOGLE_KEY not in secrets:
        return secrets
    code = "\n".join(map(read_text, agent.code))
    settings = "\n".join(map(read_text, agent.env_files))
    if _USES_VERTEX.search(f"{code}\n{settings}"):
        agent.notes.append(_LOG_IN_TO_VERTEX)
        return secrets - {GOOGLE_KEY}
    settings += "\n" + read_text(root / ".env.example")
    names = {*os.environ, *_SET_VARIABLE.findall(settings), *_FILE_NAME.findall(code)}
    if GEMINI_KEY in names and GOOGLE_KEY not in names:
        secrets.remove(GOOGLE_KEY)
        secrets.add(GEMINI_KEY)
    return secrets


def _surfaces(agent: FoundAgent, choice: Choice, drafts: Drafts, data_files: set[Path]) -> Written:
    """Return the keys that name what shapes the agent's behaviour."""
    root = choice.plan.root
    inventory = choice.survey.inventory
    text = "\n".join(map(read_text, agent.code))
    mentioned = {*_FILE_NAME.findall(text)}

    def own(every: Sequence[Found]) -> dict[str, Path]:
        """Return the files that the code names or, if it names none, all of them."""
        named = [each for each in every if each.file.name in mentioned]
        return {each.name: each.file for each in named or every}

    def path(file: Path) -> str:
        return drafts.path(file, _FOLDER)

    prompts = own(choice.survey.prompt_files)
    folders = (root, agent.found.file.parent)
    quoted = {*_QUOTED_PATH.findall(text)}
    data = {Path(normpath(folder / name)) for name in quoted for folder in folders} & data_files
    data -= {*prompts.values(), *(each.file for each in inventory.mcps)}
    data = {file for file in data if real_path(file).is_relative_to(choice.plan.repository)}
    return {
        "prompts": {name: path(file) for name, file in prompts.items()},
        "tools": [_tool(each, agent, choice) for each in _each_once(agent.tools)],
        "skills": [
            {"name": name, "path": path(file if file.parent == root else file.parent)}
            for name, file in own(inventory.skills).items()
        ],
        "plugins": [
            {"name": name, "path": path(file)} for name, file in own(inventory.plugins).items()
        ],
        # By name alone, since their configuration may hold keys.
        "mcps": [*own(inventory.mcps)],
        "files": sorted({*map(path, data), *(f"../{pattern}" for pattern in agent.globs)}),
        "secrets": sorted(agent.secrets),
    }


def _each_once(tools: Iterable[FoundTool]) -> list[FoundTool]:
    """Keep one tool of each name, and rather one whose function is known."""
    by_name: dict[str, FoundTool] = {}
    for tool in tools:
        known = by_name.get(tool.found.name)
        if known is None or (tool.function and not known.function):
            by_name[tool.found.name] = tool
    return [*by_name.values()]


def _tool(tool: FoundTool, agent: FoundAgent, choice: Choice) -> Written:
    written: Written = {"name": tool.found.name, "description": _description(tool.found)}
    # Only the python adapter can put a fault into a tool.
    if agent.entrypoint and tool.function:
        module = choice.program.layout.module_name(tool.found.file)
        written["entrypoint"] = module and f"{module}:{tool.function}"
    return said(written)
