"""Read each of a repository's files once, and sort what they hold by kind."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gatewright.compiler.definitions.definition import kind_of, read_definition
from gatewright.compiler.definitions.discovery import is_definition, source_files
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.modules import parse_module
from gatewright.compiler.repository.paths import ENVIRONMENT_SIGNS, ROOT_MANIFEST
from gatewright.features.learning.files import as_mapping, read_json, read_text
from gatewright.features.learning.findings import FoundItem, Inventory
from gatewright.features.learning.python_code.scanning import ModuleScan, scan_module

NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx", ".jsx")
_PROMPT_SUFFIXES = (".md", ".txt", ".prompt", ".j2", ".jinja")
_SUFFIXES = (".py", ".sh", ".json", *NODE_SUFFIXES, *_PROMPT_SUFFIXES)
_MOST_BYTES = 2**20
_VENDORED = {"vendor", "vendored", "_vendor", "third_party", "bower_components", "dist-packages"}
_NOT_THE_AGENT = re.compile(
    r"(^|/)(tests?|__tests__|docs|benchmarks|\.[\w-]+)/|^(build|dist)/"
    r"|(^|/)(test_|conftest|setup\.|noxfile|gatewright_nox)|[._](test|spec|min)\.\w+$"
)
_PROMPT_FILE = re.compile(r"(?i)prompt|(^|/)(system|instructions)\.")
_MCP_FILES = re.compile(r"\.?mcp(_config|-config|_servers)?\.json|claude_desktop_config\.json")


@dataclass
class Survey:
    """What the files under one folder hold."""

    root: Path
    inventory: Inventory = field(default_factory=Inventory)
    python_scans: dict[Path, ModuleScan] = field(default_factory=dict)
    node_files: list[Path] = field(default_factory=list)
    shell_scripts: list[Path] = field(default_factory=list)
    prompt_files: list[FoundItem] = field(default_factory=list)
    package_files: list[Path] = field(default_factory=list)
    langgraph_files: list[Path] = field(default_factory=list)
    # The root of the project that a file belongs to, where that is a folder further down.
    other_projects: dict[Path, Path] = field(default_factory=dict)


def survey_folder(root: Path) -> Survey:
    """Return what the files under the folder hold, leaving out other people's code."""
    survey = Survey(root)
    environment_around = _marked_folder_finder(root, *ENVIRONMENT_SIGNS)
    project_around = _marked_folder_finder(root, ROOT_MANIFEST)
    for file in source_files(root, _SUFFIXES):
        path = file.relative_to(root)
        is_foreign = not _VENDORED.isdisjoint(path.parts) or environment_around(file.parent)
        # A manifest cannot name a path that cannot be printed.
        if is_foreign or file.is_symlink() or not str(path).isprintable():
            continue
        project = project_around(file.parent)
        if project:
            survey.other_projects[file] = project
        try:
            _add_file(survey, file, path.as_posix())
        except OSError as error:
            _add_unreadable(survey, file, error.strerror or "cannot be read")
    return survey


def _marked_folder_finder(root: Path, *markers: str) -> Callable[[Path], Path | None]:
    """Make a function that gives the nearest folder below the root with one of these entries."""

    @cache
    def nearest(folder: Path) -> Path | None:
        if folder == root:
            return None
        is_marked = any(os.path.exists(folder / name) for name in markers)
        return folder if is_marked else nearest(folder.parent)

    return nearest


def _add_file(survey: Survey, file: Path, relative_path: str) -> None:
    if file.stat().st_size > _MOST_BYTES:
        if file.suffix == ".py":
            _add_unreadable(survey, file, "over 1 MB")
    elif is_definition(file):
        _add_definition(survey, file)
    elif relative_path.endswith(".claude-plugin/plugin.json"):
        _add_plugin(survey, file)
    elif _MCP_FILES.fullmatch(file.name):
        _add_mcp_servers(survey, file)
    elif not _NOT_THE_AGENT.search(relative_path):
        _add_source(survey, file, relative_path)


def _add_unreadable(survey: Survey, file: Path, reason: str) -> None:
    survey.inventory.unreadables.append(FoundItem(reason, file))


def _add_definition(survey: Survey, file: Path) -> None:
    """Add a skill or an agent that is written in Markdown, if it has front matter."""
    definition = read_definition(file, None, Problems())
    if definition is not None and not definition.front_matter.length:
        return
    if definition is None or not definition.front_matter.is_valid:
        _add_unreadable(survey, file, "see `gatewright lint`")
        return
    item = FoundItem(definition.name, file, description=definition.description or None)
    if kind_of(file) == "skill":
        survey.inventory.skills.append(item)
    else:
        survey.inventory.definitions.append(item)


def _add_plugin(survey: Survey, file: Path) -> None:
    plugin_folder = file.parent.parent
    name = read_json(file).get("name") or plugin_folder.name
    survey.inventory.plugins.append(FoundItem(str(name), file))


def _add_mcp_servers(survey: Survey, file: Path) -> None:
    settings = read_json(file)
    servers = as_mapping(settings.get("mcpServers") or settings.get("servers"))
    survey.inventory.mcps += [FoundItem(name, file) for name in servers if name]


def _add_source(survey: Survey, file: Path, relative_path: str) -> None:
    if file.suffix == ".py":
        _add_python_module(survey, file, relative_path)
    elif file.suffix in NODE_SUFFIXES:
        survey.node_files.append(file)
    elif file.suffix == ".sh":
        survey.shell_scripts.append(file)
    elif file.name == "package.json":
        survey.package_files.append(file)
    elif file.name == "langgraph.json":
        survey.langgraph_files.append(file)
    elif _is_prompt_file(file, relative_path):
        _add_prompt_file(survey, file)


def _add_python_module(survey: Survey, file: Path, relative_path: str) -> None:
    tree = parse_module(file)
    if tree is None:
        _add_unreadable(survey, file, "does not parse")
        return
    is_among_tools = "tools" in file.stem or "tools" in relative_path.split("/")
    scan = scan_module(tree, file, is_among_tools)
    survey.python_scans[file] = scan
    inventory = survey.inventory
    inventory.prompts += scan.prompts
    inventory.tools += [tool.item for tool in scan.tools]
    inventory.tools += scan.tool_schemas
    inventory.secrets += scan.secrets


def _is_prompt_file(file: Path, relative_path: str) -> bool:
    if file.suffix not in _PROMPT_SUFFIXES or file.stem == "README":
        return False
    return bool(_PROMPT_FILE.search(relative_path))


def _add_prompt_file(survey: Survey, file: Path) -> None:
    text = read_text(file)
    if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text:
        _add_unreadable(survey, file, "not UTF-8")
        return
    prompt = FoundItem(file.name.partition(".")[0] or "prompt", file)
    survey.prompt_files.append(prompt)
    survey.inventory.prompts.append(prompt)
