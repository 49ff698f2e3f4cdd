"""The one place where errors become exit codes."""

import errno
import gc
import io
import signal
import sys
from functools import partial
from types import FrameType

import typer

from gatewright.cli.output import Exit, output
from gatewright.cli.tree import command_tree
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, NotMeasured

_INTERRUPTED = 128 + signal.SIGINT
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
            has_run = "gatewright.runtime.running.measuring" in sys.modules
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
