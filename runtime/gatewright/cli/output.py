"""Where a command's words go, and in which form."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from gatewright.spec.diagnostics import Diagnostic

if TYPE_CHECKING:
    from rich.text import Text

Format = Literal["text", "json", "github"]


class Exit(IntEnum):
    DONE = 0
    BAD_INPUT = 1
    UNKNOWN = 2
    FAILED = 3


@contextmanager
def _unless_closed(stream: TextIO) -> Iterator[None]:
    """A reader that leaves early, as `head` does, changes neither files nor the exit code."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Output:
    """With the format `json`, standard output gets one document and nothing else."""

    format: Format = "text"

    def choose(self, as_json: bool, format: Format = "text") -> None:
        self.format = "json" if as_json else format

    def say(self, text: str) -> None:
        """Our own words, which need no styling and so no import."""
        if self.format != "json":
            with _unless_closed(sys.stdout):
                print(text, flush=True)

    def show(self, lines: "Iterable[Text]", *, aside: bool = False) -> None:
        if self.format == "json" and not aside:
            return
        stream = sys.stderr if aside else sys.stdout
        if not (stream.isatty() or os.environ.keys() & {"FORCE_COLOR", "TTY_COMPATIBLE"}):
            with _unless_closed(stream):
                stream.writelines(f"{line.plain}\n" for line in lines)
                stream.flush()
            return
        from rich.console import Console

        from gatewright.reports.lines import folded

        console = Console(stderr=aside, soft_wrap=True)
        for line in lines:
            console.print(*folded(line, console.width) if stream.isatty() else [line], sep="\n")

    def document(self, value: Mapping[str, object], copy: Path | None = None) -> None:
        if copy:
            from gatewright.compiler.repository.files import write_atomically

            write_atomically(copy, json.dumps(value).encode() + b"\n")
        if self.format == "json":
            # The runner would take `##[` for a command, even inside a JSON string.
            with _unless_closed(sys.stdout):
                print(json.dumps(value, indent=2).replace("##[", "##\\u005b"), flush=True)

    def diagnose(self, diagnostics: Sequence[Diagnostic]) -> None:
        if not diagnostics:
            return
        from gatewright.compiler.repository.paths import find_repository
        from gatewright.reports.diagnostics import terminal_lines

        if self.format == "github":
            from gatewright.reports.annotations import diagnostic_annotations

            lines = diagnostic_annotations(diagnostics, find_repository(Path.cwd()))
            print(*lines, sep="\n", flush=True)
        self.show(terminal_lines(diagnostics), aside=True)

    def refuse(self, diagnostics: Sequence[Diagnostic]) -> None:
        from gatewright.reports.diagnostics import tally_line

        if self.format == "json":
            self.document({"valid": False, "diagnostics": diagnostics_json(diagnostics)})
            return
        self.diagnose(diagnostics)
        if len(diagnostics) > 1:
            self.show([tally_line(diagnostics)], aside=True)

    @contextmanager
    def progress(self) -> Iterator[Callable[[str, int, int], None] | None]:
        """A progress bar, on terminals only."""
        if not sys.stderr.isatty():
            yield None
            return
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
        )
        console = Console(stderr=True)
        with progress.Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda label, done, asked: bar.update(
                task, description=label, completed=done, total=asked
            )


def diagnostics_json(diagnostics: Sequence[Diagnostic]) -> Sequence[object]:
    if not diagnostics:
        return []
    from gatewright.reports.diagnostics import as_json

    return as_json(diagnostics)


output = Output()
