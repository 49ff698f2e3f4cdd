"""What the workflows check out, and what `compile` says that they cannot."""

import pytest
from ruamel.yaml import YAML

from generated_files import WORKFLOW
from support import Project

REFRESH = ".github/workflows/gatewright-refresh.yml"
SOURCE = "gatewright: 'git+https://example.invalid/g@v1'"


def define(project, code="answer = str", ci=SOURCE, **agent):
    project.define([{"input": "a", "expected": "a"}], code, agent=agent)
    manifests = project.read("gatewright.yaml")
    project.write("gatewright.yaml", f"kind: Project\nci: {{{ci}}}\n---\n{manifests}")


def jobs_with(project, input, workflow=WORKFLOW):
    jobs = YAML(typ="safe").load(project.read(workflow))["jobs"]
    return [id for id, job in jobs.items() if job["steps"][0].get("with", {}).get(input)]


@pytest.fixture
def with_submodule(project, tmp_path):
    library = Project(tmp_path / "library")
    library.git("init", "-q")
    library.write("words.py", "")
    library.write("prompt.md", "Be brief.")
    library.write("pyproject.toml", "")
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.root, "lib")
    return project


@pytest.mark.parametrize("need", ["prompt", "import", "path", "requirement"])
def test_a_submodule_that_is_needed_is_checked_out(with_submodule, need):
    project = with_submodule
    if need == "prompt":
        define(project, prompts={"system": "lib/prompt.md"})
    elif need == "import":
        define(project, "import lib.words\nanswer = str")
    elif need == "path":
        define(project, "answer = lambda text: open('lib/prompt.md').read()")
    else:
        project.write("requirements.txt", "-e ./lib\n")
        define(project)
    assert "warning" not in project("compile").text
    assert jobs_with(project, "submodules") == ["plan", "gate"]
    assert jobs_with(project, "submodules", REFRESH) == ["plan", "record"]


def test_another_submodule_is_left_to_the_project_to_decide_on(with_submodule):
    project = with_submodule
    define(project)
    said = project("compile").err
    assert "`ci.submodules`" in said and "warning" not in said
    assert "ci.submodules" in project("doctor", code=None).out
    assert jobs_with(project, "submodules") == []
    for setting, jobs in (("true", ["plan", "gate"]), ("false", [])):
        define(project, ci=f"{SOURCE}, submodules: {setting}")
        assert "warning" not in project("compile").text
        assert jobs_with(project, "submodules") == jobs


def test_lfs_is_fetched_where_the_projects_files_may_be_in_it(project):
    app = Project(project.root / "app")
    project.write("game/.gitattributes", "*.png filter=lfs\n")
    project.write(".gitattributes", "# *.json filter=lfs\n")
    define(app)
    app("compile")
    assert jobs_with(project, "lfs") == []

    project.edit(".gitattributes", "# ", "")
    app("compile")
    assert jobs_with(project, "lfs") == ["plan", "gate"]
    assert jobs_with(project, "lfs", REFRESH) == ["plan", "record", "propose"]

    app.write("vendor/gatewright-1-py3-none-any.whl", "")
    define(app, ci="gatewright: vendor/gatewright-1-py3-none-any.whl")
    app("compile")
    assert jobs_with(project, "lfs") == ["plan", "gate", "verdict"]


def test_a_named_file_that_git_ignores_is_reported_until_it_is_committed(project):
    wheel = "dist/gatewright-1-py3-none-any.whl"
    project.write(".gitignore", "dist/\n*.md\n")
    project.write(wheel, "")
    project.write("prompt.md", "Be brief.")
    define(project, ci=f"gatewright: {wheel}", prompts={"system": "prompt.md"})
    warnings = project("compile").err
    assert f"git ignores `{wheel}`" in warnings and "git ignores `prompt.md`" in warnings
    project.git("add", "--force", wheel, "prompt.md")
    assert project("compile").err == ""


@pytest.mark.parametrize(
    ("lock", "text"),
    [
        ("requirements.txt", "./wheels/WHEEL"),
        ("requirements.txt", "--find-links wheels\nwords==1"),
        ("uv.lock", '[[package]]\nname = "words"\nsource = { path = "wheels/WHEEL" }'),
        ("uv.lock", '[[package]]\nname = "words"\nsource = { registry = "wheels" }'),
    ],
)
def test_an_ignored_wheel_that_a_lock_names_is_reported(project, lock, text):
    wheel = "words-1-py3-none-any.whl"
    project.write(".gitignore", "*.whl\n")
    project.write(f"wheels/{wheel}", "")
    project.write(f"dist/{wheel}", "")
    if lock == "uv.lock":
        project.write("pyproject.toml", '[project]\nname = "shop"\nversion = "1"\n')
    project.write(lock, f"{text.replace('WHEEL', wheel)}\n# https://example.invalid/dist/{wheel}\n")
    define(project)
    warnings = project("compile").err
    assert f"git ignores `wheels/{wheel}`" in warnings and "dist/" not in warnings
