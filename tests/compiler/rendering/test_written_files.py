"""Generated files: what is written, and what is never touched."""

import json
import os
import re
import shutil

import pytest
from ruamel.yaml import YAML

from generated_files import GENERATED, WORKFLOW
from support import Project


def workflow(project):
    return YAML(typ="safe").load(project.read(WORKFLOW))


def test_output_is_the_same_anywhere(started, tmp_path):
    other = Project(shutil.copytree(started.root, tmp_path / "elsewhere"))
    started("compile", env={"PYTHONHASHSEED": "1"})
    other("compile", env={"PYTHONHASHSEED": "2"})
    assert [started.read(name) for name in GENERATED] == [other.read(name) for name in GENERATED]


def test_an_existing_noxfile_gains_one_line_and_keeps_its_sessions(started):
    old = b"import nox\r\n@nox.session(venv_backend='none')\r\ndef gate(s):\r\n    print('mine')"
    started.write("noxfile.py", old)
    started("compile")
    started("compile")
    new = (started.root / "noxfile.py").read_bytes()
    assert new.startswith(old + b"\r\n")
    assert new.count(b"\n") == old.count(b"\n") + 2
    started("baseline", "update")
    assert "PASS" in started.nox("-s", "gate(refunds)").out
    assert started.nox().out.strip() == "mine"


@pytest.mark.parametrize("name", GENERATED[:2])
def test_a_file_of_the_users_is_never_overwritten(started, name):
    started.write(name, "# mine\n")
    assert "foreign-file" in started("compile", code=1).err
    assert started.read(name) == "# mine\n"
    assert [file for file in GENERATED if (started.root / file).exists()] == [name]


def test_stale_outputs_are_removed_and_others_stay(started):
    started.write(".github/workflows/mine.yml", "name: mine\n")
    started.write("noxfile.py", "import nox\n")
    started("compile")
    started.edit("gatewright.yaml", "ci:\n", "ci:\n  workflow: evals.yml\n")
    started("compile")
    assert sorted(os.listdir(started.root / ".github/workflows")) == [
        "evals-refresh.yml",
        "evals.yml",
        "mine.yml",
    ]
    started.write("gatewright.yaml", "kind: Project\n")
    started("compile")
    assert os.listdir(started.root / ".github/workflows") == ["mine.yml"]
    assert started.read("noxfile.py") == "import nox\n"
    assert not (started.root / "gatewright_nox.py").exists()


def test_one_project_does_not_take_anothers_workflow(started):
    started("compile")
    second = Project(started.root / "second")
    second("init")
    assert "belongs to the project of gatewright.yaml" in second("compile", code=1).err


def test_nothing_is_written_through_a_link_to_the_outside(started, tmp_path):
    (tmp_path / "outside").mkdir()
    for name in (".github", "baselines"):
        os.symlink(tmp_path / "outside", started.root / name)
    started("compile", code=1)
    started("baseline", "update", code=1)
    assert not os.listdir(tmp_path / "outside")


def test_awkward_names_stay_data(project):
    odd = Project(project.root / 'a "b" $(c) #é')
    odd("init")
    odd.write("x; touch y.txt", "")
    odd.edit("gatewright.yaml", "dependencies: []", "dependencies: ['x; touch y.txt']")
    odd("compile")
    odd("compile", "--check")
    document = workflow(project)
    install = document["jobs"]["plan"]["steps"][3]
    assert "./x; touch y.txt" in install["env"]["GATEWRIGHT_ARGUMENTS"].split("\n")
    assert document["jobs"]["plan"]["steps"][2]["working-directory"] == odd.root.name

    worse = Project(project.root.parent / "other" / "${{ secrets.X }}")
    Project(worse.root.parent).git("init", "-q")
    worse("init")
    assert "unsafe-output" in worse("compile", code=1).err


@pytest.mark.parametrize(
    ("source", "warns"),
    [("git+https://example.invalid/g.git@v1", False), ("file:///opt/g.whl", True)],
)
def test_the_source_is_installed_as_named(project, source, warns):
    project.define([{"input": "a", "expected": "b"}], "answer = str")
    settings = f"kind: Project\nci: {{gatewright: '{source}'}}\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    assert ("unreachable-source" in project("compile").err) == warns
    assert workflow(project)["env"]["GATEWRIGHT_SOURCE"] == source


def test_nox_runs_only_the_gate_that_is_named_though_ids_are_equal_as_python(project):
    ids = ["1.0", "1.00", "10", "1_0", "0xa", "a-1e1", "a-10.0"]
    project.define([{"input": "a", "expected": "a"}], "answer = str")
    gates = [{"kind": "Gate", "id": id, "target": "bot", "eval": "suite"} for id in ids]
    vary = {"env.A": ["b", "c"]}
    experiment = {"kind": "Experiment", "target": "bot", "eval": "suite", "vary": vary}
    experiments = [experiment | {"id": id} for id in ids[:2]]
    project.write(
        "gatewright.yaml",
        "\n---\n".join([project.read("gatewright.yaml"), *map(json.dumps, gates + experiments)]),
    )
    project("compile")
    for id in ("1.00", "1_0", "a-1e1"):
        log = project.nox("-s", f"gate({id})", "--", "--help").err
        assert re.findall(r"gatewright gate (\S+)", log) == [id]
    log = project.nox("-s", "experiment(1.0)", "--", "--help").err
    assert re.findall(r"gatewright experiment (\S+)", log) == ["1.0"]
    assert project.nox("--list", "--json", "-t", "gate").out.count('"session"') == len(ids) + 1
