"""The blocks that reports are made of. `terminal` and `markdown` render every one of them.

A report may put any text in a block, as a plain `str`. Neither renderer reads it as markup.
Every command imports this module, so it has no dataclasses, which are slow to define.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

_STATES_BY_COLOUR = {
    "green": ("pass", "passed", "improved", "ready", "better", "current"),
    "red": ("fail", "failed", "failing", "regressed", "error", "critical", "blocked", "at fault"),
    "yellow": (
        "flaky",
        "inconclusive",
        "missing",
        "needs_review",
        "stale",
        "unknown",
        "unnoticed",
        "warning",
        "worse",
    ),
}
_COLOURS = {name: colour for colour, names in _STATES_BY_COLOUR.items() for name in names}


class Span(NamedTuple):
    """A stretch of a line. A plain `str` stands for a span with these defaults."""

    text: str
    # One of rich's styles, such as `bold red`. Markdown keeps only the `bold`.
    style: str = ""
    # How Markdown writes it: as a message whose unusual words become code, as code, or unchanged.
    form: Literal["prose", "code", "trusted"] = "prose"
    # The characters after which Markdown cuts it. None means the usual number for its form.
    most: int | None = None


def bold(text: str) -> Span:
    """Return a span that stands out."""
    return Span(text, "bold")


def dim(text: str) -> Span:
    """Return a span that recedes, such as a label."""
    return Span(text, "dim")


def code(text: str, most: int | None = None) -> Span:
    """Return a span for a name, a path, or a text that is quoted."""
    return Span(text, form="code", most=most)


def trusted(text: str) -> Span:
    """Return a span that Markdown writes unchanged. It must hold only our own words and figures."""
    return Span(text, form="trusted")


def state(name: str) -> Span:
    """Return the name of a state, such as `pass` or `stale`, in its colour."""
    return Span(name, colour_of(name))


def colour_of(name: str) -> str:
    """Return the colour of a state, or an empty text if the word is no state."""
    return _COLOURS.get(name, "")


class Line:
    """One line of a terminal, or a paragraph of Markdown."""

    __slots__ = ("indent", "spans")

    def __init__(self, *parts: str | Span, indent: int = 0) -> None:
        self.spans = tuple(Span(part) if isinstance(part, str) else part for part in parts)
        # Only a terminal shows it.
        self.indent = indent


# What a cell of a table or an item of a list holds.
Inline = str | Span | Line


def as_line(content: Inline) -> Line:
    """Return the content as a line, if it is not one already."""
    return content if isinstance(content, Line) else Line(content)


class Heading:
    """A title. A terminal shows its plain `str` parts in bold."""

    __slots__ = ("level", "parts")

    def __init__(self, *parts: str | Span, level: int = 2) -> None:
        self.parts = parts
        self.level = level


class Blank:
    """An empty line in a terminal. Markdown parts all its blocks anyway."""


class Table(NamedTuple):
    """Columns under a header, which holds only our own words.

    A terminal colours each cell that names a state. Markdown leaves out empty columns, and a
    table that has no rows.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Inline]]
    indent: int = 2


class Facts(NamedTuple):
    """Values by label. None is left out, and each item of a list gets a line of its own."""

    values: Mapping[str, str | list[str] | None]
    indent: int = 2

    def rows(self) -> list[tuple[str, str]]:
        """Return the label and the text of each line. A list has its label only once."""
        rows = []
        for label, value in self.values.items():
            if isinstance(value, str):
                rows.append((label, value))
            elif value:
                rows.append((label, value[0]))
                rows.extend(("", further) for further in value[1:])
        return rows


class Bullets(NamedTuple):
    """A list. An item that is a list itself is nested under the one before it."""

    items: "Sequence[Inline | Bullets]"
    marker: Literal["dash", "number", "checkbox"] = "dash"
    # Whether Markdown counts the items past a size, so that they cannot crowd out what follows.
    is_limited: bool = True

    def marker_of(self, number: int) -> str:
        """Return what stands before an item, counting the items from 1."""
        return {"dash": "-", "number": f"{number}.", "checkbox": "- [ ]"}[self.marker]


class CodeBlock(NamedTuple):
    """Several lines of code, such as a diff or commands to type."""

    text: str
    language: str
    # Only a terminal shows it.
    indent: int = 2


class Alert(NamedTuple):
    """Points that a reviewer must not miss, under a title in our own words.

    It is left out if there are none.
    """

    kind: Literal["IMPORTANT", "WARNING", "CAUTION"]
    title: str
    points: Sequence[Inline]


class Section(NamedTuple):
    """Blocks that belong together. Markdown of a limited size keeps all of them, or none."""

    blocks: "Iterable[Block]"
    # If given, GitHub hides the blocks behind these words of our own until they are clicked.
    folded_under: str | None = None


class Verbatim(NamedTuple):
    """A text that is printed exactly as it is, such as a template. It must be safe already."""

    text: str


Block = Line | Heading | Blank | Table | Facts | Bullets | CodeBlock | Alert | Section | Verbatim
