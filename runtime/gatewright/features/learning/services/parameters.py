"""Work out what a route reads from a request, from its parameters and from its code."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gatewright.features.learning.python_code.syntax import (
    Function,
    dotted_name,
    last_name,
    positional_parameters,
)
from gatewright.features.learning.services.expressions import Expression
from gatewright.features.learning.services.fields import (
    Field,
    declared_field,
    marker_of,
    model_fields,
)
from gatewright.features.learning.services.routes import FASTAPI, Route
from gatewright.spec.secrets import names_a_secret

# As FastAPI writes one, and as Flask does.
PATH_PARAMETER = re.compile(r"\{(?P<fastapi>\w+)(?::\w+)?\}|<(?:(?P<type>\w+):)?(?P<flask>\w+)>")

_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]*")
_DEPENDENCIES = ("Depends", "Security")
# FastAPI fills in parameters of these types by itself.
_GIVEN_TYPES = ("Request", "Response", "BackgroundTasks", "HTTPConnection", "SecurityScopes")
_BEARER_SCHEMES = ("HTTPBearer", "OAuth2PasswordBearer")
_PARSERS = ("model_validate", "parse_obj", "model_validate_json")
# The part of a request that each attribute of a framework's `request` gives.
_PARTS_BY_ATTRIBUTE = {
    "json": "json",
    "get_json": "json",
    "form": "form",
    "args": "query",
    "query_params": "query",
    "values": "query",
    "headers": "headers",
}
# Dependencies, helpers and keys within keys are followed this far.
_MOST_DEPTH = 4


@dataclass
class RequestFields:
    """The fields that a route takes, in each part of a request."""

    path: list[Field] = field(default_factory=list)
    query: list[Field] = field(default_factory=list)
    headers: list[Field] = field(default_factory=list)
    form: list[Field] = field(default_factory=list)
    json: list[Field] = field(default_factory=list)
    # A JSON body that is no object, such as a list of messages.
    whole_body: Field | None = None
    # The variable that the app compares a caller's credentials with, if its code shows one.
    key_variable: str | None = None

    @property
    def all(self) -> list[Field]:
        """Return the fields of all the parts."""
        body = [self.whole_body] if self.whole_body else self.json
        return [*body, *self.form, *self.query, *self.path, *self.headers]


def request_fields(route: Route, framework: str) -> RequestFields:
    """Return what the route takes."""
    reader = _RequestReader(route)
    if framework == FASTAPI:
        reader.read_parameters()
    reader.read_code()
    return reader.fields


class _RequestReader:
    """Reads one route's parameters, as FastAPI does, and the keys that its code looks up."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self.fields = RequestFields()
        for found in PATH_PARAMETER.finditer(route.path):
            name = found["fastapi"] or found["flask"]
            self.fields.path.append(Field(name, "number" if found["type"] == "int" else "text"))
        self._bodies: list[Field] = []
        self._is_embedded = False
        # The parameter that takes the body as a plain mapping, if there is one.
        self._mapping_name: str | None = None
        self._functions = [route.handler]

    def read_parameters(self) -> None:
        """Sort the parameters of the route and of its dependencies into the parts of a request."""
        self._read_function(self._route.handler, _MOST_DEPTH)
        for declaration in self._route.declarations:
            listed = declaration.argument(None, "dependencies")
            for each in listed.node.elts if listed and isinstance(listed.node, ast.List) else ():
                self._read_dependency(declaration.at(each), _MOST_DEPTH)
        if len(self._bodies) != 1 or self._is_embedded:
            self.fields.json = self._bodies
        elif self._bodies[0].kind == "object":
            self.fields.json = self._bodies[0].parts
        else:
            self.fields.whole_body = self._bodies[0]

    def read_code(self) -> None:
        """Add the keys that the route looks up in the request, and those that its helpers do."""
        handler = self._route.handler
        names = [node for node in ast.walk(handler.node) if isinstance(node, ast.Name)]
        helpers = {name.id: handler.at(name).function() for name in names}
        for function in [*self._functions, *filter(None, helpers.values())]:
            nodes = [node for node in ast.walk(function.node) if isinstance(node, ast.expr)]
            for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)):
                self._read_use(function.at(node))

    def _read_function(self, function: Expression, depth: int) -> None:
        for name, annotation, default in _parameters_of(function):
            dependency = marker_of(annotation, default, _DEPENDENCIES)
            if dependency:
                self._read_dependency(dependency, depth - 1)
            elif not (annotation and last_name(annotation.node) in _GIVEN_TYPES):
                marker = marker_of(annotation, default)
                declared = declared_field(name, annotation, default)
                self._add_parameter(declared, marker)

    def _read_dependency(self, call: Expression, depth: int) -> None:
        needed = call.argument(0, "dependency")
        if needed is None or not depth:
            return
        function = needed.function()
        if function:
            headers = len(self.fields.headers)
            self._functions.append(function)
            self._read_function(function, depth)
            if len(self.fields.headers) > headers:
                self.fields.key_variable = self.fields.key_variable or _secret_in(function)
        for scheme in needed.assigned():
            name = scheme.argument(None, "name")
            if last_name(scheme.node) in _BEARER_SCHEMES and isinstance(scheme.node, ast.Call):
                self.fields.headers.append(Field("Authorization", "text"))
            elif last_name(scheme.node) == "APIKeyHeader" and name:
                self.fields.headers.append(Field(name.text() or "X-API-Key", "text"))

    def _add_parameter(self, declared: Field, marker: Expression | None) -> None:
        fields = self.fields
        place = last_name(marker.node) if marker else None
        in_path = next((each for each in fields.path if each.name == declared.name), None)
        if in_path:
            in_path.kind = declared.kind
            in_path.choices = declared.choices
        elif place == "Header":
            declared.name = declared.name.replace("_", "-")
            fields.headers.append(declared)
        elif place in ("Form", "File") or declared.kind == "file":
            declared.kind = "file" if place == "File" else declared.kind
            fields.form += declared.parts or [declared]
        elif place == "Body" or (place is None and declared.kind in ("object", "list")):
            self._bodies.append(declared)
            self._is_embedded |= bool(marker and marker.argument(None, "embed"))
            if declared.kind == "object" and not declared.parts:
                self._mapping_name = declared.name
        elif place != "Cookie":
            fields.query += declared.parts or [declared]

    def _read_use(self, use: Expression) -> None:
        self._place_of(use, _MOST_DEPTH)
        if not isinstance(use.node, ast.Call):
            return
        # As in `Chat(**data)` and `Chat.model_validate(data)`.
        named = use.node.func
        given = [keyword.value for keyword in use.node.keywords if keyword.arg is None]
        if isinstance(named, ast.Attribute) and named.attr in _PARSERS:
            named = named.value
            given = use.node.args
        model = use.at(named).class_() if given else None
        place = self._place_of(use.at(given[0]), _MOST_DEPTH) if model else None
        if model and place is not None and not place:
            place += model_fields(model).values()

    def _place_of(self, expression: Expression, depth: int) -> list[Field] | None:
        """Return the fields within the part of the request that an expression stands for.

        A key that is looked up on the way there is added to the request.
        """
        for each in expression.assigned() if depth else ():
            node = each.node
            source = dotted_name(node.func if isinstance(node, ast.Call) else node)
            if source[-2:-1] in (("request",), ("req",)) and source[-1] in _PARTS_BY_ATTRIBUTE:
                part: list[Field] = getattr(self.fields, _PARTS_BY_ATTRIBUTE[source[-1]])
                if not (source[-1] == "json" and self._bodies):
                    return part
            if isinstance(node, ast.Name) and node.id == self._mapping_name:
                return self.fields.json
            looked_up = self._looked_up(each, depth)
            if looked_up:
                return looked_up.parts
        return None

    def _looked_up(self, use: Expression, depth: int) -> Field | None:
        """Return the field that `data["key"]` or `data.get("key")` reads."""
        match use.node:
            case ast.Subscript(value=mapping, slice=key, ctx=ast.Load()):
                is_required = True
            case ast.Call(func=ast.Attribute(value=mapping, attr="get"), args=[key, *_]):
                is_required = False
            case _:
                return None
        name = use.at(key).text()
        place = self._place_of(use.at(mapping), depth - 1) if name else None
        if name is None or place is None:
            return None
        known = next((each for each in place if each.name == name), None)
        if known is None:
            known = Field(name, is_required=is_required)
            place.append(known)
        return known


def _parameters_of(
    function: Expression,
) -> Iterator[tuple[str, Expression | None, Expression | None]]:
    """Yield the name, the annotation and the default of each of a function's parameters."""
    node = function.node
    assert isinstance(node, Function)
    positional = positional_parameters(node)
    without_default: list[ast.expr | None] = [None] * (len(positional) - len(node.args.defaults))
    defaults = [*without_default, *node.args.defaults, *node.args.kw_defaults]
    # These are evaluated outside the function, where a parameter hides no name.
    outside = Expression(node, function.scopes[1:], function.program)
    for parameter, default in zip([*positional, *node.args.kwonlyargs], defaults, strict=True):
        annotation = outside.at(parameter.annotation) if parameter.annotation else None
        if parameter.arg != "self":
            yield parameter.arg, annotation, outside.at(default) if default else None


def _secret_in(function: Expression) -> str | None:
    """Return the name of a secret variable that a function reads, itself or through a constant."""
    for node in ast.walk(function.node):
        for value in function.at(node).assigned():
            for inner in ast.iter_child_nodes(value.node):
                name = inner.value if isinstance(inner, ast.Constant) else None
                if isinstance(name, str) and _VARIABLE.fullmatch(name) and names_a_secret(name):
                    return name
    return None
