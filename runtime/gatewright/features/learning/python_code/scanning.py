"""The first reading of a Python file, which keeps a few facts and lets the syntax tree go."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.features.learning.findings import FoundItem, FoundTool
from gatewright.features.learning.libraries import WEB_PACKAGES
from gatewright.features.learning.python_code.imports import ImportedName
from gatewright.features.learning.python_code.instances import may_be_an_agent
from gatewright.features.learning.python_code.signatures import Signature, is_route, signature_of
from gatewright.features.learning.python_code.syntax import (
    Function,
    all_nodes,
    docstring_summary,
    dotted_name,
    is_skipped_on_import,
    keyword_or_first_argument,
    last_name,
    name_assignments,
    statements_in,
    string_value,
)
from gatewright.spec.secrets import names_a_secret

_TOOL_DECORATOR = re.compile(r"tool(_plain)?|\w+_tool")
_PROMPT_NAME = re.compile(r"PROMPT|INSTRUCTION")
_ADDS_ROUTE = re.compile(r"add_(api_|websocket_)?(route|url_rule|get|post)|Route|(re_)?path")
_GETS_VARIABLE = {("getenv",), ("os", "getenv"), ("environ", "get"), ("os", "environ", "get")}
_STANDARD_INPUT = ("sys", "stdin")


@dataclass
class ModuleScan:
    """What one Python file says by itself."""

    imports: list[ImportedName] = field(default_factory=list)
    functions: list[Signature] = field(default_factory=list)
    # The top-level names that may hold an agent of the repository's own class.
    instances: list[str] = field(default_factory=list)
    routes: list[FoundItem] = field(default_factory=list)
    # Functions that have a tool's decorator, or are in a module named `tools`.
    tools: list[FoundTool] = field(default_factory=list)
    # Tools as they are described to OpenAI or Anthropic.
    tool_schemas: list[FoundItem] = field(default_factory=list)
    prompts: list[FoundItem] = field(default_factory=list)
    secrets: list[FoundItem] = field(default_factory=list)
    # Whether it takes one input from standard input when it is run as a script.
    reads_input: bool = False
    # Whether it waits for input as soon as it is imported, for want of a main block.
    reads_on_import: bool = False


def scan_module(tree: ast.Module, file: Path, is_among_tools: bool) -> ModuleScan:
    """Return the facts of one module. `is_among_tools` says that its path has `tools` in it."""
    return _ModuleScanner(tree, file, is_among_tools).run()


def decorated_tool(function: Function, file: Path) -> FoundItem | None:
    """Return the tool that a decorator makes of the function, under the name that it gives."""
    for decorator in function.decorator_list:
        if _TOOL_DECORATOR.fullmatch(last_name(decorator)):
            name = _name_given_by(decorator) or function.name
            return FoundItem(name, file, function.lineno, docstring_summary(function))
    return None


class _ModuleScanner:
    """Walks all the nodes of a module once, and then sorts its top-level statements."""

    def __init__(self, tree: ast.Module, file: Path, is_among_tools: bool) -> None:
        self._tree = tree
        self._file = file
        self._is_among_tools = is_among_tools
        self._scan = ModuleScan()
        # The functions that are passed to a call such as `app.add_route(...)`.
        self._routed_names: set[str] = set()
        self._input_calls: list[ast.Call] = []
        self._uses_stdin = False

    def run(self) -> ModuleScan:
        """Return the facts of the module."""
        scan = self._scan
        for node in ast.walk(self._tree):
            self._note_node(node)

        scan.reads_input = self._reads_one_input()
        if scan.reads_input or self._input_calls:
            scan.reads_on_import = _reads_on_import(self._tree)

        serves_web = any(name.package in WEB_PACKAGES for name in scan.imports)
        for statement in statements_in(self._tree.body):
            if isinstance(statement, Function):
                self._note_function(statement, serves_web)
            else:
                self._note_assignments(statement)
        return scan

    def _note_node(self, node: ast.AST) -> None:
        match node:
            case ast.Import() | ast.ImportFrom():
                self._scan.imports += _imported_names(node)
            case ast.Dict():
                name = _tool_schema_name(node)
                if name:
                    self._scan.tool_schemas.append(FoundItem(name, self._file, node.lineno))
            case ast.Attribute(value=ast.Name(id="sys"), attr="stdin"):
                self._uses_stdin = True
            case ast.Call(func=ast.Name(id="input")):
                self._input_calls.append(node)
            case ast.Call() if _ADDS_ROUTE.fullmatch(last_name(node)):
                self._routed_names.update(map(last_name, node.args))
            case ast.Subscript() | ast.keyword() | ast.Assign() | ast.AnnAssign():
                variable = _required_variable(node)
                if variable and names_a_secret(variable):
                    self._scan.secrets.append(FoundItem(variable, self._file, node.lineno))

    def _reads_one_input(self) -> bool:
        if self._uses_stdin or any(name.parts == _STANDARD_INPUT for name in self._scan.imports):
            return True
        # A prompt would be printed as a part of the answer.
        prints_prompt = any(call.args for call in self._input_calls)
        return bool(self._input_calls) and not prints_prompt and _asks_once(self._tree)

    def _note_function(self, function: Function, serves_web: bool) -> None:
        """Sort a top-level function into the tools, the routes or the possible entry points."""
        item = FoundItem(function.name, self._file, function.lineno, docstring_summary(function))
        tool = decorated_tool(function, self._file)
        if tool:
            self._scan.tools.append(FoundTool(tool, function.name))
        elif function.name in self._routed_names or is_route(function, serves_web):
            self._scan.routes.append(item)
        elif self._is_among_tools and not function.name.startswith("_"):
            self._scan.tools.append(FoundTool(item, function.name))
        else:
            signature = signature_of(function, item)
            if signature:
                self._scan.functions.append(signature)

    def _note_assignments(self, statement: ast.stmt) -> None:
        for name, value in name_assignments(statement):
            if may_be_an_agent(name, value):
                self._scan.instances.append(name)
            if _PROMPT_NAME.search(name):
                self._scan.prompts.append(FoundItem(name, self._file, statement.lineno))


def _imported_names(node: ast.Import | ast.ImportFrom) -> list[ImportedName]:
    if isinstance(node, ast.Import):
        return [ImportedName(tuple(alias.name.split(".")), 0, alias.asname) for alias in node.names]
    module = tuple(node.module.split(".")) if node.module else ()
    if node.names[0].name == "*":
        return [ImportedName(module, node.level, "*")]
    return [
        ImportedName((*module, alias.name), node.level, alias.asname or alias.name)
        for alias in node.names
    ]


def _name_given_by(decorator: ast.expr) -> str | None:
    if not isinstance(decorator, ast.Call):
        return None
    name = keyword_or_first_argument(decorator, "name", "name_override", "name_or_callable")
    return string_value(name)


def _tool_schema_name(node: ast.Dict) -> str | None:
    """Return the name of the tool that a dict describes, if it describes one."""
    values = {string_value(key): value for key, value in zip(node.keys, node.values, strict=True)}
    if "parameters" in values or "input_schema" in values:
        return string_value(values.get("name"))
    return None


def _required_variable(
    node: ast.Subscript | ast.keyword | ast.Assign | ast.AnnAssign,
) -> str | None:
    """Return the environment variable that is read here.

    One that has a default, or is only tested, is optional and does not count.
    """
    if isinstance(node, ast.Subscript):
        reads_environ = last_name(node.value) == "environ" and isinstance(node.ctx, ast.Load)
        return string_value(node.slice) if reads_environ else None
    match node.value:
        case ast.Call(func=getter, args=[name], keywords=[]):
            if dotted_name(getter) in _GETS_VARIABLE:
                return string_value(name)
    return None


def _asks_once(tree: ast.Module) -> bool:
    """Tell whether the script starts by calling `input()`, and holds no conversation with it."""
    nodes = all_nodes(
        statement
        for statement in tree.body
        if not isinstance(statement, Function) or statement.name == "main"
    )
    nodes_in_loops = all_nodes(node for node in nodes if isinstance(node, ast.While))
    return _calls_input(nodes) and not _calls_input(nodes_in_loops)


def _reads_on_import(tree: ast.Module) -> bool:
    nodes = all_nodes(statement for statement in tree.body if not is_skipped_on_import(statement))
    return _calls_input(nodes) or any(dotted_name(node) == _STANDARD_INPUT for node in nodes)


def _calls_input(nodes: Iterable[ast.AST]) -> bool:
    return any(
        isinstance(node, ast.Call) and dotted_name(node.func) == ("input",) for node in nodes
    )
