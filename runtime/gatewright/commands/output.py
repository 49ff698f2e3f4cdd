"""The one way by which anything reaches standard output and standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from gatewright.commands.result import CommandResult
from gatewright.output import terminal
from gatewright.output.annotations import Annotation, diagnostic_annotation
from gatewright.output.blocks import Block, Verbatim
from gatewright.output.diagnostics import diagnostic_blocks, diagnostics_json, tally_line
from gatewright.output.hiding import hidden_json
from gatewright.spec.diagnostics import Diagnostic

Format = Literal["text", "json", "github"]


class Output:
    """Prints in one format. With `json`, standard output gets one document and nothing else.

    A command returns its result. It calls `show`, `warn` or `diagnose` itself only for what must
    appear before it ends, such as each gate's verdict as that gate finishes.
    """

    format: Format = "text"

    def choose(self, as_json: bool, format: Format = "text") -> None:
        """Set the format from the options `--json` and `--format`."""
        self.format = "json" if as_json else format

    def finish(self, result: CommandResult) -> None:
        """Print what a command has returned."""
        self.show(result.blocks)
        self.diagnose(result.diagnostics)
        self._annotate(result.annotations)
        if self.format == "json":
            self._print_json(result.json_document())

    def show(self, blocks: Iterable[Block]) -> None:
        """Print blocks on standard output, unless the format is JSON."""
        if self.format != "json":
            terminal.write(blocks, sys.stdout)

    def warn(self, blocks: Iterable[Block]) -> None:
        """Print blocks on standard error, whatever the format."""
        terminal.write(blocks, sys.stderr)

    def diagnose(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Print diagnostics on standard error, and annotate them if the format is GitHub's."""
        if not diagnostics:
            return
        if self.format == "github":
            from gatewright.compiler.repository.paths import find_repository

            repository = find_repository(Path.cwd())
            self._annotate(diagnostic_annotation(each, repository) for each in diagnostics)
        self.warn(diagnostic_blocks(diagnostics))

    def refuse(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Say why the input cannot be used."""
        if self.format == "json":
            self._print_json({"valid": False, "diagnostics": diagnostics_json(diagnostics)})
            return
        self.diagnose(diagnostics)
        if len(diagnostics) > 1:
            self.warn([tally_line(diagnostics)])

    def _annotate(self, annotations: Iterable[Annotation]) -> None:
        if self.format == "github":
            terminal.write((Verbatim(each.workflow_command()) for each in annotations), sys.stdout)

    def _print_json(self, document: Mapping[str, object] | None) -> None:
        if document is None:
            return
        from gatewright.runtime.records.long_json import INDENTED

        for piece in INDENTED.pieces(document):
            # GitHub's runner would take `##[` for a command, even inside a JSON string.
            print(hidden_json(piece).replace("##[", "##\\u005b"), end="")
        print(flush=True)


output = Output()
