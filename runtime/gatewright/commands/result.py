"""What a command returns. The command line prints it in the form that the user asked for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pydantic import BaseModel

    from gatewright.output.annotations import Annotation
    from gatewright.output.blocks import Block
    from gatewright.spec.diagnostics import Diagnostic


class Exit(IntEnum):
    """The exit codes of every command."""

    DONE = 0
    BAD_INPUT = 1
    UNKNOWN = 2
    FAILED = 3


class CommandResult(NamedTuple):
    """All that a command has to say."""

    # For people. With `--json` they are never read, so a generator costs nothing.
    blocks: "Iterable[Block]" = ()
    # For `--json`. One that is costly to build may be given as a function.
    document: "Mapping[str, object] | BaseModel | Callable[[], Mapping[str, object]] | None" = None
    exit_code: Exit = Exit.DONE
    # For standard error, after the blocks.
    diagnostics: "Sequence[Diagnostic]" = ()
    # For `--format github`.
    annotations: "Iterable[Annotation]" = ()

    def json_document(self) -> Mapping[str, object] | None:
        """Return the document as plain values, of which the long ones are made when written."""
        if self.document is None or isinstance(self.document, Mapping):
            return self.document
        if callable(self.document):
            return self.document()
        from gatewright.runtime.records.long_json import lazy_dump

        return lazy_dump(self.document)
