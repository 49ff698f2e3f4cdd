"""The command tree, and the one place where errors become exit codes."""

import errno
import gc
import io
import signal
import sys
from functools import partial
from importlib import import_module
from types import FrameType
from typing import Annotated, NamedTuple

import typer

from gatewright.cli.output import Exit, output
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, NotMeasured

_INTERRUPTED = 128 + signal.SIGINT
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _group(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        # Plain help starts in half the time.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


class _Group(NamedTuple):
    help: str
    module: str
    commands: str


# Each is a function of the same name in a module of this package, or a group of such functions.
_COMMANDS: dict[str, str | _Group] = {
    "init": "project",
    "validate": "project",
    "compile": "project",
    "run": "measure",
    "gate": "measure",
    "compare": "analyse",
    "power": "analyse",
    "score": "measure",
    "rescore": "measure",
    "path-compare": "dialogues",
    "status": "releasing",
    "report": "artifacts",
    "diagnose": "diagnosing",
    "propose": "diagnosing",
    "patch-template": "diagnosing",
    "check": "releasing",
    "promote": "releasing",
    **dict.fromkeys(("matrix", "ablate", "factorial", "optimize", "experiment"), "experiments"),
    "lint": "definitions",
    "contracts": "definitions",
    "new": "definitions",
    "variants": "variants",
    "packs": "project",
    "plan": "project",
    "draw": "project",
    "codeowners": "project",
    "baseline": _Group(
        "Record and inspect the committed baselines.", "baseline", "update diff show"
    ),
    "artifacts": _Group(
        "List, show, export and prune stored runs.", "artifacts", "list show export judge prune"
    ),
    "assurance": _Group("Gather the evidence for a release.", "assurance", "report check verify"),
    "evals": _Group(
        "Generate, review and approve evals.", "evals", "generate expand review approve"
    ),
    "brief": _Group("Say what better means for an agent.", "briefs", "start draft finalize packet"),
    "human-review": _Group("Settle what only a person can.", "reviews", "list answer apply"),
    "redteam": _Group("Test your own agent with hostile input.", "redteam", "generate report"),
    **dict.fromkeys(("learn", "doctor", "import"), "starting"),
    "scorer": _Group(
        "Write, try out and calibrate scorers.", "scorers", "template lint schema calibrate"
    ),
    "route-policy": _Group(
        "Write and review the route policies of dialogues.",
        "dialogues",
        "template draft lint explain benchmark review",
    ),
    "ci": _Group(
        "Steps of the generated workflows.", "ci", "plan plan-refresh verdict comment propose"
    ),
}


def command_tree(wanted: str | None = None) -> typer.Typer:
    """With only the `wanted` command, if there is one of that name, since each slows the start."""
    app = _group(
        "Pull-request checks for LLM agents.\n\n"
        "Exit codes: 0 done, 1 bad input, 2 something was not measured, 3 a check failed."
    )
    app.callback()(_options)
    for name in [wanted] if wanted and wanted in _COMMANDS else _COMMANDS:
        if isinstance(entry := _COMMANDS[name], str):
            _add(app, entry, name)
        else:
            app.add_typer(group := _group(entry.help), name=name)
            for each in entry.commands.split():
                _add(group, entry.module, each)
    return app


def _add(group: typer.Typer, module: str, name: str) -> None:
    # `list` and `import` are Python's own.
    function = name.replace("-", "_") + "_" * (name in ("list", "import"))
    group.command(name)(getattr(import_module(f"gatewright.cli.{module}"), function))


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


def _as_interrupt(number: int, frame: FrameType | None) -> None:
    """Leave as for Ctrl-C, even where a shell has told this process to ignore that."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def main() -> None:
    signal.signal(signal.SIGTERM, _as_interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A run builds many small records and few cycles, so frequent collections only cost time.
    gc.set_threshold(500_000, 20, 100)
    code = _run()
    gc.freeze()
    sys.exit(code)


def _run() -> int:
    try:
        app = command_tree(next(iter(sys.argv[1:]), None))
        code = int(app(prog_name="gatewright", standalone_mode=False) or 0)
        if code == _INTERRUPTED:
            has_run = "gatewright.runtime.measuring" in sys.modules
            advice = " --resume keeps any trials that had ended." * has_run
            print(f"Interrupted.{advice}", file=sys.stderr)
        return code
    except typer.TyperException as error:
        # Left to itself the parser would exit 2, which means unknown here.
        if "--json" in sys.argv:
            output.format = "json"
            output.refuse([Diagnostic(Code.USAGE, error.format_message(), "see --help")])
        else:
            getattr(error, "show", partial(print, error, file=sys.stderr))()
    except BadInput as error:
        output.refuse(error.diagnostics)
    except NotMeasured as error:
        output.say(f"unknown: {error}")
        output.document({"unknown": str(error)})
        return Exit.UNKNOWN
    except OSError as error:
        message = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        hint = "check the path and its permissions"
        if error.errno in _OUT_OF_SPACE:
            hint = "free some space; --resume then keeps the trials that had ended"
        output.refuse([Diagnostic(Code.UNREADABLE_FILE, message, hint)])
        if error.errno in _OUT_OF_SPACE:
            return Exit.UNKNOWN
    return Exit.BAD_INPUT
