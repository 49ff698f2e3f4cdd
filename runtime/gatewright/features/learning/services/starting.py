"""Work out the command that starts an app."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.syntax import (
    Function,
    positional_parameters,
    returned_values,
)
from gatewright.features.learning.services.expressions import Expression
from gatewright.features.learning.services.routes import FLASK, App, Route

_ADDRESS = ["--host", "127.0.0.1", "--port", "{port}"]


class AppName(NamedTuple):
    """A top-level name by which a server can load an app."""

    file: Path
    name: str
    is_factory: bool

    def command(self, framework: str, root: Path, program: Program) -> list[str]:
        """Return the command that serves it on the port that Gatewright chooses."""
        module = program.layout.module_name(self.file) or ""
        path = self.file.relative_to(root)
        is_in_src = path.parts[0] == "src" and module.partition(".")[0] != "src"
        if framework == FLASK:
            # Given a path, Flask finds the folder to import from.
            app = f"{path.as_posix() if is_in_src else module}:{self.name}"
            return ["flask", "--app", app, "run", *_ADDRESS]
        command = ["uvicorn", f"{module}:{self.name}"]
        if self.is_factory:
            command.append("--factory")
        if is_in_src:
            command += ["--app-dir", "src"]
        return command + _ADDRESS


def name_to_serve(app: App, route: Route, program: Program) -> AppName | None:
    """Return the name under which the app has this route, since its module imports all it needs."""
    needed = {route.item.file, *(each.scopes[0].file for each in route.declarations)}
    with_route = set.intersection(*(program.importing([file]) for file in needed))

    def rank(name: AppName) -> tuple[bool, ...]:
        is_imported = name.name not in program.namespace(name.file).definitions
        return name.file not in with_route, is_imported, name.is_factory

    files = sorted(program.importing([app.file]))
    names = [name for file in files for name in _names_of(app, file, program)]
    return min(names, key=rank, default=None)


def _names_of(app: App, file: Path, program: Program) -> Iterator[AppName]:
    namespace = program.namespace(file)
    for name in (*namespace.definitions, *namespace.imports):
        definition = program.resolve((name,), file).definition
        if definition is None:
            continue
        for value in definition.values:
            written = Expression(value, (definition,), program)
            if not isinstance(value, Function):
                if _gives(written, app):
                    yield AppName(file, name, is_factory=False)
            elif _needs_no_argument(value):
                results = map(written.at, returned_values(value))
                if any(_gives(result, app) for result in results):
                    yield AppName(file, name, is_factory=True)


def _gives(expression: Expression, app: App) -> bool:
    return any(origin.node is app.creation.node for origin in expression.origins())


def _needs_no_argument(function: Function) -> bool:
    has_defaults = len(positional_parameters(function)) == len(function.args.defaults)
    return has_defaults and None not in function.args.kw_defaults
