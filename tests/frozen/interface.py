"""The public interface as lines. A release may add lines, but no `needs` to what exists."""

import dataclasses
import enum
import inspect
import json

from typer.main import get_command

from gatewright import api
from gatewright.cli.tree import command_tree
from gatewright.spec.diagnostics import Code
from gatewright.spec.resources import SCHEMAS

_LIMITS = "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "maxLength", "pattern"


def interface():
    schemas = [file for file in SCHEMAS.glob("*.json") if file.stem != "manifest"]
    return {
        *(line for name in api.__all__ for line in _of_value(f"api {name}", getattr(api, name))),
        *_of_command("gatewright", get_command(command_tree())),
        *(line for file in schemas for line in _of_schema(file)),
        *(f"diagnostic {code.value}" for code in Code),
    }


def broken_promises(frozen, now):
    """A `needs` line names its owner first, so a new owner may need what it likes."""
    needs = {line for line in frozen | now if " needs " in line}
    demanded = {line for line in needs - frozen if line.partition(" needs ")[0] in frozen}
    return sorted((frozen - now - needs) | demanded)


def _of_value(name, value):
    yield name
    if inspect.isclass(value) and issubclass(value, enum.Enum):
        yield from (f"{name}.{each.name} = {each.value}" for each in value)
        return
    if inspect.isclass(value):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from (f"{name}.{each.name}" for each in fields if each.name[0] != "_")
        for key in (key for key in vars(value) if key[0] != "_" or key == "__call__"):
            member = getattr(value, key)
            yield from _of_value(f"{name}.{key}", member if inspect.isroutine(member) else None)
        if issubclass(value, Exception) or getattr(value, "_is_protocol", False):
            return
    parameters = inspect.signature(value).parameters.values() if callable(value) else ()
    for place, each in enumerate(parameters):
        yield f"{name} takes {each.name}" + f" at {place}" * (each.kind != each.KEYWORD_ONLY)
        if each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            yield f"{name} needs {each.name}"


def _of_command(name, command):
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        for term in [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts:
            yield f"{name} {term}"
            yield from [f"{name} needs {term}"] * each.required
            yield from [f"{name} {term} default {each.default}"] * bool(each.default)
    for inner, each in getattr(command, "commands", {}).items():
        yield from _of_command(f"{name} {inner}", each)


def _of_schema(file):
    schema = json.loads(file.read_bytes())
    for title, part in {file.stem: schema, **schema["definitions"]}.items():
        yield from _of_node(f"schema {title}", part)


def _of_node(name, node):
    yield name
    yield from (f"{name} needs {key}" for key in node.get("required", ()))
    yield from (f"{name} needs {key} {node[key]}" for key in _LIMITS if key in node)
    kinds = node.get("type", node.get("$ref", "").rpartition("/")[2] or [])
    values = map(json.dumps, node.get("enum", [node["const"]] if "const" in node else []))
    for each in (*([kinds] if isinstance(kinds, str) else kinds), *values):
        yield f"{name} is {each}"
    if node.get("default") not in (None, [], {}):
        yield f"{name} default {json.dumps(node['default'])}"
    inner = [(name, each) for each in node.get("anyOf", ())]
    inner += [(f"{name}.{key}", each) for key, each in node.get("properties", {}).items()]
    inner += [(f"{name}[]", node.get(key)) for key in ("items", "additionalProperties")]
    for path, each in inner:
        yield from _of_node(path, each) if isinstance(each, dict) else ()
