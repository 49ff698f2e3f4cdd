"""Tell from a function's code whether Gatewright could read an answer from what it returns."""

import ast
import re
from enum import Enum, auto

from gatewright.features.learning.syntax import (
    Function,
    assignments,
    last_name,
    returned,
    statements_in,
    text_of,
)

_TEXT_NAMES = {
    *("final_output", "output", "output_text", "content", "text", "answer", "generation"),
    *("strip", "str", "join"),
}
_MODEL_CALL = re.compile(
    r"(completions|responses|messages)\.(create|parse)|litellm\.a?completion|\w+\.generate_content"
)


class Returns(Enum):
    """What a function is seen to give its caller."""

    # Text, or a mapping with an `output`.
    TEXT = auto()
    UNKNOWN = auto()
    OTHER_MAPPING = auto()
    # The object that a provider's SDK makes of a response.
    RESPONSE = auto()
    STREAM = auto()
    # It prints and returns nothing.
    PRINTED = auto()


# Why a function that returns this cannot be an entry point, and how to mend it.
UNREADABLE = {
    Returns.OTHER_MAPPING: (
        "it returns a mapping with no `output`",
        "put the answer under `output`, or add an `answer(question)` that returns it as text",
    ),
    Returns.RESPONSE: (
        "it returns the provider's response object",
        "return the text that is in it, or add an `answer(question)` that does",
    ),
    Returns.STREAM: (
        "it yields its answer in parts",
        "add an `answer(question)` that returns them as one text",
    ),
    Returns.PRINTED: (
        "it prints its answer and returns nothing",
        "return the answer, and print it in the caller",
    ),
}


def what_is_returned(function: Function) -> Returns | None:
    """Return None for a function that neither returns, yields nor prints anything."""
    statements = [*statements_in(function.body)]
    effects = [each.value for each in statements if isinstance(each, ast.Expr)]
    if any(isinstance(each, ast.Yield | ast.YieldFrom) for each in effects):
        return Returns.STREAM
    results = returned(function)
    if not results:
        return Returns.PRINTED if "print" in map(last_name, effects) else None
    if last_name(function.returns) == "str":
        return Returns.TEXT
    assigned = {
        target.id: value
        for statement in statements
        for target, value in assignments(statement)
        if isinstance(target, ast.Name)
    }
    values = (assigned.get(e.id, e) if isinstance(e, ast.Name) else e for e in results)
    kinds = {*map(_kind_of, values)}
    # The key may be added after the mapping is made.
    if Returns.OTHER_MAPPING in kinds and "output" in map(text_of, ast.walk(function)):
        return Returns.UNKNOWN
    return kinds.pop() if len(kinds) == 1 else Returns.UNKNOWN


def _kind_of(value: ast.expr) -> Returns:
    if isinstance(value, ast.Await):
        value = value.value
    match value:
        case ast.Dict(keys=keys):
            return _kind_of_mapping([text_of(key) for key in keys])
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            return _kind_of_mapping([each.arg for each in keywords])
        case ast.Call(func=ast.Attribute(value=owner, attr=method)):
            if _MODEL_CALL.fullmatch(f"{last_name(owner)}.{method}"):
                # With this, the `instructor` library returns the user's own type.
                is_parsed = any(each.arg == "response_model" for each in value.keywords)
                return Returns.UNKNOWN if is_parsed else Returns.RESPONSE
        case ast.Attribute(value=choice, attr="message") if last_name(choice) == "choices":
            return Returns.RESPONSE
        case ast.BoolOp(values=choices) if all(map(_is_text, choices)):
            return Returns.TEXT
    return Returns.TEXT if _is_text(value) else Returns.UNKNOWN


def _kind_of_mapping(keys: list[str | None]) -> Returns:
    """Judge a mapping by its keys. None stands for keys that are not written out."""
    if "output" in keys:
        return Returns.TEXT
    return Returns.UNKNOWN if None in keys or not keys else Returns.OTHER_MAPPING


def _is_text(value: ast.expr) -> bool:
    match value:
        case ast.JoinedStr() | ast.Constant(value=str()):
            return True
        case ast.Subscript(slice=key):
            return text_of(key) in _TEXT_NAMES
    return last_name(value) in _TEXT_NAMES
