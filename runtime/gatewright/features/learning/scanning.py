"""The first reading of a Python file, which keeps a few facts and lets the syntax tree go."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.features.learning.findings import Found, FoundTool
from gatewright.features.learning.functions import Signature, is_route, signature_of
from gatewright.features.learning.imports import Imported
from gatewright.features.learning.instances import may_be_an_agent
from gatewright.features.learning.libraries import WEB_PACKAGES, package_of
from gatewright.features.learning.syntax import (
    Function,
    assignments,
    dotted,
    is_main_block,
    keyword,
    last_name,
    statements_in,
    summary,
    text_of,
)
from gatewright.spec.secrets import names_a_secret

_TOOL_DECORATOR = re.compile(r"tool(_plain)?|\w+_tool")
_PROMPT_NAME = re.compile(r"PROMPT|INSTRUCTION")
_ADDS_ROUTE = re.compile(r"add_(api_|websocket_)?(route|url_rule|get|post)|Route|(re_)?path")
_GETS_VARIABLE = {("getenv",), ("os", "getenv"), ("environ", "get"), ("os", "environ", "get")}


@dataclass
class Scan:
    """What one Python file says by itself."""

    imports: list[Imported] = field(default_factory=list)
    functions: list[Signature] = field(default_factory=list)
    # The top-level names that may hold an agent of the repository's own class.
    instances: list[str] = field(default_factory=list)
    routes: list[Found] = field(default_factory=list)
    # Functions that have a tool's decorator, or are in a module named `tools`.
    tools: list[FoundTool] = field(default_factory=list)
    # Tools as they are described to OpenAI or Anthropic.
    tool_schemas: list[Found] = field(default_factory=list)
    prompts: list[Found] = field(default_factory=list)
    secrets: list[Found] = field(default_factory=list)
    reads_input: bool = False
    # Whether it waits for input as soon as it is imported, for want of a main block.
    reads_on_import: bool = False

    @property
    def packages(self) -> set[str]:
        """The first names of its absolute imports."""
        return {package_of(".".join(each.parts)) for each in self.imports if not each.level}


def scan(tree: ast.Module, file: Path, is_among_tools: bool) -> Scan:
    found = Scan()
    routed: set[str] = set()
    calls_input = False
    prints_prompt = False
    for node in ast.walk(tree):
        match node:
            case ast.Import() | ast.ImportFrom():
                found.imports += _imported(node)
            case ast.Dict() if name := _schema_name(node):
                found.tool_schemas.append(Found(name, file, node.lineno))
            case ast.Attribute(value=ast.Name(id="sys"), attr="stdin"):
                found.reads_input = True
            case ast.Call(func=ast.Name(id="input"), args=prompt):
                calls_input = True
                # A prompt would be printed as a part of the answer.
                prints_prompt |= bool(prompt)
            case ast.Call() if _ADDS_ROUTE.fullmatch(last_name(node)):
                routed |= {last_name(each) for each in node.args}
            case ast.Subscript() | ast.keyword() | ast.Assign() | ast.AnnAssign():
                if secret := _secret_read(node):
                    found.secrets.append(Found(secret, file, node.lineno))
    found.reads_input |= any(each.parts == ("sys", "stdin") for each in found.imports)
    found.reads_input |= calls_input and not prints_prompt and _asks_once(tree)

    found.reads_on_import = (found.reads_input or calls_input) and _reads_on_import(tree)

    serves_web = not WEB_PACKAGES.isdisjoint(found.packages)
    for node in statements_in(tree.body):
        if isinstance(node, Function):
            function = Found(node.name, file, node.lineno, summary(node))
            if tool := decorated_tool(node, file):
                found.tools.append(FoundTool(tool, node.name))
            elif node.name in routed or is_route(node, serves_web):
                found.routes.append(function)
            elif is_among_tools and not node.name.startswith("_"):
                found.tools.append(FoundTool(function, node.name))
            elif signature := signature_of(node, function):
                found.functions.append(signature)
        for target, value in assignments(node):
            if isinstance(target, ast.Name) and may_be_an_agent(target.id, value):
                found.instances.append(target.id)
            if isinstance(target, ast.Name) and _PROMPT_NAME.search(target.id):
                found.prompts.append(Found(target.id, file, node.lineno))
    return found


def _imported(node: ast.Import | ast.ImportFrom) -> list[Imported]:
    if isinstance(node, ast.Import):
        return [Imported((*each.name.split("."),), 0, each.asname) for each in node.names]
    module = (*node.module.split("."),) if node.module else ()
    if node.names[0].name == "*":
        return [Imported(module, node.level, "*")]
    return [Imported((*module, e.name), node.level, e.asname or e.name) for e in node.names]


def decorated_tool(function: Function, file: Path) -> Found | None:
    """Return the tool that a decorator makes of the function, under the name that it gives."""
    for decorator in function.decorator_list:
        if _TOOL_DECORATOR.fullmatch(last_name(decorator)):
            name = None
            if isinstance(decorator, ast.Call):
                given = keyword(decorator, "name", "name_override", "name_or_callable")
                name = text_of(given or next(iter(decorator.args), None))
            return Found(name or function.name, file, function.lineno, summary(function))
    return None


def _schema_name(node: ast.Dict) -> str | None:
    values = {text_of(key): value for key, value in zip(node.keys, node.values, strict=True)}
    return text_of(values.get("name")) if values.keys() & {"parameters", "input_schema"} else None


def _secret_read(node: ast.Subscript | ast.keyword | ast.Assign | ast.AnnAssign) -> str | None:
    """Return the secret that is read here. One that has a default or is only tested is optional."""
    name = None
    if isinstance(node, ast.Subscript):
        if last_name(node.value) == "environ" and isinstance(node.ctx, ast.Load):
            name = text_of(node.slice)
    else:
        match node.value:
            case ast.Call(func=getter, args=[given], keywords=[]):
                name = text_of(given) if dotted(getter) in _GETS_VARIABLE else None
    return name if name and names_a_secret(name) else None


def _asks_once(tree: ast.Module) -> bool:
    """Tell whether the script starts by calling `input()`, and holds no conversation with it."""
    code = [each for each in tree.body if not isinstance(each, Function) or each.name == "main"]
    nodes = [node for each in code for node in ast.walk(each)]
    loops = [node for node in nodes if isinstance(node, ast.While)]
    return _calls_input(nodes) and not any(_calls_input(ast.walk(loop)) for loop in loops)


def _reads_on_import(tree: ast.Module) -> bool:
    code = (
        e for e in tree.body if not (isinstance(e, Function | ast.ClassDef) or is_main_block(e))
    )
    nodes = [node for each in code for node in ast.walk(each)]
    return _calls_input(nodes) or any(dotted(node) == ("sys", "stdin") for node in nodes)


def _calls_input(nodes: Iterable[ast.AST]) -> bool:
    return any(isinstance(node, ast.Call) and dotted(node.func) == ("input",) for node in nodes)
