"""Find the method through which an object of the repository's own class answers a user."""

import ast
import re

from gatewright.features.learning.findings import Found
from gatewright.features.learning.functions import AGENT_FILE, Signature, signature_of
from gatewright.features.learning.results import UNREADABLE
from gatewright.features.learning.syntax import Function, dotted, last_name, summary

_HELPER_CLASS = re.compile(r"client|llm|model|memory|history|store|config|settings|tools?$")
_GROWS = {"append", "extend", "insert", "add", "update", "setdefault"}


def may_be_an_agent(name: str, value: ast.expr) -> bool:
    """Tell whether an assignment is worded like `agent = Desk()` or `desk = SupportBot()`."""
    words = f"{name} {last_name(value)}".lower()
    return isinstance(value, ast.Call) and bool(AGENT_FILE.search(words))


def answering_method(kind: ast.ClassDef, instance: Found) -> Signature | None:
    """Return the likeliest method that takes a user's text, and that no other such one calls."""
    if _HELPER_CLASS.search(kind.name.lower()):
        return None
    methods: dict[Function, Signature] = {}
    for node in kind.body:
        if isinstance(node, Function):
            found = Found(node.name, instance.file, instance.line, summary(node))
            each = signature_of(node, found, is_method=True)
            if each and (each.is_named_like_an_agent() or each.is_an_agent_with_a_model()):
                methods[node] = each
    # An object's `messages` are its conversation, which no case's input is.
    methods = {node: each for node, each in methods.items() if each.parameter != "messages"}
    readable = {node: each for node, each in methods.items() if each.returns not in UNREADABLE}
    methods = readable or methods
    called = {dotted(node) for method in methods for node in ast.walk(method)}
    outermost = [each for each in methods.values() if ("self", each.found.name) not in called]
    return max(outermost, key=Signature.is_named_like_an_agent, default=None)


def kept_between_calls(kind: ast.ClassDef) -> list[str]:
    """Return the attributes that the class's methods change after the object is made."""
    methods = (each for each in kind.body if isinstance(each, Function) and each.name != "__init__")
    changed = []
    for node in (node for method in methods for node in ast.walk(method)):
        match node:
            case ast.Call(func=ast.Attribute(value=holder, attr=verb)) if verb in _GROWS:
                changed.append(dotted(holder))
            case ast.Subscript(value=holder, ctx=ast.Store()):
                changed.append(dotted(holder))
            case ast.Attribute(ctx=ast.Store()):
                changed.append(dotted(node))
    return sorted({name[1] for name in changed if len(name) > 1 and name[0] == "self"})
