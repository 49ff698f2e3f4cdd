"""The fields of a request or a reply, as annotations and Pydantic models declare them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue

from gatewright.features.learning.python_code.syntax import last_name, name_assignments
from gatewright.features.learning.services.expressions import Expression

Kind = Literal["text", "number", "boolean", "list", "object", "file", "unknown"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["str", "constr", "StrictStr", "UUID", "UUID4"], "text"),
    **dict.fromkeys(["int", "float", "conint", "confloat", "PositiveInt", "Decimal"], "number"),
    **dict.fromkeys(["list", "List", "Sequence", "conlist", "set", "tuple", "Tuple"], "list"),
    **dict.fromkeys(["dict", "Dict", "Mapping"], "object"),
    **dict.fromkeys(["UploadFile", "bytes"], "file"),
    "bool": "boolean",
}
# The calls that say more of a field or a parameter, in place of its default.
MARKERS = ("Field", "Body", "Query", "Path", "Form", "Header", "Cookie", "File")
# Models are read this many levels deep, which also ends a circle of them.
_MOST_DEPTH = 5


@dataclass
class Field:
    """A value that goes by a name in JSON, a form, a query or the headers."""

    name: str
    kind: Kind = "unknown"
    is_required: bool = True
    # The fields of an object, or of each item of a list.
    parts: list["Field"] = field(default_factory=list)
    # The kind of a list's items.
    item_kind: Kind = "unknown"
    # The values that a `Literal` or an enumeration allows.
    choices: list[JsonValue] = field(default_factory=list)


def typed_field(name: str, annotation: Expression | None, depth: int = _MOST_DEPTH) -> Field:
    """Return a required field of this type."""
    if annotation is None or not depth:
        return Field(name)
    node = annotation.node
    arguments = [annotation.at(each) for each in type_arguments(node)]
    type_name = last_name(node)
    if type_name == "Literal":
        values = [each.node.value for each in arguments if isinstance(each.node, ast.Constant)]
        choices: list[JsonValue] = [value for value in values if isinstance(value, str | int)]
        return Field(name, "text", choices=choices)
    if type_name in ("Annotated", "Optional", "Union") or isinstance(node, ast.BinOp):
        members = (each for each in arguments if not isinstance(each.node, ast.Constant))
        return typed_field(name, next(members, None), depth)
    if _KINDS.get(type_name) == "list":
        item = typed_field(name, next(iter(arguments), None), depth - 1)
        return Field(name, "list", parts=item.parts, item_kind=item.kind)
    if type_name in _KINDS:
        return Field(name, _KINDS[type_name])
    model = annotation.class_()
    if model:
        return _field_of_class(name, model, depth)
    aliased = annotation.assigned()[1:]
    return typed_field(name, next(iter(aliased), None), depth - 1)


def type_arguments(node: ast.AST) -> list[ast.expr]:
    """Return `a` and `b` for each of `Union[a, b]` and `a | b`."""
    match node:
        case ast.Subscript(slice=ast.Tuple(elts=elements)):
            return elements
        case ast.Subscript(slice=element):
            return [element]
        case ast.BinOp(left=left, right=right):
            return [left, right]
    return []


def marker_of(
    annotation: Expression | None, default: Expression | None, names: tuple[str, ...] = MARKERS
) -> Expression | None:
    """Return a call such as `Field(...)`, be it the default or a part of the annotation."""
    candidates = [default] if default else []
    for written in annotation.assigned() if annotation else ():
        if last_name(written.node) == "Annotated":
            candidates += map(written.at, type_arguments(written.node)[1:])
    calls = (each for each in candidates if isinstance(each.node, ast.Call))
    return next((call for call in calls if last_name(call.node) in names), None)


def declared_field(
    name: str, annotation: Expression | None, default: Expression | None, depth: int = _MOST_DEPTH
) -> Field:
    """Return a model's field or a function's parameter, under the name that is sent."""
    declared = typed_field(name, annotation, depth)
    marker = marker_of(annotation, default)
    if marker and (default is None or marker.node is default.node):
        default = marker.argument(0, "default", "default_factory")
    is_ellipsis = default and isinstance(default.node, ast.Constant) and default.node.value is ...
    declared.is_required = default is None or bool(is_ellipsis)
    alias = marker.argument(None, "alias", "validation_alias") if marker else None
    declared.name = (alias and alias.text()) or name
    return declared


def model_fields(model: Expression, depth: int = _MOST_DEPTH) -> dict[str, Field]:
    """Return the fields of a model and of its bases, by their names in Python."""
    fields: dict[str, Field] = {}
    classes = list(_with_bases(model, _MOST_DEPTH))
    is_camel_case = any(_has_alias_generator(each.node) for each in classes)
    for each in classes:
        for statement in each.node.body if isinstance(each.node, ast.ClassDef) else ():
            match statement:
                case ast.AnnAssign(target=ast.Name(id=name), annotation=annotation, value=value):
                    if not name.startswith("_") and last_name(annotation) != "ClassVar":
                        sent = _in_camel_case(name) if is_camel_case else name
                        default = each.at(value) if value else None
                        fields[name] = declared_field(sent, each.at(annotation), default, depth - 1)
    return fields


def _field_of_class(name: str, model: Expression, depth: int) -> Field:
    node = model.node
    assert isinstance(node, ast.ClassDef)
    if not any(last_name(base).endswith("Enum") for base in node.bases):
        return Field(name, "object", parts=list(model_fields(model, depth).values()))
    values = [value for statement in node.body for _, value in name_assignments(statement)]
    return Field(name, "text", choices=[model.at(value).text() for value in values])


def _with_bases(model: Expression, depth: int) -> Iterator[Expression]:
    """Yield the repository's classes that a class derives from, and then the class."""
    for base in model.node.bases if isinstance(model.node, ast.ClassDef) and depth else ():
        found = model.at(base).class_()
        if found:
            yield from _with_bases(found, depth - 1)
    yield model


def _has_alias_generator(model: ast.AST) -> bool:
    return any("camel" in last_name(node).lower() for node in ast.walk(model) if _is_name(node))


def _is_name(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and not last_name(node)[:1].isupper()


def _in_camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)
