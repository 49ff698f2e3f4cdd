"""Read each of a repository's files once, and sort what they hold by kind."""

import json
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
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.features.learning.findings import Found, Inventory
from gatewright.features.learning.scanning import Scan, scan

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
    python: dict[Path, Scan] = field(default_factory=dict)
    node_files: list[Path] = field(default_factory=list)
    shell_scripts: list[Path] = field(default_factory=list)
    prompt_files: list[Found] = field(default_factory=list)
    package_files: list[Path] = field(default_factory=list)
    langgraph_files: list[Path] = field(default_factory=list)
    # The root of the project that a file belongs to, where that is a folder further down.
    other_projects: dict[Path, Path] = field(default_factory=dict)


def survey(root: Path) -> Survey:
    found = Survey(root)
    environment_around = _finder(root, "pyvenv.cfg", "conda-meta")
    project_around = _finder(root, ROOT_MANIFEST)
    for file in source_files(root, _SUFFIXES):
        path = file.relative_to(root)
        is_foreign = not _VENDORED.isdisjoint(path.parts) or environment_around(file.parent)
        # A manifest cannot name a path that cannot be printed.
        if is_foreign or file.is_symlink() or not str(path).isprintable():
            continue
        if project := project_around(file.parent):
            found.other_projects[file] = project
        try:
            _read_file(file, path.as_posix(), found)
        except OSError as error:
            found.inventory.unreadables.append(Found(error.strerror or "cannot be read", file))
    return found


def read_text(file: Path) -> str:
    """Return as much of the file's text as can be made out."""
    try:
        return file.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def read_json(file: Path) -> dict[str, object]:
    """Return the file's object, or an empty one if it holds anything else."""
    try:
        return as_mapping(json.loads(file.read_bytes()))
    except (ValueError, RecursionError, OSError):
        return {}


def as_mapping(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _finder(root: Path, *markers: str) -> Callable[[Path], Path | None]:
    """Make a function that gives the nearest folder below the root with one of these entries."""

    @cache
    def nearest(folder: Path) -> Path | None:
        if folder == root:
            return None
        is_marked = any(os.path.exists(folder / name) for name in markers)
        return folder if is_marked else nearest(folder.parent)

    return nearest


def _read_file(file: Path, name: str, found: Survey) -> None:
    inventory = found.inventory
    if file.stat().st_size > _MOST_BYTES:
        if file.suffix == ".py":
            inventory.unreadables.append(Found("over 1 MB", file))
    elif is_definition(file):
        _read_markdown(file, found.inventory)
    elif name.endswith(".claude-plugin/plugin.json"):
        inventory.plugins.append(
            Found(str(read_json(file).get("name") or file.parents[1].name), file)
        )
    elif _MCP_FILES.fullmatch(file.name):
        settings = read_json(file)
        servers = as_mapping(settings.get("mcpServers") or settings.get("servers"))
        inventory.mcps += [Found(server, file) for server in servers if server]
    elif not _NOT_THE_AGENT.search(name):
        _read_source(file, name, found)


def _read_markdown(file: Path, inventory: Inventory) -> None:
    definition = read_definition(file, None, Problems())
    if definition is None or (definition.front.length and not definition.front.is_valid):
        inventory.unreadables.append(Found("see `gatewright lint`", file))
    elif definition.front.length:
        listed = inventory.skills if kind_of(file) == "skill" else inventory.definitions
        listed.append(Found(definition.name, file, description=definition.description or None))


def _read_source(file: Path, name: str, found: Survey) -> None:
    if file.suffix == ".py":
        _read_python(file, name, found)
    elif file.suffix in NODE_SUFFIXES:
        found.node_files.append(file)
    elif file.suffix == ".sh":
        found.shell_scripts.append(file)
    elif file.name == "package.json":
        found.package_files.append(file)
    elif file.name == "langgraph.json":
        found.langgraph_files.append(file)
    elif file.suffix in _PROMPT_SUFFIXES and _PROMPT_FILE.search(name) and file.stem != "README":
        prompt = Found(file.name.partition(".")[0] or "prompt", file)
        if "\ufffd" in (text := read_text(file)) or "\0" in text:
            found.inventory.unreadables.append(Found("not UTF-8", file))
        else:
            found.prompt_files.append(prompt)
            found.inventory.prompts.append(prompt)


def _read_python(file: Path, name: str, found: Survey) -> None:
    inventory = found.inventory
    tree = parse_module(file)
    if tree is None:
        inventory.unreadables.append(Found("does not parse", file))
        return
    is_among_tools = "tools" in file.stem or "tools" in name.split("/")
    scanned = found.python[file] = scan(tree, file, is_among_tools)
    inventory.prompts += scanned.prompts
    inventory.tools += [*(tool.found for tool in scanned.tools), *scanned.tool_schemas]
    inventory.secrets += scanned.secrets
