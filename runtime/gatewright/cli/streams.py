"""Let the reader of the output leave early, as `head` does. That changes no file or exit code."""

import io
import os
import sys
from typing import Any, TextIO


def prepare_streams() -> None:
    """Make standard output and standard error take any text, whether or not it is still read."""
    sys.stdout = _tolerant(sys.stdout)
    sys.stderr = _tolerant(sys.stderr)


class _Pipe(io.FileIO):
    """A file that drops what is written to it once its reader has gone."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _tolerant(stream: TextIO | None) -> TextIO:
    if stream is None:
        # It was closed before the start, as by `>&-`.
        return open(os.devnull, "w", errors="backslashreplace")
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")
    if stream.isatty() or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    is_prompt = stream.line_buffering or stream.write_through
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=is_prompt)
