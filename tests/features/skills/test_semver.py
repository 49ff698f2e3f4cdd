"""Reading versions, ordering them, and telling the bump between two."""

import pytest

from gatewright.features.skills.contracts.semver import Version


@pytest.mark.parametrize("text", ["", "one", "1.2.3.4", "1.x", "-1"])
def test_other_texts_are_no_versions(text):
    assert Version.parse(text) is None


@pytest.mark.parametrize("text", ["1", "v1.0", "V1.0.0", "1.0.0+build-7"])
def test_a_version_has_several_spellings(text):
    assert Version.parse(text) == Version(1, 0, 0)


def test_versions_are_ordered_by_number_with_a_pre_release_before_its_release():
    ascending = ["1.9.0", "1.10.0", "2.0.0-rc.1", "2.0.0", "2.0.1-beta"]
    descending = ascending[::-1]
    assert sorted(descending, key=Version.parse) == ascending


@pytest.mark.parametrize(
    ("new", "bump"),
    [("1.2.4", "none"), ("1.3.0", "minor"), ("2.0.0", "major"), ("0.9.0", "none")],
)
def test_the_bump_is_that_of_the_first_number_that_rose(new, bump):
    assert Version(1, 2, 3).bump_to(Version.parse(new)) == bump


@pytest.mark.parametrize(
    ("bump", "lowest"), [("none", "1.2.3"), ("minor", "1.3.0"), ("major", "2.0.0")]
)
def test_a_bump_resets_the_numbers_after_it(bump, lowest):
    assert Version(1, 2, 3).bumped(bump) == lowest
