"""Write the files that a command was asked for, beside what it prints."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from pydantic import BaseModel

from gatewright.commands.output import output
from gatewright.commands.result import CommandResult
from gatewright.compiler.repository.files import write_atomically
from gatewright.output.hiding import hidden_json
from gatewright.runtime.records.long_json import ONE_LINE, lazy_dump


@contextmanager
def reporting_even_on_error(result: CommandResult) -> Iterator[None]:
    """Print the result's report if the body fails, and then let the error go on.

    Trials cost money, so a file that cannot be written must not hide their outcome. The JSON
    document is left out, since `--json` prints only one, and that is the error's.
    """
    try:
        yield
    except BaseException:
        output.finish(result._replace(document=None))
        raise


def write_document(file: Path, document: BaseModel) -> None:
    """Write the document that `--json` would print, on one line."""
    pieces = chain(ONE_LINE.pieces(lazy_dump(document)), ["\n"])
    write_atomically(file, (hidden_json(piece).encode() for piece in pieces))


def append_text(file: Path, text: str) -> None:
    """Add text to a file that other steps write to as well, such as GitHub's step summary."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a", encoding="utf-8") as stream:
        stream.write(text)
