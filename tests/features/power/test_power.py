"""`gatewright power`."""

import pytest

from scripted import baselined, define


def test_power(project):
    define(project, 12)
    project("power", code=2)
    baselined(project, 12, **{f"c{n}": "YN" for n in range(8)})
    second = "---\nkind: Gate\nid: other\ntarget: bot\neval: suite\nfalse_alarm_rate: 0.1\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + second)
    power = project("power", "check", "--pull-requests", 40, "--json").gate
    now, more_cases, *_ = power["options"]
    caught = [each["caught"] for each in power["drops"]]
    assert caught == sorted(caught) and caught[0] < 0.5 < caught[-1]
    assert (power["flaky_cases"], power["catches_broken_case"]) == (8, 1)
    assert more_cases["catches_drop"] > now["catches_drop"]
    assert now["cost"] == pytest.approx(now["trials"] * 0.01, rel=0.01)
    assert (
        "12.7% for the project's 2 together" in project("power", "check", "--pull-requests", 2).out
    )
