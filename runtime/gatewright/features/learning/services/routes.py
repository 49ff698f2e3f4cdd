"""Find the apps of a repository, and each one's routes under their whole paths."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gatewright.features.learning.findings import FoundItem
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.syntax import (
    Function,
    docstring_summary,
    last_name,
    methods_of,
)
from gatewright.features.learning.services.expressions import Expression

FASTAPI = "fastapi"
FLASK = "flask"
_APPS = ("FastAPI", "Flask")
_ROUTERS = ("APIRouter", "Blueprint")
_METHODS = ("get", "post", "put", "patch")
_DECORATORS = (*_METHODS, "route", "api_route")
_PREFIX_KEYWORDS = ("prefix", "url_prefix")


@dataclass(frozen=True)
class Route:
    """One method and path that an app answers."""

    method: str
    path: str
    handler: Expression
    # The call that declares it, and then those that make and include the routers above it.
    declarations: tuple[Expression, ...]
    # Whether some part of the path could not be read, and is left out.
    is_path_guessed: bool = False

    @property
    def function(self) -> Function:
        """Return the function that answers it."""
        assert isinstance(self.handler.node, Function)
        return self.handler.node

    @property
    def item(self) -> FoundItem:
        """Return its function's name and place."""
        function = self.function
        file = self.handler.scopes[0].file
        return FoundItem(function.name, file, function.lineno, docstring_summary(function))

    def below(self, prefix: str | None, *declarations: Expression) -> "Route":
        """Return it under a prefix, which is None if it cannot be read."""
        path = (prefix or "").rstrip("/") + self.path
        is_guessed = self.is_path_guessed or prefix is None
        return Route(
            self.method, path, self.handler, (*self.declarations, *declarations), is_guessed
        )


class App(NamedTuple):
    """A FastAPI or Flask app that no other one mounts."""

    framework: str
    # The call that makes it.
    creation: Expression
    routes: list[Route]

    @property
    def file(self) -> Path:
        """Return the module in which it is made."""
        return self.creation.scopes[0].file


@dataclass(eq=False)
class _Router:
    """An app, a router or a blueprint."""

    framework: str
    creation: Expression
    routes: list[Route] = field(default_factory=list)
    # Those that it includes, each with the call that does so.
    included: list[tuple["_Router", Expression]] = field(default_factory=list)

    @property
    def is_app(self) -> bool:
        return last_name(self.creation.node) in _APPS


def find_apps(program: Program) -> list[App]:
    """Return the apps, with all the routes that the code shows."""
    files = program.importing_library(lambda package: package in (FASTAPI, FLASK))
    finder = _RouterFinder()
    expressions = [
        Expression(node, (definition,), program)
        for definition in program.definitions_in(sorted(files))
        for node in definition.nodes
        if isinstance(node, ast.Call | Function)
    ]
    for expression in expressions:
        finder.note_creation(expression)
    for expression in expressions:
        finder.note_use(expression)
    return finder.apps()


class _RouterFinder:
    """Gathers routers by the calls that make them, and then what is added to each."""

    def __init__(self) -> None:
        self._routers: dict[ast.AST, _Router] = {}
        self._apps: dict[str, list[_Router]] = defaultdict(list)

    def note_creation(self, call: Expression) -> None:
        """Note a call, if it makes an app or a router."""
        if isinstance(call.node, ast.Call) and last_name(call.node) in (*_APPS, *_ROUTERS):
            framework = call.at(call.node.func).reference.library_name.partition(".")[0]
            if framework in (FASTAPI, FLASK):
                router = _Router(framework, call)
                self._routers[call.node] = router
                if router.is_app:
                    self._apps[framework].append(router)

    def note_use(self, expression: Expression) -> None:
        """Note a function with a route's decorator, or a call that adds to a router."""
        node = expression.node
        if isinstance(node, Function):
            for decorator in node.decorator_list:
                if last_name(decorator) in _DECORATORS:
                    self._add_route(expression.at(decorator), expression.entered())
        elif last_name(node) in ("add_api_route", "add_url_rule"):
            self._add_view(expression)
        elif last_name(node) in ("include_router", "register_blueprint", "mount"):
            place = 1 if last_name(node) == "mount" else 0
            outer = self._receiver_of(expression)
            inner = self._router(expression.argument(place, "router", "blueprint", "app"))
            if outer and inner:
                outer.included.append((inner, expression))

    def apps(self) -> list[App]:
        """Return the outermost apps."""
        routers = self._routers.values()
        included = {inner for router in routers for inner, _ in router.included}
        outermost = [router for router in routers if router not in included]
        apps = []
        for app in (router for router in outermost if router.is_app):
            routes = list(_routes_of(app, "", set()))
            # A router that is included in a way that cannot be read belongs to the only app.
            for stray in outermost if self._apps[app.framework] == [app] else ():
                if not stray.is_app and stray.framework == app.framework:
                    found = _routes_of(stray, _prefix_in(stray.creation), set())
                    routes += [route.below(None) for route in found]
            apps.append(App(app.framework, app.creation, routes))
        return apps

    def _router(self, expression: Expression | None) -> _Router | None:
        origins = expression.origins() if expression else []
        found = (self._routers[each.node] for each in origins if each.node in self._routers)
        return next(found, None)

    def _receiver_of(self, call: Expression) -> _Router | None:
        """Return the router whose method is called."""
        match call.node:
            case ast.Call(func=ast.Attribute(value=receiver)):
                apps = [app for apps in self._apps.values() for app in apps]
                # As in `def register_routes(app)`, or `app = Middleware(app)`.
                is_the_app = last_name(receiver) == "app" and len(apps) == 1
                return self._router(call.at(receiver)) or (apps[0] if is_the_app else None)
        return None

    def _add_view(self, call: Expression) -> None:
        """Add a function, or the methods of a class, that a call makes a route of."""
        place = 1 if last_name(call.node) == "add_api_route" else 2
        view = call.argument(place, "view_func") or call.argument(None, "endpoint")
        handler = view.function() if view else None
        if handler:
            self._add_route(call, handler)
        elif view and isinstance(view.node, ast.Call) and isinstance(view.node.func, ast.Attribute):
            # As in `Chat.as_view("chat")`.
            owner = view.at(view.node.func.value).class_()
            if owner and isinstance(owner.node, ast.ClassDef):
                for method in methods_of(owner.node):
                    self._add_route(call, owner.at(method).entered(), [method.name])

    def _add_route(
        self, call: Expression, handler: Expression, methods: list[str] | None = None
    ) -> None:
        router = self._receiver_of(call)
        written = call.argument(0, "path", "rule")
        path = written.text() if written else None
        if router is None or path is None:
            return
        if path and not path.startswith("/"):
            path = f"/{path}"
        for method in methods or _methods_in(call):
            if method in _METHODS:
                router.routes.append(Route(method.upper(), path, handler, (call,)))


def _routes_of(router: _Router, prefix: str | None, above: set[_Router]) -> Iterator[Route]:
    """Yield a router's routes, and those of all that it includes, under this prefix."""
    routes = list(router.routes)
    for inner, call in router.included:
        if inner is not router and inner not in above:
            inner_prefix = _prefix_of_included(inner, call)
            found = _routes_of(inner, inner_prefix, above | {router})
            routes += [route.below("", call) for route in found]
    for route in routes:
        yield route.below(prefix, router.creation)


def _prefix_of_included(inner: _Router, call: Expression) -> str | None:
    own = _prefix_in(inner.creation)
    if last_name(call.node) == "mount":
        path = call.argument(0, "path")
        given = path.text() if path else None
    else:
        given = _prefix_in(call)
    if inner.framework == FLASK:
        # Flask's prefix takes the place of the blueprint's own, where FastAPI's is added.
        return given if call.argument(None, *_PREFIX_KEYWORDS) else own
    return None if given is None or own is None else given.rstrip("/") + own


def _prefix_in(call: Expression) -> str | None:
    """Return the prefix that a call gives, which may be empty, or None if it cannot be read."""
    prefix = call.argument(None, *_PREFIX_KEYWORDS)
    return prefix.text() if prefix else ""


def _methods_in(call: Expression) -> list[str]:
    if last_name(call.node) in _METHODS:
        return [last_name(call.node)]
    methods = call.argument(None, "methods")
    for listed in methods.assigned() if methods else ():
        if isinstance(listed.node, ast.List | ast.Tuple | ast.Set):
            return [(listed.at(each).text() or "").lower() for each in listed.node.elts]
    return ["get"]
