"""The command tree, and the one place where errors become exit codes."""

import errno
import gc
import io
import signal
import sys
from functools import partial
from types import FrameType
from typing import Annotated

import typer

from gatewright.cli import analyse, baseline, ci, dialogues, measure, project, scorers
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


app = _group(
    "Pull-request checks for LLM agents.\n\n"
    "Exit codes: 0 done, 1 bad input, 2 something was not measured, 3 a check failed."
)
for command in (project.init, project.validate, project.compile, measure.run, measure.gate):
    app.command()(command)

baselines = _group("Record and inspect the committed baselines.")
for subcommand in (baseline.update, baseline.diff, baseline.show):
    baselines.command()(subcommand)
app.add_typer(baselines, name="baseline")
for aid in (
    analyse.compare,
    analyse.power,
    measure.score,
    measure.rescore,
    dialogues.path_compare,
    project.plan,
    project.codeowners,
):
    app.command()(aid)

own_scorers = _group("Write, try out and calibrate scorers.")
for helper in (scorers.template, scorers.lint, scorers.schema, scorers.calibrate):
    own_scorers.command()(helper)
app.add_typer(own_scorers, name="scorer")

policies = _group("Write and review the route policies of dialogues.")
for task in (
    dialogues.template,
    dialogues.draft,
    dialogues.lint,
    dialogues.explain,
    dialogues.benchmark,
    dialogues.review,
):
    policies.command()(task)
app.add_typer(policies, name="route-policy")

steps = _group("Steps of the generated workflows.")
for step in (ci.plan, ci.plan_refresh, ci.verdict, ci.comment, ci.propose):
    steps.command()(step)
app.add_typer(steps, name="ci")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gatewright {version('gatewright')}")
        raise typer.Exit


@app.callback()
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
    gc.set_threshold(100_000, 20, 100)
    code = _run()
    gc.freeze()
    sys.exit(code)


def _run() -> int:
    try:
        code = int(app(prog_name="gatewright", standalone_mode=False) or 0)
        if code == _INTERRUPTED:
            print("Interrupted. --resume keeps any trials that had ended.", file=sys.stderr)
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
