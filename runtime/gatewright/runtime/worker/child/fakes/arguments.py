"""Read the arguments that a model gave a tool from a call of the tool's function."""

from collections.abc import Mapping
from types import FunctionType
from typing import Any

from gatewright.runtime.worker.child.fakes.tool_functions import ToolFunction
from gatewright.runtime.worker.child.intercepting import Invocation
from gatewright.spec.backports import signature_of


def read_tool_arguments(tool_function: ToolFunction, invocation: Invocation) -> dict[str, Any]:
    """Return a call's arguments by name, together with the fields of those that are records.

    A framework may gather the model's arguments into one record.
    """
    function_arguments = _bind_arguments(tool_function.function, invocation)
    arguments = tool_function.tool.read_arguments(function_arguments)
    if not isinstance(arguments, Mapping):
        return {}
    fields: dict[str, Any] = {}
    for value in arguments.values():
        fields.update(_record_fields(value))
    return fields | dict(arguments)


def _bind_arguments(function: FunctionType, invocation: Invocation) -> dict[str, Any]:
    """Name a call's arguments. A decorator's `*args` are named as in the function that it wraps."""
    try:
        bound = signature_of(function).bind(*invocation.args, **invocation.kwargs)
    except (TypeError, ValueError):
        return invocation.arguments
    bound.apply_defaults()
    return bound.arguments | invocation.arguments


def _record_fields(value: object) -> Mapping[str, Any]:
    """Return the fields of a dict, a pydantic model or a dataclass. Other values have none."""
    if isinstance(value, dict):
        return value
    if hasattr(type(value), "model_fields") or hasattr(type(value), "__dataclass_fields__"):
        return getattr(value, "__dict__", {})
    return {}
