"""Choose the route behind which an app has its agent, and describe that as an `http` agent."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.drafts import DraftMapping, without_empty_values
from gatewright.features.learning.findings import FoundAgent, FoundItem, LeftOut, needs_own_project
from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.libraries import calls_models, has_model_url
from gatewright.features.learning.python_agents.describing import describe_code
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.syntax import Function, all_nodes, string_value
from gatewright.features.learning.services.parameters import request_fields
from gatewright.features.learning.services.replies import reply_fields, reply_form
from gatewright.features.learning.services.requests import SESSION_NAME, RequestDraft, plain_name
from gatewright.features.learning.services.routes import App, Route, find_apps
from gatewright.features.learning.services.starting import AppName, name_to_serve
from gatewright.features.learning.surveying import Survey

_ORIGIN = "http://127.0.0.1:{port}"
_LIKE_AN_AGENT = re.compile(r"chat|(?<!t)ask|answer|agent|assistant|reply|complet(ion|e$)|invoke")
_MAY_BE_AN_AGENT = re.compile(r"message|query|question|generate|respond|run|stream|convers")
_LIKE_A_CHORE = re.compile(
    r"upload|ingest|embed|index|reset|clear|delete|feedback|title|moderat|transcri|login|history"
)
_HEALTH = re.compile(r"_*(health[\w-]*|ready\w*|readiness|live\w*|ping|status|up)")
_MAKES_SESSION = re.compile(r".*/(sessions?|threads?|conversations?|chats)(/(new|create|start))?/?")
_MOST_OTHER_ROUTES = 3


@dataclass(frozen=True)
class FoundService:
    """An app, with the routes that may have an agent behind them."""

    app: App
    # The likeliest first.
    routes: list[Route]
    # None if the app is made only where no server can load it.
    served: AppName | None
    # Whether the code of the first route leads to a model's client.
    reaches_model: bool

    @property
    def item(self) -> FoundItem:
        """Return the name and the place of the route that is drafted."""
        return self.routes[0].item


def find_services(program: Program) -> Iterator[FoundService]:
    """Yield each app that has a route which takes a user's text, and seems to answer it."""
    for app in find_apps(program):
        with_model = _routes_with_model(app, program)
        routes = [
            route
            for route in app.routes
            if (route in with_model or _LIKE_AN_AGENT.search(_words_of(route)))
            and RequestDraft(request_fields(route, app.framework)).can_be_sent
        ]
        routes.sort(key=lambda route: _likelihood(route, route in with_model), reverse=True)
        if routes:
            served = name_to_serve(app, routes[0], program)
            yield FoundService(app, routes, served, routes[0] in with_model)


def obstacle_to_starting(service: FoundService, survey: Survey, program: Program) -> LeftOut | None:
    """Return the reason why a manifest could not start the app, if there is one."""
    if service.served is None:
        advice = "assign the app to a top-level name, as in `app = create_app(...)`"
        return LeftOut(service.item, "no server can load its app by a name", advice)
    file = service.served.file
    folder = survey.other_projects.get(file) or program.import_folder(file)
    if folder != survey.root:
        return needs_own_project(service.item, folder, survey.root)
    if program.layout.module_name(file) is None:
        advice = "move its app to a module whose name has only letters, digits and `_`"
        return LeftOut(service.item, f"`{file.name}` cannot be imported by its name", advice)
    return None


def describe_service(service: FoundService, root: Path, program: Program) -> FoundAgent:
    """Describe the agent that the http adapter would start and call."""
    app = service.app
    route = service.routes[0]
    assert service.served
    starts = [program.namespace(service.served.file).script, *app.creation.scopes]
    agent = describe_code(route.item, [*starts, *route.handler.scopes], None, root, program)
    agent.id = "service"

    request = RequestDraft(request_fields(route, app.framework))
    sent = request.keys(route.path)
    reply = reply_form(route)
    usual_method = "POST" if sent["body"] else "GET"
    keys: DraftMapping = {
        "start": service.served.command(app.framework, root, program),
        "ready": _health_path(app),
        "url": f"{_ORIGIN}{sent['url']}",
        "method": None if route.method == usual_method else route.method,
        "headers": sent["headers"],
        "body": sent["body"],
        "output": reply.output,
        "event": reply.event,
    }
    if "{session}" in str(sent):
        keys |= _session_keys(app)
    agent.service = without_empty_values(keys)
    agent.notes += [*_notes(service), *request.notes(), *filter(None, [reply.note])]
    return agent


def _notes(service: FoundService) -> Iterator[str]:
    route = service.routes[0]
    others = [f"`{each.method} {each.path}`" for each in service.routes if each.path != route.path]
    if others:
        listed = ", ".join(others[:_MOST_OTHER_ROUTES])
        yield f"It calls `{route.method} {route.path}`. The agent may also be behind {listed}."
    if not service.reaches_model:
        yield f"Check `{route.path}`, which was chosen by its name: no model is seen behind it."
    if route.is_path_guessed:
        yield "Check `url`: the code does not show the whole prefix of its router."


def _words_of(route: Route) -> str:
    """Return the route's name and the end of its path, which say more of it than its prefixes."""
    return f"{route.function.name} {route.path.rstrip('/').rpartition('/')[2]}".lower()


def _likelihood(route: Route, reaches_model: bool) -> tuple[bool, ...]:
    words = _words_of(route)
    return (
        not _LIKE_A_CHORE.search(words),
        reaches_model,
        bool(_LIKE_AN_AGENT.search(words)),
        bool(_MAY_BE_AN_AGENT.search(words)),
        route.method == "POST",
        not reply_form(route).is_stream,
    )


def _routes_with_model(app: App, program: Program) -> list[Route]:
    """Return the routes whose own code leads to a model's client or a framework."""
    # An app or a router uses all its routes, and so would lead each of them to every other.
    routers = {
        scope for route in app.routes for each in route.declarations for scope in each.scopes
    }

    def uses(definition: TopLevelName) -> Iterator[TopLevelName]:
        return (used for used in program.uses(definition) if used not in routers)

    starts = [_with_enclosed_values(route) for route in app.routes]
    code = reachable(starts, uses)
    users: dict[TopLevelName, list[TopLevelName]] = defaultdict(list)
    for definition in code:
        for used in uses(definition):
            users[used].append(definition)
    direct = [definition for definition in code if _calls_a_model(definition, program)]
    with_model = set(reachable(direct, users.__getitem__))

    found = [route for route, start in zip(app.routes, starts, strict=True) if start in with_model]
    if found or not any(map(calls_models, _libraries_of(app, program))):
        return found
    # The model may be kept where no name leads, as in `app.state`.
    return [route for route in app.routes if _is_named_like_an_agent(route)]


def _calls_a_model(definition: TopLevelName, program: Program) -> bool:
    # The path of a route itself may look like a model's, as `/api/chat` does.
    functions = [node for node in definition.nodes if isinstance(node, Function)]
    in_decorators = set(all_nodes(each for node in functions for each in node.decorator_list))
    texts = (string_value(node) or "" for node in definition.nodes if node not in in_decorators)
    return program.uses_model_library(definition) or any(map(has_model_url, texts))


def _is_named_like_an_agent(route: Route) -> bool:
    words = _words_of(route)
    return bool(_LIKE_AN_AGENT.search(words) or _MAY_BE_AN_AGENT.search(words))


def _libraries_of(app: App, program: Program) -> set[str]:
    files = program.imported_by([app.file, *(route.item.file for route in app.routes)])
    return {library for file in files for library in program.libraries(file)}


def _with_enclosed_values(route: Route) -> TopLevelName:
    """Return a route's function, with what its names stand for in a factory around it."""
    own, *enclosing = route.handler.scopes
    names = {node.id for node in own.nodes if isinstance(node, ast.Name)} - own.locals.keys()
    values = [
        value for scope in enclosing for name in names for value in scope.locals.get(name, ())
    ]
    return TopLevelName(own.name, own.file, own.line, code=[*own.code, *values])


def _needs_nothing(route: Route, app: App) -> bool:
    return not any(field.is_required for field in request_fields(route, app.framework).all)


def _health_path(app: App) -> str | None:
    paths = [
        route.path
        for route in app.routes
        if route.method == "GET"
        and _HEALTH.fullmatch(route.path.rstrip("/").rpartition("/")[2])
        and _needs_nothing(route, app)
    ]
    return min(paths, key=lambda path: ("ready" not in path, "health" not in path), default=None)


def _session_keys(app: App) -> DraftMapping:
    """Return the keys for an app that issues its own session ids, from a route for that."""
    for route in app.routes:
        if route.method == "POST" and _MAKES_SESSION.fullmatch(route.path):
            names = [field.name for field in reply_fields(route)]
            ids = [name for name in names if name == "id" or SESSION_NAME.match(plain_name(name))]
            fields = request_fields(route, app.framework)
            needed = [*fields.json, *fields.form, *fields.query, *fields.path]
            if ids and not any(field.is_required for field in needed):
                return {"session_url": route.path, "session": ids[0]}
    return {}
