"""What a repository's files say about its agents. Nothing in them is run."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.definitions.definition import kind_of, read_definition
from gatewright.compiler.definitions.discovery import is_definition, source_files
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.modules import parse_module
from gatewright.spec.secrets import names_a_secret

_MOST_BYTES = 2**20
_SCRIPTS = {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "sh"}
_NOT_THE_AGENT = re.compile(
    r"(^|/)(tests?|docs|benchmarks|\.[\w-]+)/|(^|/)(test_|conftest|setup\.|noxfile|gatewright_nox)"
)
_ANSWERING = re.compile(
    r"_?(answer|respond|reply|chat|ask|agent|assistant|handle|invoke|run|query|call)(_|$)|\w+_(agent|answer|reply)$"
)
_ASKED = re.compile(r"(?i)input|question|query|message|prompt|text|request|task|msg|^q$")
_AGENT_FILE = re.compile(r"agent|bot|assistant|chat|app|main|support")
_READS_INPUT = re.compile(r"stdin|\binput\(\)|readFileSync\(0|\$\(cat\)")
_GETS_VARIABLE = re.compile(r"(os\.)?(getenv|environ\.get)")
_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
_MCP_FILES = re.compile(r"\.?mcp(_config|-config|_servers)?\.json|claude_desktop_config\.json")


class Found(NamedTuple):
    name: str
    file: Path
    line: int = 1
    # `module:function`, or the program that runs the file.
    how: str | None = None
    description: str | None = None
    # Of an entry point: how likely it is to be the agent.
    likelihood: int = 0


@dataclass
class Survey:
    functions: list[Found] = field(default_factory=list)
    commands: list[Found] = field(default_factory=list)
    definitions: list[Found] = field(default_factory=list)
    prompts: list[Found] = field(default_factory=list)
    tools: list[Found] = field(default_factory=list)
    skills: list[Found] = field(default_factory=list)
    plugins: list[Found] = field(default_factory=list)
    mcps: list[Found] = field(default_factory=list)
    secrets: list[Found] = field(default_factory=list)
    unreadables: list[Found] = field(default_factory=list)


def survey(root: Path) -> Survey:
    found = Survey()
    for file in source_files(root, (*_SCRIPTS, ".md", ".txt", ".prompt", ".j2", ".jinja", ".json")):
        if file.is_symlink() or file.stat().st_size > _MOST_BYTES:
            continue
        name = file.relative_to(root).as_posix()
        if is_definition(file) and (each := read_definition(file, None, Problems())):
            if each.front.length and not each.front.is_valid:
                found.unreadables.append(Found("see `gatewright lint`", file))
            elif each.front.length:
                own = found.skills if kind_of(file) == "skill" else found.definitions
                own.append(Found(each.name, file, description=each.description or None))
        elif name.endswith(".claude-plugin/plugin.json"):
            found.plugins.append(Found(str(_json(file).get("name") or file.parents[1].name), file))
        elif _MCP_FILES.fullmatch(file.name):
            servers = _json(file).get("mcpServers") or _json(file).get("servers")
            found.mcps += [Found(key, file) for key in servers] if isinstance(servers, dict) else []
        elif _NOT_THE_AGENT.search(name):
            continue
        elif file.suffix in _SCRIPTS:
            _read_script(file, root, found)
        elif file.suffix != ".json" and re.search(r"(?i)prompt|(^|/)(system|instructions)\.", name):
            found.prompts += [Found(file.name.partition(".")[0], file)] * (file.stem != "README")
    return found


def _json(file: Path) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(file.read_text("utf-8-sig")), dict):
            return value
    return {}


def _read_script(file: Path, root: Path, found: Survey) -> None:
    text, bonus = file.read_text("utf-8-sig", "replace"), bool(_AGENT_FILE.search(file.stem))
    if _READS_INPUT.search(text):
        found.commands.append(
            Found(file.stem, file, how=_SCRIPTS[file.suffix], likelihood=1 + bonus)
        )
    if file.suffix != ".py" or (tree := parse_module(file)) is None:
        return
    parts = file.relative_to(root).with_suffix("").parts
    parts = parts[parts[0] == "src" and len(parts) > 1 :]
    module = ".".join(parts).removesuffix(".__init__")
    is_importable = all(part.isidentifier() for part in parts)
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and is_importable:
            about = (ast.get_docstring(node) or "").partition("\n")[0] or None
            each = Found(node.name, file, node.lineno, f"{module}:{node.name}", about)
            marks = " ".join(map(ast.unparse, node.decorator_list))
            is_among_tools = "tools" in file.stem or "tools" in parts
            if re.search(r"tool\b", marks) or (is_among_tools and node.name[0] != "_"):
                found.tools.append(each)
            elif likelihood := _likelihood(node):
                found.functions.append(each._replace(likelihood=likelihood + bonus))
        elif isinstance(node, ast.Assign) and re.search(
            "PROMPT|INSTRUCTIONS", name := ast.unparse(node.targets[0])
        ):
            found.prompts.append(Found(name, file, node.lineno, how="in code"))
    found.tools += _tool_schemas(tree, file)
    found.secrets += _secrets(tree, file)


def _likelihood(node: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    """0 unless it can be called as `answer(input)` or `answer(input, context)`."""
    names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
    needed = names[: len(names) - len(node.args.defaults)]
    is_callable = (
        names and needed[1:] in ([], ["context"], ["ctx"]) and None not in node.args.kw_defaults
    )
    returns = any(isinstance(each, ast.Return) and each.value for each in ast.walk(node))
    if not (is_callable and returns) or node.name[0] == "_":
        return 0
    return (
        3 * bool(_ANSWERING.match(node.name)) + bool(_ASKED.search(names[0])) + ("context" in names)
    )


def _tool_schemas(tree: ast.Module, file: Path) -> Iterator[Found]:
    """As they are sent to OpenAI or Anthropic."""
    for node in (each for each in ast.walk(tree) if isinstance(each, ast.Dict)):
        pairs = zip(node.keys, node.values, strict=True)
        keys = {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}
        if keys.keys() & {"parameters", "input_schema"} and isinstance(
            name := keys.get("name"), ast.Constant
        ):
            yield Found(str(name.value), file, node.lineno)


def _secrets(tree: ast.Module, file: Path) -> Iterator[Found]:
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(
                value=ast.Attribute(attr="environ"), slice=ast.Constant(value=str(name))
            ):
                if names_a_secret(name):
                    yield Found(name, file, node.lineno)
            # One that has a default, or is only tested for, may be optional.
            case ast.keyword(value=value) | ast.Assign(value=value) | ast.AnnAssign(value=value):
                match value:
                    case ast.Call(func=getter, args=[ast.Constant(value=str(name))], keywords=[]):
                        if names_a_secret(name) and _GETS_VARIABLE.fullmatch(ast.unparse(getter)):
                            yield Found(name, file, node.lineno)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), keywords=[]):
                if key := _KEYS.get(name.lower().removeprefix("async")):
                    yield Found(key, file, node.lineno)
