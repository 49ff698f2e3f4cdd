"""Every block has a form for a terminal and one for Markdown, and its text stays text in both."""

import io
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gatewright.output import markdown, terminal
from gatewright.output.blocks import (
    Alert,
    Blank,
    Block,
    Bullets,
    CodeBlock,
    Facts,
    Heading,
    Line,
    Section,
    Table,
    Verbatim,
    bold,
    code,
    trusted,
)

# Each is a block, its form for a terminal, and its Markdown.
FORMS = [
    (
        Line(bold("Gate:"), " ", code("a"), " passed", indent=2),
        "  Gate: a passed",
        "**Gate:** `a` passed",
    ),
    (Heading("Run of ", code("bot"), level=1), "Run of bot", "# Run of `bot`"),
    (Blank(), "", ""),
    (
        Table(["case", "note", "score"], [["茶", "", "1"], ["coffee", "", trusted("-")]]),
        "  case    note  score\n  茶            1\n  coffee        -",
        "| case | score |\n| --- | --- |\n| 茶 | 1 |\n| coffee | - |",
    ),
    (
        Facts({"score": "1.0", "cost": None, "next": ["edit", "gate"]}),
        "  score     1.0\n  next      edit\n            gate",
        "- **score:** 1.0\n- **next:** edit\n- gate",
    ),
    (
        Bullets(["one", Bullets(["inner"]), "two"], marker="number"),
        "  1. one\n    - inner\n  2. two",
        "1. one\n  - inner\n2. two",
    ),
    (CodeBlock("a\n```\n", "sh"), "  a\n  ```", "````sh\na\n```\n````"),
    (Alert("WARNING", "Look", ["here"]), "Look\n  - here", "> [!WARNING]\n> **Look**\n> - here"),
    (
        Section([Line("inside")], folded_under="More"),
        "inside",
        "<details><summary>More</summary>\n\ninside\n\n</details>",
    ),
    (Verbatim("*as*\n\tis"), "*as*\n\tis", "*as*\n\tis"),
]
PIECES = [
    "::error::",
    "##[",
    "\x1b[2J",
    "\n",
    "\r",
    " ",
    "`",
    "|",
    "*",
    "<b>",
    "@org",
    "[a](b)",
    "#1",
    "a",
]
hostile_text = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def on_terminal(blocks):
    stream = io.StringIO()
    terminal.write(blocks, stream)
    return stream.getvalue()


def holding(text):
    return [
        Line(text),
        Line(bold(text)),
        Line(code(text)),
        Heading(text),
        Table(["cell"], [[text]], indent=0),
        Facts({"label": text}),
        Bullets([text]),
        CodeBlock(text, "text"),
    ]


@pytest.fixture(autouse=True)
def no_colour(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


def test_every_kind_of_block_has_an_example():
    assert {type(block) for block, _, _ in FORMS} == set(get_args(Block))


@pytest.mark.parametrize(("block", "for_terminal", "for_markdown"), FORMS)
def test_a_block_has_both_forms(block, for_terminal, for_markdown):
    assert on_terminal([block]) == f"{for_terminal}\n"
    assert markdown.render([block]) == f"{for_markdown}\n"


def test_a_state_is_coloured_where_colour_is_asked_for(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[31mfail\x1b[0m" in on_terminal([Table(["verdict"], [["fail"]])])


def test_a_limited_document_keeps_each_section_whole_or_not_at_all():
    blocks = [Line("first"), Section([Line("long"), Line("word " * 20)]), Line("last")]
    text = markdown.render(blocks, markdown.SizeLimit(40, "Cut."))
    assert text == "first\n\nlast\n\nCut.\n"


@settings(derandomize=True, deadline=None)
@given(hostile_text)
def test_no_text_steers_a_terminal_or_commands_the_runner(text):
    for line in on_terminal(holding(text)).split("\n"):
        assert line.isprintable()
        assert "##[" not in line
        assert not line.lstrip().startswith("::")


@settings(derandomize=True, deadline=None)
@given(hostile_text)
def test_no_text_becomes_markup(text):
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.render(holding(text)))
    assert "html_block" not in {token.type for token in tokens}
    for span in (child for token in tokens for child in token.children or ()):
        assert span.type in ("text", "code_inline", "strong_open", "strong_close")
        assert span.type != "text" or not {"@", "#", "<"} & set(span.content)
