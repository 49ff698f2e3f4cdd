"""Places in parsed files, and the problems that are reported at them."""

from pathlib import Path

import pytest

from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import SourceFile
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.spec.diagnostics import Code

TEXT = """\
question: hi
answers: [a, b]
empty:
nested:
  first: 1
  second: 2
"""


def place_of(text):
    (document,) = read_yaml(SourceFile(Path("x.yaml"), text), Problems()).documents
    return document.place


def underlined(location):
    start = location.column - 1
    return location.source_line[start : start + location.length]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (("question",), "hi"),
        (("answers",), "[a, b]"),
        (("answers", 1), "b"),
        (("answers", 7), "[a, b]"),
        (("empty",), "empty"),
        (("nested",), "nested"),
    ],
)
def test_a_place_is_its_value_unless_its_key_is_easier_to_recognise(path, expected):
    assert underlined(place_of(TEXT).at(path).location) == expected


def test_a_rebuilt_value_points_at_where_its_parts_were_written():
    origins = {("expected",): ("answers",), ("expected", 0): ("question",)}
    place = place_of(TEXT).rerouted(origins)
    assert underlined((place / "expected" / 0).location) == "hi"
    assert underlined((place / "expected" / 1).location) == "b"
    assert underlined((place / "nested" / "first").location) == "1"


def test_an_explained_place_silences_what_is_inside_it_and_nothing_else():
    place = place_of(TEXT)
    problems = Problems()
    problems.explain(place / "nested")
    problems.error(Code.BAD_VALUE, place / "nested" / "first", "inside", "")
    problems.error(Code.BAD_VALUE, place / "answers", "beside", "")
    problems.error(Code.BAD_VALUE, place, "around", "")
    assert [diagnostic.message for diagnostic in problems.ordered()] == ["around", "beside"]


def test_a_short_secret_is_masked_in_source_but_not_in_the_words_of_a_message():
    problems = Problems()
    problems.hide("word")
    problems.hide("much-longer")
    place = place_of("a: word much-longer") / "a"
    problems.error(Code.BAD_VALUE, place, "a word, much-longer", "")
    (diagnostic,) = problems.ordered()
    assert diagnostic.location.source_line == "a: **** ***********"
    assert diagnostic.message == "a word, ***********"
