"""Describe a Node program as an agent: its command, code, tools and keys."""

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from gatewright.features.learning.findings import FoundAgent, FoundTool
from gatewright.features.learning.libraries import (
    AZURE_KEY,
    GEMINI_KEY,
    GOOGLE_KEY,
    OPENAI_KEY,
    key_of_provider,
)
from gatewright.features.learning.naming import suggests_agent
from gatewright.features.learning.node.packages import NodePackage
from gatewright.features.learning.node.programs import NodeCode, NodeProgram
from gatewright.features.learning.node.scanning import NodeScan

_PROVIDER_PACKAGE = re.compile(r"@(?:ai-sdk|langchain)/(\w+)|@?(openai|anthropic|groq)\b.*")
_KEYS_OF_PACKAGES = {
    "@ai-sdk/google": "GOOGLE_GENERATIVE_AI_API_KEY",
    "@ai-sdk/azure": "AZURE_API_KEY",
    "@ai-sdk/togetherai": "TOGETHER_AI_API_KEY",
    "@google/genai": GEMINI_KEY,
    "@langchain/google-genai": GOOGLE_KEY,
}
_DOTENV_PACKAGES = {"dotenv", "dotenv/config"}
# This runs the words after it, with all of standard input as one more.
_INPUT_AS_ARGUMENT = ["sh", "-c", 'exec "$@" "$(cat)"', "sh"]
_INSTALL_PACKAGES = "It needs its packages: install them here. The workflow does so in CI."


def describe_node_program(program: NodeProgram, root: Path, code: NodeCode) -> FoundAgent:
    """Describe the agent that the command adapter would run as this program."""
    files = code.imported_by(program.start.file)
    scans = [code.scans[file] for file in files]
    agent = FoundAgent(
        item=program.item,
        id=_agent_id(program),
        command=_command(program, root),
        source_files=files,
        globs=_globs(files, program.package, root),
        secrets=_client_keys(scans),
    )
    for scan in scans:
        agent.tools += [FoundTool(tool) for tool in scan.tools]
        agent.secrets.update(secret.name for secret in scan.secrets)
    if _gets_azure_key_by_itself(scans):
        agent.secrets.discard(OPENAI_KEY)
        agent.secrets.add(AZURE_KEY)
    env_file = _env_file(program, scans)
    if env_file:
        agent.env_files.append(env_file)
    if program.package.dependencies:
        agent.notes.append(_INSTALL_PACKAGES)
    return agent


def _agent_id(program: NodeProgram) -> str:
    stem = program.start.file.stem
    if suggests_agent(stem):
        return stem
    return program.package.name or stem


def _command(program: NodeProgram, root: Path) -> list[str]:
    start = program.start
    assert start.runner, "a program that nothing can run is left out"
    command = [*start.runner, start.file.relative_to(root).as_posix(), *start.arguments]
    return command if program.reads_input else _INPUT_AS_ARGUMENT + command


def _globs(files: Iterable[Path], package: NodePackage, root: Path) -> list[str]:
    """Name the program's code by folder, so that a module added later counts too."""

    def escaped(path: Path) -> str:
        return glob.escape(path.relative_to(root).as_posix())

    globs = set()
    for file in files:
        if package.folder in file.parent.parents:
            top_folder = package.folder / file.relative_to(package.folder).parts[0]
            globs.add(f"{escaped(top_folder)}/**/*{file.suffix}")
        else:
            globs.add(escaped(file))
    if package.file.is_file():
        globs.add(escaped(package.file))
    return sorted(globs)


def _client_keys(scans: Sequence[NodeScan]) -> set[str]:
    """Return the variables that the imported clients read, unless the code hands them a key."""
    if any(scan.passes_key for scan in scans):
        return set()
    keys = (_key_of_package(package) for package in _packages(scans))
    return {key for key in keys if key}


def _gets_azure_key_by_itself(scans: Sequence[NodeScan]) -> bool:
    return any(scan.uses_azure for scan in scans) and not any(scan.passes_key for scan in scans)


def _key_of_package(package: str) -> str | None:
    if package in _KEYS_OF_PACKAGES:
        return _KEYS_OF_PACKAGES[package]
    match = _PROVIDER_PACKAGE.fullmatch(package)
    return key_of_provider(match[1] or match[2]) if match else None


def _env_file(program: NodeProgram, scans: Sequence[NodeScan]) -> Path | None:
    if program.start.env_file:
        return program.start.env_file
    default = program.package.folder / ".env"
    if _packages(scans) & _DOTENV_PACKAGES and default.is_file():
        return default
    return None


def _packages(scans: Iterable[NodeScan]) -> set[str]:
    packages: set[str] = set()
    for scan in scans:
        packages |= scan.packages
    return packages
