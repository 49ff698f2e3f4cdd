"""BRIDGE: the old way to build blocks. It goes once every report uses `blocks`."""

from collections.abc import Iterable, Sequence

from gatewright.output.blocks import _COLOURS, Block, Facts, Line, Span, Table, state

STYLES = _COLOURS
word = state


def line(*parts: str | Span | tuple[str, str]) -> Line:
    return Line(*(Span(*part) if isinstance(part, tuple) else part for part in parts))


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[Block]:
    return [Table(rows[0], rows[1:], len(indent))]


def facts(pairs: Iterable[tuple[str, str | None]], indent: str = "  ") -> list[Block]:
    return [Facts({label: value}, len(indent)) for label, value in pairs if value is not None]
