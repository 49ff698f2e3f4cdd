"""The tree of commands, grouped by task."""

from importlib import import_module
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperGroup

from gatewright.cli.helps import PlainCommand


class _Group(NamedTuple):
    help: str
    module: str
    commands: str


# Each is a function of the same name in a module of this package, or a group of such functions.
TASKS: dict[str, dict[str, str | _Group]] = {
    "Every day": {
        "gate": "measure",
        "run": "measure",
        "baseline": _Group("Record and inspect the baselines.", "baseline", "update diff show"),
        "status": "releasing",
        "validate": "project",
        "compile": "project",
    },
    "Getting started": {
        "init": "project",
        **dict.fromkeys(("learn", "import", "doctor"), "starting"),
    },
    "When a gate fails": {
        "diagnose": "diagnosing",
        "report": "artifacts",
        "compare": "analyse",
        **dict.fromkeys(("propose", "patch-template"), "diagnosing"),
        "artifacts": _Group(
            "List, show, export and prune stored runs.", "artifacts", "list show export judge prune"
        ),
    },
    "Writing evals": {
        "brief": _Group("Say what better means.", "briefs", "start draft finalize packet"),
        "evals": _Group(
            "Generate, review and approve evals.", "evals", "generate expand review approve"
        ),
        "human-review": _Group("Settle what only a person can.", "reviews", "list answer apply"),
        "redteam": _Group("Test your own agent with hostile input.", "redteam", "generate report"),
        "scorer": _Group(
            "Write, try out and calibrate scorers.", "scorers", "template lint schema calibrate"
        ),
        **dict.fromkeys(("score", "rescore"), "measure"),
        "route-policy": _Group(
            "Write and review the route policies of dialogues.",
            "dialogues",
            "template draft lint explain benchmark review",
        ),
        "path-compare": "dialogues",
    },
    "Experiments": dict.fromkeys(
        ("matrix", "ablate", "factorial", "optimize", "experiment"), "experiments"
    ),
    "Releasing": {
        **dict.fromkeys(("check", "promote"), "releasing"),
        "assurance": _Group(
            "Gather the evidence for a release.", "assurance", "report check verify"
        ),
    },
    "Skills and workloads": {
        **dict.fromkeys(("lint", "contracts", "new"), "definitions"),
        "variants": "variants",
        **dict.fromkeys(("draw", "packs"), "project"),
    },
    "Setting up CI": {
        "power": "analyse",
        **dict.fromkeys(("plan", "codeowners"), "project"),
        "ci": _Group(
            "Steps of the generated workflows.", "ci", "plan plan-refresh verdict comment propose"
        ),
    },
}
_COMMANDS = {name: entry for commands in TASKS.values() for name, entry in commands.items()}


class _ByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _COMMANDS))
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(n.ljust(width), self.commands[n].help) for n in names])


def command_tree(wanted: str | None = None) -> typer.Typer:
    """With only the `wanted` command, if there is one of that name, since each slows the start."""
    app = _group("Pull-request checks for LLM agents.", _ByTask)
    app.info.epilog = "Exit codes: 0 done, 1 bad input, 2 not measured, 3 a check failed."
    app.callback()(_options)
    for name in [wanted] if wanted and wanted in _COMMANDS else _COMMANDS:
        if isinstance(entry := _COMMANDS[name], str):
            _add(app, entry, name)
        else:
            app.add_typer(group := _group(entry.help), name=name)
            for each in entry.commands.split():
                _add(group, entry.module, each)
    return app


def _group(help: str, cls: type[TyperGroup] = TyperGroup) -> typer.Typer:
    return typer.Typer(
        help=help,
        cls=cls,
        # Plain help starts in half the time.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _add(group: typer.Typer, module: str, name: str) -> None:
    # `list` and `import` are Python's own.
    function = name.replace("-", "_") + "_" * (name in ("list", "import"))
    group.command(name, cls=PlainCommand)(
        getattr(import_module(f"gatewright.cli.{module}"), function)
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gatewright {version('gatewright')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
