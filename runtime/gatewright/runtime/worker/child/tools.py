"""Describe and call the Python functions that are a `provider` agent's tools."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from gatewright.runtime.interface.context import Ask
from gatewright.runtime.sidecar.finding import is_own_interpreter
from gatewright.runtime.worker.child.event_loop import await_result
from gatewright.runtime.worker.child.loading import load_code
from gatewright.runtime.worker.child.old_tool_results import text_in_release_0_1
from gatewright.runtime.worker.child.tool_types.models import (
    ArgumentsModel,
    Parameters,
    UnreadableTypes,
)
from gatewright.runtime.worker.child.tool_types.shapes import NeedsPydantic
from gatewright.runtime.worker.child.tool_types.sidecar_model import SidecarModel
from gatewright.runtime.worker.wire import Wire
from gatewright.spec.backports import signature_of

# A tool with this keyword-only parameter gets the trial's scratch folder, unseen by the model.
_FOLDER = "folder"


def describe_tool(task: Wire, ask: Ask) -> Wire:
    """Return a tool's docstring, and a schema of its parameters unless the manifest has one."""
    function = load_code(task["entrypoint"])
    parameters = task["parameters"] or _arguments_model(function).schema()
    return {"description": inspect.getdoc(function) or "", "parameters": parameters}


def call_tool(task: Wire, ask: Ask) -> Wire:
    """Call a tool with a model's arguments, converted to the types that it is annotated with."""
    function = load_code(task["entrypoint"])
    arguments = task["arguments"]
    # Annotations that cannot be read convert nothing. The manifest has given `parameters` then.
    with suppress(NameError, UnreadableTypes):
        arguments |= _arguments_model(function).convert(arguments)
    if any(map(_is_folder, signature_of(function).parameters.values())):
        arguments[_FOLDER] = Path(task["folder"]) if task["folder"] else None
    result = await_result(function(**arguments))
    if not task["is_replayed"]:
        return {"result": result}
    return {"result": result, "text_in_0_1": text_in_release_0_1(result)}


@cache
def _arguments_model(function: Callable[..., object]) -> ArgumentsModel | SidecarModel:
    """Return the model of the parameters that a model may give."""
    parameters = _parameters_of(function)
    if not is_own_interpreter():
        # The agent's own pydantic is used only for types that were written for it.
        with suppress(NeedsPydantic):
            return SidecarModel(parameters)
    return ArgumentsModel(parameters)


def _parameters_of(function: Callable[..., object]) -> Parameters:
    parameters: dict[str, tuple[Any, Any]] = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if is_variadic or _is_folder(parameter):
            continue
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        parameters[name] = (annotation, default)
    return parameters


def _is_folder(parameter: inspect.Parameter) -> bool:
    return parameter.name == _FOLDER and parameter.kind == parameter.KEYWORD_ONLY
