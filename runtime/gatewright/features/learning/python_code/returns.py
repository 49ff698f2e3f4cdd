"""Tell from a function's code whether Gatewright could read an answer from what it returns."""

import ast
import re
from enum import Enum, auto
from typing import NamedTuple

from gatewright.features.learning.python_code.syntax import (
    Function,
    last_name,
    name_assignments,
    returned_values,
    statements_in,
    string_value,
)

# An attribute, key, variable or function of one of these names is taken to give text.
_TEXT_NAMES = {
    "answer",
    "content",
    "final_output",
    "generation",
    "join",
    "output",
    "output_text",
    "str",
    "strip",
    "text",
}
_MODEL_CALL = re.compile(
    r"(completions|responses|messages)\.(create|parse)|litellm\.a?completion|\w+\.generate_content"
)


class ReturnKind(Enum):
    """What a function is seen to give its caller."""

    # Text, a mapping with an `output`, or a provider's response or message.
    TEXT = auto()
    UNKNOWN = auto()
    OTHER_MAPPING = auto()
    STREAM = auto()
    # It prints and returns nothing.
    PRINTED = auto()


class UnreadableResult(NamedTuple):
    """Why a function's result keeps it from being an entry point, and how to mend that."""

    reason: str
    advice: str


UNREADABLE = {
    ReturnKind.OTHER_MAPPING: UnreadableResult(
        "it returns a mapping with no `output`",
        "put the answer under `output`, or add an `answer(question)` that returns it as text",
    ),
    ReturnKind.STREAM: UnreadableResult(
        "it gives its answer in parts",
        "add an `answer(question)` that returns them as one text",
    ),
    ReturnKind.PRINTED: UnreadableResult(
        "it prints its answer and returns nothing",
        "return the answer, and print it in the caller",
    ),
}


def return_kind(function: Function) -> ReturnKind | None:
    """Return what the function gives, or None if it returns, yields and prints nothing."""
    statements = statements_in(function.body)
    effects = [statement.value for statement in statements if isinstance(statement, ast.Expr)]
    if any(isinstance(effect, ast.Yield | ast.YieldFrom) for effect in effects):
        return ReturnKind.STREAM
    if returned_values(function):
        return _kind_of_results(function)
    if any(last_name(effect) == "print" for effect in effects):
        return ReturnKind.PRINTED
    return None


def _kind_of_results(function: Function) -> ReturnKind:
    """Return the kind that all the `return` statements of the function agree on."""
    if last_name(function.returns) == "str":
        return ReturnKind.TEXT
    kinds = {_kind_of_value(value) for value in _results(function)}
    if len(kinds) != 1:
        return ReturnKind.UNKNOWN
    kind = kinds.pop()
    # The key may be added after the mapping is made.
    if kind is ReturnKind.OTHER_MAPPING and "output" in map(string_value, ast.walk(function)):
        return ReturnKind.UNKNOWN
    return kind


def _results(function: Function) -> list[ast.expr]:
    """Return what the function returns, with a variable's last value in place of its name."""
    variables: dict[str, ast.expr] = {}
    for statement in statements_in(function.body):
        variables.update(name_assignments(statement))
    return [
        variables.get(value.id, value) if isinstance(value, ast.Name) else value
        for value in returned_values(function)
    ]


def _kind_of_value(value: ast.expr) -> ReturnKind:
    if isinstance(value, ast.Await):
        value = value.value
    match value:
        case ast.Dict(keys=keys):
            return _kind_of_mapping([string_value(key) for key in keys])
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            return _kind_of_mapping([keyword.arg for keyword in keywords])
        case ast.Call() if _is_model_call(value):
            return _kind_of_model_call(value)
        case ast.Attribute(value=choice, attr="message") if last_name(choice) == "choices":
            return ReturnKind.TEXT
        case ast.BoolOp(values=operands) if all(map(_is_text, operands)):
            return ReturnKind.TEXT
    return ReturnKind.TEXT if _is_text(value) else ReturnKind.UNKNOWN


def _is_model_call(call: ast.Call) -> bool:
    if not isinstance(call.func, ast.Attribute):
        return False
    return bool(_MODEL_CALL.fullmatch(f"{last_name(call.func.value)}.{call.func.attr}"))


def _kind_of_model_call(call: ast.Call) -> ReturnKind:
    match {keyword.arg: keyword.value for keyword in call.keywords}:
        case {"stream": ast.Constant(value=True)}:
            return ReturnKind.STREAM
        # With this keyword, the `instructor` library returns the user's own type.
        case {"response_model": _}:
            return ReturnKind.UNKNOWN
    return ReturnKind.TEXT


def _kind_of_mapping(keys: list[str | None]) -> ReturnKind:
    """Judge a mapping by its keys. None stands for keys that are not written out."""
    if "output" in keys:
        return ReturnKind.TEXT
    if None in keys or not keys:
        return ReturnKind.UNKNOWN
    return ReturnKind.OTHER_MAPPING


def _is_text(value: ast.expr) -> bool:
    match value:
        case ast.JoinedStr() | ast.Constant(value=str()):
            return True
        case ast.Subscript(slice=key):
            return string_value(key) in _TEXT_NAMES
    return last_name(value) in _TEXT_NAMES
