"""A new built-in check gets usable settings with no code of its own in the compiler."""

import pytest

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.checks import CheckResolver
from gatewright.spec.base import Model, Texts
from gatewright.spec.cases import Checks
from gatewright.spec.diagnostics import Location


class Tone(Model):
    words: Texts | None = None
    limit: int = 3


class MoreChecks(Checks):
    novel: bool | int | Texts | Tone | list[Tone] | None = None


def resolve(written, folder):
    """Return the settings of the check `novel`, and the codes of the problems with it."""
    problems = Problems()
    paths = Paths(folder, folder, problems)
    # Only a `command` check looks at the folders of fixtures.
    resolver = CheckResolver(paths, folder, {}, pack_version=lambda name, place: "", folders=None)
    place = Place(lambda path, on_key: Location(folder))
    (check,) = resolver.resolve_all(MoreChecks.model_validate({"novel": written}), place)
    return check.config, [diagnostic.code for diagnostic in problems.ordered()]


@pytest.mark.parametrize(
    ("written", "settings"),
    [
        ("a", ["a"]),
        (["a", " ", "b"], ["a", "b"]),
        (50, 50),
        (0, 0),
        (True, {}),
        ({"words": "a", "limit": 3}, {"words": ["a"]}),
        ([{"limit": 1}], [{"limit": 1}]),
    ],
)
def test_a_new_check_gets_its_settings_by_their_type(written, settings, tmp_path):
    assert resolve(written, tmp_path) == (settings, [])


@pytest.mark.parametrize("written", [None, False, " ", [], {}])
def test_a_new_check_that_says_nothing_is_an_error(written, tmp_path):
    assert resolve(written, tmp_path) == (None, ["empty-check"])
