"""Run a command. This is the one place where errors become exit codes."""

import errno
import signal
import sys
from types import FrameType
from typing import Any

import typer

from gatewright.cli.streams import prepare_streams
from gatewright.cli.tree import command_tree
from gatewright.commands.output import output
from gatewright.commands.result import CommandResult, Exit
from gatewright.output.blocks import Line, Verbatim
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, NotMeasured

_INTERRUPTED = 128 + signal.SIGINT
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A command has imported this module only if it runs trials.
_RUN_SESSION_MODULE = "gatewright.runtime.running.session"
# The base of the parser's errors, which is click's in older versions of typer and its own in newer.
_PARSER_ERROR: type[Exception] = next(
    base for base in typer.BadParameter.__mro__ if Exception in base.__bases__
)


def run() -> int:
    """Run the command that the arguments name, and return its exit code."""
    signal.signal(signal.SIGTERM, _leave_as_for_ctrl_c)
    prepare_streams()
    return _run_reporting_errors()


def _leave_as_for_ctrl_c(number: int, frame: FrameType | None) -> None:
    """Call the handler of Ctrl-C, even where a shell has told this process to ignore that."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):
        handler = signal.default_int_handler
    handler(number, frame)


def _run_reporting_errors() -> int:
    try:
        return _run_command()
    except _PARSER_ERROR as error:
        # Left to itself the parser would exit 2, which means unknown here.
        _report_usage_error(error)
        return Exit.BAD_INPUT
    except BadInput as error:
        output.refuse(error.diagnostics)
        return Exit.BAD_INPUT
    except NotMeasured as error:
        output.finish(CommandResult([Line(f"unknown: {error}")], {"unknown": str(error)}))
        return Exit.UNKNOWN
    except OSError as error:
        output.refuse([_file_diagnostic(error)])
        return Exit.UNKNOWN if error.errno in _OUT_OF_SPACE else Exit.BAD_INPUT


def _run_command() -> int:
    first_argument = sys.argv[1] if len(sys.argv) > 1 else None
    app = command_tree(first_argument)
    exit_code = int(app(prog_name="gatewright", standalone_mode=False) or 0)
    if exit_code == _INTERRUPTED:
        message = "Interrupted."
        if _RUN_SESSION_MODULE in sys.modules:
            message += " --resume keeps any trials that had ended."
        output.warn([Verbatim(message)])
    return exit_code


def _report_usage_error(error: Any) -> None:
    if "--json" in sys.argv:
        output.choose(as_json=True)
        output.refuse([Diagnostic(Code.USAGE, error.format_message(), "see --help")])
    elif hasattr(error, "show"):
        error.show()
    else:
        output.warn([Verbatim(str(error))])


def _file_diagnostic(error: OSError) -> Diagnostic:
    message = f"{error.strerror}: {error.filename}" if error.filename else str(error)
    hint = "check the path and its permissions"
    if error.errno in _OUT_OF_SPACE:
        hint = "free some space; --resume then keeps the trials that had ended"
    return Diagnostic(Code.UNREADABLE_FILE, message, hint)
