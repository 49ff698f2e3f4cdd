"""From `init` to generated files: what is written, and what is never touched."""

import importlib.util
import json
import os
import shutil

import jsonschema
import pytest
from ruamel.yaml import YAML

from gatewright.compiler.rendering.pipeline import compile_plan
from gatewright.compiler.rendering.render import render
from gatewright.compiler.rendering.templating import fill
from gatewright.compiler.rendering.verify import verify_sessions, verify_workflow
from gatewright.compiler.resolving.resolve import load_plan
from gatewright.spec.diagnostics import BadInput
from support import CHECKOUT, Project

WORKFLOW = ".github/workflows/gatewright.yml"
GENERATED = (WORKFLOW, "gatewright_nox.py", "noxfile.py")


@pytest.fixture
def started(project):
    project("init")
    return project


def workflow(project):
    return YAML(typ="safe").load(project.read(WORKFLOW))


def test_from_init_to_a_red_session(started):
    started("compile")
    started.nox("-s", "baseline(refunds)")
    started.nox("-s", "gate(refunds)")
    started.edit("agent.py", "30 days", "60 days")
    assert "refund-window" in started.nox("-s", "gate(refunds)", code=1).out
    started.commit()
    assert not [name for name in started.git("ls-files").split() if ".gatewright/" in name]


def test_init_overwrites_nothing(project):
    project.write("agent.py", "mine = 1\n")
    project.write("requirements.txt", "")
    project("init")
    project("baseline", "update")
    assert project.read("agent.py") == "mine = 1\n"
    assert 'dependencies: ["requirements.txt"]' in project.read("gatewright.yaml")
    project.write("gatewright.yaml", "# mine\n")
    assert project("init", "--json").json == {"written": []}
    assert project.read("gatewright.yaml") == "# mine\n"


def test_editors_get_a_schema_that_fits_the_scaffold(started):
    text = started.read("gatewright.yaml")
    schema = json.loads(started.read(text.splitlines()[0].partition("$schema=")[2]))
    documents = list(YAML(typ="safe").load_all(text))
    for document in documents:
        jsonschema.validate(document, schema)
    documents[2]["cases"][0]["expcted"] = "x"
    with pytest.raises(jsonschema.ValidationError, match="expcted"):
        jsonschema.validate(documents[2], schema)


def test_schemas_match_the_models_and_describe_every_key():
    spec = importlib.util.spec_from_file_location("generate", CHECKOUT / "schemas" / "generate.py")
    generate = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generate)
    stored = {file.name: file.read_text() for file in (CHECKOUT / "schemas").glob("*.json")}
    assert stored == generate.schema_files(), "run `nox -s generate`"
    for definition in json.loads(stored["manifest.json"])["definitions"].values():
        assert all(key["description"] for key in definition.get("properties", {}).values())


def test_output_is_the_same_anywhere(started, tmp_path):
    other = Project(shutil.copytree(started.root, tmp_path / "elsewhere"))
    started("compile", env={"PYTHONHASHSEED": "1"})
    other("compile", env={"PYTHONHASHSEED": "2"})
    assert [started.read(name) for name in GENERATED] == [other.read(name) for name in GENERATED]


def test_check_shows_the_diff_and_the_remedy_and_writes_nothing(started):
    started("compile", "--check", code=3)
    assert not (started.root / "noxfile.py").exists()
    started("compile")
    for name in GENERATED:
        started.write(name, started.read(name).replace("\n", "\r\n").encode())
    started("compile", "--check")
    started.edit("gatewright.yaml", "kind: Gate\nid: refunds", "kind: Gate\nid: returns")
    report = started("compile", "--check", code=3).out
    assert '-    "refunds",\n+    "returns",' in report
    assert "Run `gatewright compile`" in report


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
    assert "./x; touch y.txt" in document["env"]["GATEWRIGHT_DEPENDENCIES"].split("\n")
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


def test_a_template_refuses_an_unquoted_value():
    with pytest.raises(TypeError, match="unquoted"):
        fill("sessions.py.j2", manifest="plain", gates=[])


@pytest.mark.parametrize("code", ["import os", "from os import path", "eval('1')", "a.exec()", "("])
def test_python_is_checked_before_it_is_written(code):
    with pytest.raises(BadInput):
        verify_sessions(code)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("status=0", "status=0; echo user text"),
        ('name: "Gatewright"', 'name: "${{ secrets.X }}"'),
        ("checkout@3d3c42e5aac5ba805825da76410c181273ba90b1", "checkout@v7"),
        ("permissions: {}", "permissions: {}\npermissions: write-all"),
    ],
)
def test_yaml_is_checked_before_it_is_written(old, new):
    text = (CHECKOUT / WORKFLOW).read_text(encoding="utf-8")
    verify_workflow(text, [])
    with pytest.raises(BadInput):
        verify_workflow(text.replace(old, new), [])


@pytest.mark.parametrize(
    ("name", "addition"),
    [("gatewright_nox.py", "import os\n"), (WORKFLOW, "extra: {run: unknown-script}\n")],
)
def test_nothing_is_written_if_one_rendered_file_fails_its_check(
    started, monkeypatch, name, addition
):
    plan = load_plan(started.root)
    files = render(plan)
    files[plan.root / name] += addition
    monkeypatch.setattr(f"{compile_plan.__module__}.render", lambda plan: files)
    with pytest.raises(BadInput) as caught:
        compile_plan(plan, check_only=False)
    assert [diagnostic.code for diagnostic in caught.value.diagnostics] == ["unsafe-output"]
    assert not any((plan.root / generated).exists() for generated in GENERATED)
