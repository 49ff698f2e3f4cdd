"""The mend that is offered for invalid front matter."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from gatewright.compiler.definitions.front_matter import read_front_matter
from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import SourceFile

SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def read(front):
    problems = Problems()
    front_matter = read_front_matter(
        SourceFile(Path("SKILL.md"), f"---\n{front}\n---\nBody"), problems
    )
    return front_matter, problems.ordered()


@SEEDED
@given(st.text("ab :,\"'\\{}[]*&é", max_size=20))
def test_the_quoted_form_reads_back_as_the_text_that_was_meant(rest):
    text = f"Use for: x{rest}".strip()
    front_matter, (error,) = read(f"name: a\ndescription: {text}\nversion: 1")
    assert (
        error.location.line == 3
        and front_matter.values["version"] == 1
        and not front_matter.is_valid
    )
    assert YAML(typ="safe").load(error.hint.partition("quotes: ")[2]) == {"description": text}


@SEEDED
@given(st.text("ab :-,\"'\n\t{}[]*&|>#!", max_size=40))
def test_any_text_is_read_or_refused_at_a_line_of_its_own(front):
    front_matter, diagnostics = read(front)
    assert front_matter.is_valid == all(
        diagnostic.severity != "error" for diagnostic in diagnostics
    )
    assert all(diagnostic.location.line <= front.count("\n") + 3 for diagnostic in diagnostics)


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ("hint: [file] [line]", 'hint: "[file] [line]"'),
        ("description: a\n  b: c", 'description: "a b: c"'),
        ("description: 'it's here'", 'description: "it\'s here"'),
        ("params:\n  x: {description: a, b, example: 1}", 'x: {description: "a, b", example: 1}'),
        ("metadata:\n  note: a: b", 'note: "a: b"'),
    ],
)
def test_what_people_write_is_mended(written, mended):
    _, (error,) = read(written)
    assert error.hint.endswith(mended)
