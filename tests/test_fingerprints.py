"""Stored fingerprints do not depend on where code lives, nor on how its records are laid out."""

import shutil

import pytest

from frozen import fingerprints
from frozen.releases import each_release, open_sample
from gatewright.gates.bars import Bar
from gatewright.spec.gate import GateManifest
from support import CHECKOUT, Project

MOVES = {
    "gatewright.runtime.worker.child.token_cap": "gatewright.runtime.moved_cap",
    "gatewright.features.workbench.scoring": "gatewright.runtime.moved_scoring",
}
# Each is a file of the source, a text in it, and what a later change might make of that text.
REDESIGNS = [
    ("compiler/workloads/graph.py", "    max_visits:", "    later: int = 0\n    max_visits:"),
    ("compiler/workloads/graph.py", "    label:", "    later: int = 0\n    label:"),
    ("spec/agent.py", "    echo: bool", "    later: int = 0\n    echo: bool"),
    ("spec/agent.py", "    arguments: dict", "    later: int = 0\n    arguments: dict"),
    ("spec/agent.py", "    cwd: Name", "    later: int = 0\n    cwd: Name"),
    ("spec/gate.py", '0.02,\n        description="A fall', '0.01,\n        description="A fall'),
]


def in_registry(module):
    return f'"{module.removeprefix("gatewright.")}:'


def assert_all_current(project):
    gates = project("status", "--json").json["gates"]
    assert {gate["id"] for gate in gates} == {
        file.stem for file in project.root.glob("baselines/*.json")
    }
    for gate in gates:
        assert (gate["baseline"], gate["unapproved"]) == ("current", None), gate


def assert_acceptance_holds(project):
    project.git("apply", "--reverse", "accepted.patch")
    project.commit("The base of the accepted change")
    project.git("apply", "accepted.patch")
    gate = project("gate", "accepted", "--base", "HEAD", "--json").gate
    assert gate["lowered"]
    assert gate["accepted"] == fingerprints.REASON


@pytest.fixture(scope="module")
def redesigned(tmp_path_factory):
    """A copy of the source in which built-in code has moved, and records and defaults differ."""
    site = tmp_path_factory.mktemp("site")
    package = Project(site / "gatewright")
    for half in ("compiler", "runtime"):
        shutil.copytree(CHECKOUT / half / "gatewright", package.root, dirs_exist_ok=True)
    for data in ("schemas", "templates"):
        shutil.copytree(CHECKOUT / data, package.root / data)
    for old, new in MOVES.items():
        # The old place is left in a state that cannot be imported, so that it hides the checkout's.
        file = site / f"{old.replace('.', '/')}.py"
        file.rename(site / f"{new.replace('.', '/')}.py")
        file.write_text("raise ImportError('moved')\n")
        package.edit("spec/registry.py", in_registry(old), in_registry(new))
    for name, old, new in REDESIGNS:
        package.edit(name, old, new)
    return {"PYTHONPATH": str(site)}


@each_release
def test_every_kind_of_fingerprint_is_as_it_was_stored(release, project):
    open_sample(release / "fingerprints", project)
    assert_all_current(project)
    assert_acceptance_holds(project)


@each_release
def test_a_judges_recording_still_replays(release, project):
    open_sample(release / "fingerprints", project)
    gate = project("gate", "judge", "--json").gate
    assert (gate["verdict"], gate["summary"]["passes"]) == ("pass", 1)


@each_release
def test_built_in_code_can_move(release, project, redesigned):
    open_sample(release / "gates", project)
    project.env |= redesigned
    assert_all_current(project)
    gates = project("gate", "token-cap", "workbench-scorer", "--json").json["gates"]
    assert [gate["summary"]["passes"] for gate in gates] == [1, 1]


@each_release
def test_records_can_gain_fields_and_rules_other_defaults(release, project, redesigned):
    open_sample(release / "fingerprints", project)
    project.env |= redesigned
    assert_all_current(project)
    assert_acceptance_holds(project)


def test_a_rule_that_is_written_with_its_first_default_changes_no_fingerprint():
    least = GateManifest(kind="Gate", id="g", target="t", eval="e")
    written = GateManifest(**least.model_dump() | {"on_inconclusive": "warn"})
    assert Bar(written, None).fingerprint == Bar(least, None).fingerprint


@pytest.mark.parametrize(
    "rule",
    [
        {"tolerance": 0},
        {"max_average_cost": 0},
        {"min_passed_case_delta": 0},
        {"require_clean_benchmark": False},
        {"watch": ["src"]},
    ],
)
def test_any_other_value_changes_it(rule):
    least = {"kind": "Gate", "id": "g", "target": "t", "eval": "e"}
    changed = Bar(GateManifest(**least, **rule), None)
    assert changed.fingerprint != Bar(GateManifest(**least), None).fingerprint
