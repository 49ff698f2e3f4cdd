"""The log of a trial, which is all that is printed in its worker."""

from __future__ import annotations

import io
import os
import sys

from gatewright.runtime.worker.wire import Wire, outage_message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STANDARD_OUTPUT = 1
_STANDARD_ERROR = 2
# Agents wrap and detach their streams to choose an encoding, so the originals are kept alive here.
_streams: list[io.TextIOWrapper] = []


class _LogFile(io.FileIO):
    """Standard error, noting that it was written to."""

    is_written = False

    def write(self, data: Any, /) -> int:
        _LogFile.is_written = True
        return super().write(data)


def redirect_prints() -> None:
    """Send all that is printed to standard error, which the runner reads as the log."""
    os.dup2(_STANDARD_ERROR, _STANDARD_OUTPUT)
    sys.stdout = _open_stream()
    sys.stderr = _open_stream()


def flush_log() -> None:
    """Write out what has been printed, whatever the agent has done to its streams."""
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (`suppress` costs more than the rest of an instant trial)
            stream.flush()
        except Exception:
            pass


def take_has_printed() -> bool:
    """Return whether anything was printed since this was last asked."""
    has_printed = _LogFile.is_written
    _LogFile.is_written = False
    return has_printed


def report_failure(error: BaseException) -> Wire:
    """Write an exception's traceback to the log, and return the error or outage to send."""
    import traceback

    from gatewright.runtime.contract.outages import find_outage

    flush_log()
    # The first frame is that of the worker's own `try`.
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    lines = traceback.format_exception(type(error), error, frames)
    os.write(_STANDARD_ERROR, "".join(lines).encode(errors="backslashreplace"))
    _LogFile.is_written = False
    outage = find_outage(error)
    if outage:
        return outage_message(outage)
    failure: Wire = {"error": describe_error(error)}
    failed_import = describe_failed_import(error)
    if failed_import:
        failure["failed_import"] = failed_import
    return failure


def describe_error(error: BaseException) -> str:
    """Return an exception's type, and its message if it has one."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def describe_failed_import(error: BaseException) -> str | None:
    """Return the traceback of any failed import behind an error, with one line of its message."""
    import traceback

    from gatewright.runtime.contract.outages import find_failed_import

    failed = find_failed_import(error)
    if failed is None:
        return None
    kind = "ModuleNotFoundError" if isinstance(failed, ModuleNotFoundError) else "ImportError"
    message = str(failed).strip().partition("\n")[0]
    return "".join([*traceback.format_tb(failed.__traceback__), f"{kind}: {message}"])


def _open_stream() -> io.TextIOWrapper:
    buffered = io.BufferedWriter(_LogFile(_STANDARD_ERROR, "w", closefd=False))
    stream = io.TextIOWrapper(buffered, "utf-8", "backslashreplace", line_buffering=True)
    _streams.append(stream)
    return stream
