"""Find the method through which an object of the repository's own class answers a user."""

import ast
import re

from gatewright.features.learning.findings import FoundItem
from gatewright.features.learning.naming import suggests_agent
from gatewright.features.learning.python_code.returns import UNREADABLE
from gatewright.features.learning.python_code.signatures import Signature, signature_of
from gatewright.features.learning.python_code.syntax import (
    Function,
    Parts,
    all_nodes,
    docstring_summary,
    dotted_name,
    last_name,
    methods_of,
)

_HELPER_CLASS = re.compile(r"client|llm|model|memory|history|store|config|settings|tools?$")
_MUTATING_METHODS = {"append", "extend", "insert", "add", "update", "setdefault"}


def may_be_an_agent(name: str, value: ast.expr) -> bool:
    """Tell whether an assignment is worded like `agent = Desk()` or `desk = SupportBot()`."""
    return isinstance(value, ast.Call) and suggests_agent(f"{name} {last_name(value)}".lower())


def answering_method(class_node: ast.ClassDef, instance: FoundItem) -> Signature | None:
    """Return the likeliest method that takes a user's text, and that no other such one calls."""
    if _HELPER_CLASS.search(class_node.name.lower()):
        return None
    methods = _methods_that_may_answer(class_node, instance)
    readable = {
        method: signature
        for method, signature in methods.items()
        if signature.returns not in UNREADABLE
    }
    methods = readable or methods
    used_names = {dotted_name(node) for node in all_nodes(methods)}
    outermost = [
        signature
        for method, signature in methods.items()
        if ("self", method.name) not in used_names
    ]
    return max(outermost, key=Signature.is_named_like_an_agent, default=None)


def attributes_kept_between_calls(class_node: ast.ClassDef) -> list[str]:
    """Return the attributes that the class's methods change after the object is made."""
    methods = [method for method in methods_of(class_node) if method.name != "__init__"]
    attributes = set()
    for node in all_nodes(methods):
        match _name_changed_by(node):
            case ("self", attribute, *_):
                attributes.add(attribute)
    return sorted(attributes)


def _methods_that_may_answer(
    class_node: ast.ClassDef, instance: FoundItem
) -> dict[Function, Signature]:
    methods = {}
    for method in methods_of(class_node):
        item = FoundItem(method.name, instance.file, instance.line, docstring_summary(method))
        signature = signature_of(method, item, is_method=True)
        # An object's `messages` are its conversation, which no case's input is.
        if signature is None or signature.takes_conversation():
            continue
        if signature.is_named_like_an_agent() or signature.is_an_agent_if_it_calls_a_model():
            methods[method] = signature
    return methods


def _name_changed_by(node: ast.AST) -> Parts:
    """Return `a.b` for each of `a.b.append(x)`, `a.b[key] = x` and `a.b = x`."""
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _MUTATING_METHODS:
            return dotted_name(owner)
        case ast.Subscript(value=owner, ctx=ast.Store()):
            return dotted_name(owner)
        case ast.Attribute(ctx=ast.Store()):
            return dotted_name(node)
    return ()
