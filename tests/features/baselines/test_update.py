"""What `gatewright baseline update` tells a person."""

import pytest

from scripted import define, scripts


@pytest.mark.parametrize(("script", "is_advised"), [("YN", True), ("Y", False)])
def test_a_first_baseline_of_few_flaky_cases_points_to_power(project, script, is_advised):
    define(project, 3)
    scripts(project, c0=script)
    assert ("gatewright power check" in project("baseline", "update").out) == is_advised
