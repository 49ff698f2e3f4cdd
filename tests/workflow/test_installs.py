"""The workflow's install steps put what the team ships where its agents run."""

import json
import sys

import pytest

from support import Project
from workflow.install_steps import (
    WORKFLOW,
    FileServer,
    Job,
    buildable,
    gatewright_wheel,
    uv_settings,
    wheel,
)

TOKEN = "a-private-password"
OWN_PYTHON = "$RUNNER_TEMP/gatewright-venv/bin/python"
AGENT = {"adapter": "command", "command": ["python", "-V"]}


@pytest.fixture
def index(tmp_path):
    """An index with release 1 of a few packages."""
    with FileServer(tmp_path / "index") as server:
        for name in ("words", "extra", "shop_mcp"):
            wheel(server.folder, name, "1")
        yield server


@pytest.fixture
def private(tmp_path):
    with FileServer(tmp_path / "private", password=TOKEN) as server:
        yield server


def compile_with(project, ci=None, agents=(AGENT,), needs=()):
    source = gatewright_wheel(project.root / "vendor", needs=needs).relative_to(project.root)
    manifests = [
        {"kind": "Project", "ci": {"gatewright": str(source), **(ci or {})}},
        {"kind": "Eval", "id": "suite", "cases": [{"input": "hi", "expected": "hi"}]},
    ]
    for number, agent in enumerate(agents):
        gate = {"target": f"bot{number}", "eval": "suite", "deterministic": True}
        manifests.append({"kind": "Agent", "id": f"bot{number}", **agent})
        manifests.append({"kind": "Gate", "id": f"check{number}", **gate})
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    return project("compile")


def lock(project, index, dependencies=("words",), more="", env=None):
    listed = json.dumps(list(dependencies))
    table = f'name = "shop"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = {listed}'
    project.write("pyproject.toml", f"[project]\n{table}\n{more}")
    settings = uv_settings(index) | {"UV_NO_CACHE": "1"} | (env or {})
    project.execute("uv", "lock", "--python", sys.executable, code=0, env=settings)


def push(server, name, built_wheel, folder="."):
    """Publish a git repository that builds a wheel, and return its URL with the commit."""
    clone = Project(server.folder / f"{name}.git")
    buildable(clone.root / folder, built_wheel)
    clone.git("init", "-qb", "main")
    return f"git+http://{server.host}/{name}.git@{clone.commit()}"


def test_a_uv_lock_is_obeyed_and_fails_once_it_is_out_of_date(project, index):
    lock(project, index)
    project.write("requirements.txt", "words==2\n")
    wheel(index.folder, "words", "2")
    assert "warning" not in compile_with(project).text
    assert Job(project, index).packages() == {"words": "1"}

    project.edit("pyproject.toml", '"words"', '"words", "extra"')
    project("compile", "--check")
    job = Job(project, index)
    assert not job.passed
    assert "needs to be updated" in job.log


def test_gatewright_stands_apart_with_its_extras(project, index):
    gatewright_wheel(index.folder, "9")
    # Neither this setting nor the lock's own Gatewright may reach the one that runs the gates.
    lock(project, index, ["gatewright"], '[tool.uv.pip]\nno-deps = true\ntarget = "elsewhere"')
    model = {"name": "m", "base_url": "http://127.0.0.1:1/v1"}
    servers = [{"name": "shop", "command": ["python", "-V"]}]
    compile_with(project, agents=[{"adapter": "provider", "model": model, "mcps": servers}])
    job = Job(project, index)
    assert job.packages() == {"gatewright": "9"}
    assert job.packages(OWN_PYTHON) == {"gatewright": "1", "shop_mcp": "1"}
    assert job.shell("gatewright; nox").out == "gatewright 1\ngatewright 1\n"

    verdict = Job(project, index, "verdict")
    assert verdict.packages(OWN_PYTHON) == {"gatewright": "1"}
    assert not (verdict.workspace / ".venv").exists()


def test_gatewright_gets_the_versions_in_its_own_lock_if_the_index_has_them(project, index):
    wheel(index.folder, "words", "2")
    compile_with(project, needs=["words"])
    assert Job(project, index).packages(OWN_PYTHON)["words"] == "1"

    (index.folder / "words-1-py3-none-any.whl").unlink()
    job = Job(project, index)
    assert job.packages(OWN_PYTHON)["words"] == "2"
    assert "::notice::" in job.log


def test_gatewright_installs_from_a_mirror_that_only_the_project_names(project, index, private):
    wheel(index.folder, "mirrored", "1")
    project.write("uv.toml", f'find-links = ["{index.url}/mirrored/"]')
    compile_with(project, needs=["mirrored"])
    private.password = None
    assert Job(project, private).packages(OWN_PYTHON)["mirrored"] == "1"


def test_a_project_that_lists_no_packages_has_gatewrights_behind_its_own(project, index):
    wheel(index.folder, "words", "2")
    compile_with(project, {"setup": [{"run": "uv pip install words==2"}]}, needs=["words", "extra"])
    job = Job(project, index)
    result = job.shell("python -c 'import words, extra; words.main(); extra.main()'")
    assert result.text == "words 2\nextra 1\n", job.log
    assert job.packages(OWN_PYTHON)["words"] == "1"


@pytest.mark.exhaustive
def test_a_setup_may_make_the_environment_anew_and_leaves_no_lock(project, index):
    lock(project, index)
    (project.root / "uv.lock").unlink()
    compile_with(project, {"setup": [{"run": "uv venv && uv sync"}]})
    job = Job(project, index)
    assert job.packages() == {"words": "1"}
    assert job.shell("git status --porcelain").text == ""


def test_two_agents_get_their_own_environments(project, index):
    lock(Project(project.root / "old one"), index)
    wheel(index.folder, "words", "2")
    project.write("new/requirements.txt", "-c limits.txt\nwords\n")
    project.write("new/limits.txt", "words<3\n")
    wheel(index.folder, "words", "3")
    pythons = ["old one/.venv/bin/python", "new/env/bin/python", "bare/.venv/bin/python"]
    compile_with(project, agents=[AGENT | {"python": python} for python in pythons])
    job = Job(project, index)
    assert [job.packages(python) for python in pythons] == [{"words": "1"}, {"words": "2"}, {}]
    assert job.shell("git status --porcelain").text == ""


def test_a_package_is_installed_beside_its_requirements(project, index, tmp_path):
    buildable(project.root, wheel(tmp_path, "shop", "1"))
    project.write("requirements.txt", "words==1\n")
    compile_with(project)
    assert Job(project, index).packages() == {"shop": "1", "words": "1"}


@pytest.mark.exhaustive
def test_poetry_is_fetched_apart_where_the_runner_has_none(project, index):
    wheel(index.folder, "poetry", "2", scripts=["poetry"])
    project.write("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.10"\n')
    project.write("poetry.lock", "")
    compile_with(project)
    job = Job(project, index)
    assert job.packages() == {}
    assert job.shell("poetry").out == "poetry 2\n"


def test_a_member_of_a_workspace_gets_what_it_needs_from_the_lock_above(project, index):
    member = Project(project.root / "apps" / "desk")
    member.write("pyproject.toml", '[project]\nname="desk"\nversion="1"\ndependencies=["words"]')
    lock(project, index, ["extra"], '[tool.uv.workspace]\nmembers = ["apps/*"]')
    wheel(index.folder, "words", "2")
    compile_with(member)
    assert Job(member, index).packages() == {"words": "1"}


@pytest.mark.parametrize("wanted", ["words", "words==2"])
def test_other_packages_join_the_locked_ones_and_change_none(project, index, wanted):
    lock(project, index, more='[dependency-groups]\nevals = ["extra"]')
    wheel(index.folder, "words", "2")
    wheel(project.root, "pack", "1", "Requires-Dist: gatewright\nRequires-Dist: words\n")
    project.write("more.txt", wanted)
    named = [{"path": "pyproject.toml", "groups": ["evals"]}, "pack-1-py3-none-any.whl", "more.txt"]
    compile_with(project, {"dependencies": named})
    job = Job(project, index)
    assert job.packages() == {"words": "1", "extra": "1", "pack": "1"}
    assert ("::warning::" in job.log) == (wanted == "words==2")


@pytest.mark.exhaustive
def test_pip_and_uv_in_the_setup_reach_the_agents_environment(project, index):
    script = f"pip install --index-url {index.url} words\nuv pip install extra"
    compile_with(project, {"setup": [{"run": script}]})
    assert Job(project, index).packages().keys() >= {"words", "extra"}


def test_private_git_sources_get_a_token_that_is_left_nowhere(project, index, private, tmp_path):
    source = push(private, "tools", gatewright_wheel(tmp_path), "gatewright")
    library = push(private, "words", wheel(tmp_path, "words", "7"))
    project.write("requirements.txt", f"words @ {library}\n")
    settings = {"gatewright": f"{source}#subdirectory=gatewright", "git_token": "READ_TOKEN"}
    compile_with(project, settings)
    assert "enable-cache: true" not in project.read(WORKFLOW)
    assert "enable-cache: ${{ github.event_name == 'pull_request' }}" in project.read(WORKFLOW)

    storing = {"GIT_CONFIG_GLOBAL": str(project.write("config", "[credential]\nhelper = store"))}
    job = Job(project, index, secrets={"READ_TOKEN": TOKEN}, env=storing)
    assert job.packages() == {"words": "7"}
    assert job.files_with(TOKEN) == []
    assert TOKEN not in job.log + job.shell("env").out
    assert Job(project, index, "verdict", secrets={"READ_TOKEN": TOKEN}).passed

    fork = Job(project, index)
    assert not fork.passed
    assert "::error::The install needs the secret READ_TOKEN" in fork.log


def test_git_asks_for_ssh_addresses_over_https_where_there_is_a_token(project, index):
    compile_with(project, {"git_token": "READ_TOKEN", "git_hosts": {"lab.invalid": "LAB_TOKEN"}})
    job = Job(project, index)
    env = {"GIT_CONFIG_GLOBAL": f"{job.env['RUNNER_TEMP']}/gatewright-gitconfig"}
    env |= {"READ_TOKEN": "ours", "LAB_TOKEN": "theirs", "GIT_TERMINAL_PROMPT": "0"}
    for address, expected in {
        "git@github.invalid:o/r.git": "https://github.invalid/o/r.git",
        "ssh://git@lab.invalid/o/r": "https://lab.invalid/o/r",
    }.items():
        assert job.shell(f"git ls-remote --get-url {address}", env=env).out.strip() == expected

    def password(host):
        answer = job.shell(f"echo url=https://{host}/o/r | git credential fill", env=env)
        return answer.out.partition("password=")[2].strip()

    hosts = ["github.invalid", "lab.invalid", "other.invalid"]
    assert [password(host) for host in hosts] == ["ours", "theirs", ""]


def test_a_private_index_gets_a_password_that_is_left_nowhere(project, index, private):
    wheel(private.folder, "words", "7")
    login = {"UV_INDEX_OURS_USERNAME": "continuous-integration", "UV_INDEX_OURS_PASSWORD": TOKEN}
    lock(project, index, more=f'[[tool.uv.index]]\nname = "ours"\nurl = "{private.url}"', env=login)
    compile_with(project, {"install_secrets": list(login)})
    job = Job(project, index, secrets=login)
    assert job.packages() == {"words": "7"}
    assert job.files_with(TOKEN) == []
