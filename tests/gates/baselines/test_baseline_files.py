"""Baseline files that are missing, damaged, too new or not baselines at all."""

import json

import pytest

from answering import (
    AGENT,
    CASES,
    baselined,
    judged,
)


def test_a_missing_baseline_is_unknown_and_costs_nothing(project):
    project.define(CASES, AGENT)
    assert judged(project, 2)["trials"] == 0
    for command in ("show", "diff"):
        assert "baseline update check" in project("baseline", command, code=2).out


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text.replace('    "a"', '<<<<<<< HEAD\n    "a"'), "merge conflict"),
        (lambda text: "", "cannot read"),
        (lambda text: json.dumps(json.loads(text) | {"cases": {}}), "every case"),
        (lambda text: text.replace('"trials": 1}', '"trials": 2}'), "do not add up"),
    ],
)
def test_a_damaged_baseline_is_refused_and_can_be_replaced(project, damage, said):
    baselined(project)
    good = project.read("baselines/check.json")
    project.write("baselines/check.json", damage(good).encode())
    assert said in project("gate", code=1).err
    project("baseline", "update")
    assert project.read("baselines/check.json") == good


def test_a_baseline_from_a_newer_version_is_left_alone(project):
    baselined(project)
    project.edit("baselines/check.json", '"format": 1', '"format": 99')
    assert "upgrade" in project("baseline", "update", code=1).err


def test_a_file_that_is_no_baseline_is_left_alone(project):
    project.define(CASES, AGENT)
    project.write("baselines/check.json", '{"my": "data"}')
    assert "foreign-file" in project("baseline", "update", code=1).err
