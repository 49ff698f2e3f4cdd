"""Draft the manifests of the agents that were chosen."""

import os
import re
from collections.abc import Iterable, Sequence
from os.path import normpath
from pathlib import Path

from gatewright.compiler.definitions.discovery import source_files
from gatewright.compiler.drafts import DraftMapping, Drafts, as_id, without_empty_values
from gatewright.compiler.repository.interpreter import is_environment
from gatewright.compiler.repository.paths import real_path
from gatewright.compiler.validating.literal_secrets import can_name_a_secret
from gatewright.features.learning.choosing import AgentChoice
from gatewright.features.learning.coding_agents import draft_coding_agents
from gatewright.features.learning.files import read_all
from gatewright.features.learning.findings import FoundAgent, FoundItem, FoundTool
from gatewright.features.learning.libraries import GEMINI_KEY, GOOGLE_KEY, OPENAI_KEY
from gatewright.spec.secrets import secrets_in

# The manifests are written here, and their paths start from here.
_FOLDER = "agents"
_DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".txt", ".md", ".yaml", ".yml")
_PLACEHOLDER_MODEL = "gpt-4.1-mini"
# This matches a file's name as well as a variable's.
_NAME = re.compile(r"[\w.-]+")
_QUOTED_PATH = re.compile(r"""["']([\w./-]{1,200}\.\w{1,10})["']""")
_SET_VARIABLE = re.compile(r"(?m)^(?:export )?(\w+) *=")
_USES_VERTEX = re.compile(r"(?im)^[^#\n]{0,100}GOOGLE_GENAI_USE_VERTEXAI\W{1,8}(true|1)\b")
_LOG_IN_TO_VERTEX = "It calls Vertex AI, so it needs Google Cloud credentials and no key."
_HEADING = "Drafted by `gatewright learn` from reading the files. Check each line."
_NAME_THE_ENDPOINT = "If the key is not OpenAI's, give CI its URL: `env: {OPENAI_BASE_URL: ...}`."
_CHOOSE_A_MODEL = "Set `model` to the one that this agent runs on."


def draft_agents(choice: AgentChoice) -> Drafts:
    """Draft a manifest for each agent. This settles the agents' ids, secrets and notes."""
    plan = choice.plan
    drafter = _ManifestDrafter(choice)
    taken_ids = list(plan.targets)
    taken_ids += choice.coding.agents.values()
    taken_ids += [file.stem for file in (plan.root / _FOLDER).glob("*.yaml")]
    for agent in choice.agents:
        agent.id = as_id(agent.id, taken_ids)
        taken_ids.append(agent.id)
        agent.secrets = {name for name in agent.secrets if can_name_a_secret(name)}
        if GOOGLE_KEY in agent.secrets:
            _settle_google_key(agent, plan.root)
        drafter.add(agent)
    draft_coding_agents(choice.coding, drafter.drafts)
    return drafter.drafts


class _ManifestDrafter:
    """Turns agents into manifests, and collects those in `drafts`."""

    def __init__(self, choice: AgentChoice) -> None:
        self.drafts = Drafts(choice.plan)
        self._plan = choice.plan
        self._survey = choice.survey
        self._layout = choice.program.layout
        # These leave out what git ignores, which may hold keys and is missing in CI.
        self._data_files = set(source_files(choice.plan.repository, _DATA_SUFFIXES))

    def add(self, agent: FoundAgent) -> None:
        """Add the agent's manifest, and the files of variables that the Project must name."""
        manifest: DraftMapping = {
            "kind": "Agent",
            "id": agent.id,
            "description": _description(agent.item),
        }
        manifest |= self._adapter_keys(agent)
        if agent.entrypoint or agent.command or agent.service:
            manifest["python"] = self._own_python(agent)
            manifest |= self._surface_keys(agent)
        else:
            agent.notes.append(_CHOOSE_A_MODEL)

        heading = [_HEADING, *agent.notes]
        if OPENAI_KEY in agent.secrets:
            heading.append(_NAME_THE_ENDPOINT)
        self.drafts.add(
            f"{_FOLDER}/{agent.id}.yaml", without_empty_values(manifest), heading="\n".join(heading)
        )

        for file in filter(self._is_in_repository, agent.env_files):
            path = self.drafts.path(file)
            if path not in self.drafts.env_files:
                self.drafts.env_files.append(path)

    def _adapter_keys(self, agent: FoundAgent) -> DraftMapping:
        if agent.entrypoint:
            return {
                "adapter": "python",
                "entrypoint": agent.entrypoint,
                "framework": agent.framework,
            }
        if agent.command:
            return {"adapter": "command", "command": agent.command}
        if agent.service:
            return {"adapter": "http", **agent.service}
        return {
            "adapter": "provider",
            "model": {"name": _PLACEHOLDER_MODEL},
            "definition": self._path(agent.item.file),
        }

    def _own_python(self, agent: FoundAgent) -> str | None:
        """Return the interpreter of a Python agent whose folder has an environment of its own."""
        if agent.item.file.suffix != ".py":
            return None
        for folder in agent.item.file.parents:
            if self._plan.root not in folder.parents:
                break
            if is_environment(folder / ".venv") or (folder / "uv.lock").is_file():
                return f"{self._path(folder)}/.venv/bin/python"
        return None

    def _surface_keys(self, agent: FoundAgent) -> DraftMapping:
        """Return the keys that name what shapes the agent's behaviour."""
        inventory = self._survey.inventory
        code = read_all(agent.source_files)
        names_in_code = set(_NAME.findall(code))
        prompts = _mentioned_or_all(self._survey.prompt_files, names_in_code)
        skills = _mentioned_or_all(inventory.skills, names_in_code)
        plugins = _mentioned_or_all(inventory.plugins, names_in_code)
        mcps = _mentioned_or_all(inventory.mcps, names_in_code)

        data_files = self._data_files_quoted_in(code, agent)
        data_files.difference_update(prompts.values())
        data_files.difference_update(server.file for server in inventory.mcps)
        files = {self._path(file) for file in data_files}
        files.update(f"../{pattern}" for pattern in agent.globs)
        return {
            "prompts": {name: self._path(file) for name, file in prompts.items()},
            "tools": [self._tool(tool, agent) for tool in _one_of_each_name(agent.tools)],
            "skills": [self._skill(name, file) for name, file in skills.items()],
            "plugins": [{"name": name, "path": self._path(file)} for name, file in plugins.items()],
            # Servers go by name alone, since their configuration may hold keys.
            "mcps": list(mcps),
            "files": sorted(files),
            "secrets": sorted(agent.secrets),
        }

    def _data_files_quoted_in(self, code: str, agent: FoundAgent) -> set[Path]:
        """Return the data files whose paths the code has, from the root or the agent's folder."""
        quoted_paths = set(_QUOTED_PATH.findall(code))
        files: set[Path] = set()
        for folder in (self._plan.root, agent.item.file.parent):
            files.update(Path(normpath(folder / path)) for path in quoted_paths)
        return {file for file in files & self._data_files if self._is_in_repository(file)}

    def _tool(self, tool: FoundTool, agent: FoundAgent) -> DraftMapping:
        written: DraftMapping = {"name": tool.item.name, "description": _description(tool.item)}
        # Only the python adapter can put a fault into a tool.
        if agent.entrypoint and tool.function:
            module = self._layout.module_name(tool.item.file)
            if module:
                written["entrypoint"] = f"{module}:{tool.function}"
        return without_empty_values(written)

    def _skill(self, name: str, file: Path) -> DraftMapping:
        """Name a skill by its folder, unless that is the whole project."""
        is_at_root = file.parent == self._plan.root
        return {"name": name, "path": self._path(file if is_at_root else file.parent)}

    def _path(self, file: Path) -> str:
        return self.drafts.path(file, _FOLDER)

    def _is_in_repository(self, file: Path) -> bool:
        return real_path(file).is_relative_to(self._plan.repository)


def _settle_google_key(agent: FoundAgent, root: Path) -> None:
    """Name Google's key as this user names it, or drop it if the agent calls Vertex AI."""
    code = read_all(agent.source_files)
    if _USES_VERTEX.search(f"{code}\n{read_all(agent.env_files)}"):
        agent.notes.append(_LOG_IN_TO_VERTEX)
        agent.secrets.remove(GOOGLE_KEY)
        return
    settings = read_all([*agent.env_files, root / ".env.example"])
    names = {*os.environ, *_SET_VARIABLE.findall(settings), *_NAME.findall(code)}
    if GEMINI_KEY in names and GOOGLE_KEY not in names:
        agent.secrets.remove(GOOGLE_KEY)
        agent.secrets.add(GEMINI_KEY)


def _description(item: FoundItem) -> str | None:
    """Return the item's description, unless it has a secret in it."""
    return None if secrets_in(item.description or "") else item.description


def _mentioned_or_all(items: Sequence[FoundItem], names_in_code: set[str]) -> dict[str, Path]:
    """Return, by name, the items whose files the code mentions, or all if it mentions none."""
    mentioned = [item for item in items if item.file.name in names_in_code]
    return {item.name: item.file for item in mentioned or items}


def _one_of_each_name(tools: Iterable[FoundTool]) -> list[FoundTool]:
    """Keep one tool of each name, and rather one whose function is known."""
    by_name: dict[str, FoundTool] = {}
    for tool in tools:
        earlier = by_name.get(tool.item.name)
        if earlier is None or (tool.function and not earlier.function):
            by_name[tool.item.name] = tool
    return list(by_name.values())
