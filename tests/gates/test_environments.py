"""The control and blame run an earlier lock in an environment that is built from it."""

import json
import os
import shutil
import sys

import pytest

from package_index import PackageIndex
from package_managers import CASES, Requirements, Uv, blame, bumped, fault, state_of, to_main
from support import SCRIPTS, Project, is_running, wait_until

CONTROL = {"control": True}
AS_A_PACKAGE = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'


@pytest.fixture
def index(tmp_path):
    with PackageIndex(tmp_path / "index", port=0) as index:
        yield index


def check(project, env=None):
    return project("gate", "--base", "main", "--json", code=3, env=env)


def cached(project):
    return sorted((project.root / ".gatewright" / "environments").glob("*/environment.json"))


def with_stand_in_for_uv(project, tmp_path, script):
    """Return variables with which `uv` runs a script first."""
    folder = Project(tmp_path / "bin")
    folder.write("uv", f'#!/bin/sh\n{script}\nexec "{SCRIPTS}/uv" "$@"\n').chmod(0o755)
    return {"PATH": f"{folder.root}:{project.env['PATH']}"}


def test_the_control_blames_a_bump_and_builds_once(project, index, tmp_path):
    bumped(Uv(project, index))
    environment = project.root / ".venv"
    before = state_of(environment), project.git("status", "--porcelain"), project.read("uv.lock")
    env = with_stand_in_for_uv(project, tmp_path, f"env >> {tmp_path}/seen")
    env |= dict.fromkeys(["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"], str(environment))
    env |= {"OPENAI_API_KEY": "a-key-to-a-model", "UV_LOCKED": "1"}
    env["UV_DEFAULT_INDEX"] = f"{index.url}/an-empty-mirror"

    first = check(project, env)
    assert first.gate["control"]["fault"] == "change"
    assert "its own environment, built from its `uv.lock`" in first.gate["control"]["message"]
    assert "uv sync --frozen" in first.err
    seen = (tmp_path / "seen").read_text()
    assert "a-key-to-a-model" not in seen

    # Another commit has the same lock and other code.
    project.git("commit", "-qm", "Another", "--allow-empty")
    assert fault(project, env)[0] == "change"
    assert (tmp_path / "seen").read_text() == seen
    after = state_of(environment), project.git("status", "--porcelain"), project.read("uv.lock")
    assert after == before

    # A cache that has lost a file is built again.
    next(cached(project)[0].parent.rglob("words/__init__.py")).unlink()
    assert fault(project, env)[0] == "change"

    assert project("artifacts", "prune", "--json").json["environments"] == []
    assert "1 environment" in project("artifacts", "prune", "--keep", "0").out
    assert not cached(project)


def test_the_same_packages_need_no_build_and_uv_run_changes_nothing(project, index):
    team = Uv(project, index).start()
    project.write("pyproject.toml", project.read("pyproject.toml") + AS_A_PACKAGE)
    project.write("src/shop/__init__.py", "from words import days\nanswer = days\n")
    project.write("main.py", "from shop import answer\nprint(answer(input()))\n")
    team.install()
    agent = {"adapter": "command", "command": ["uv", "run", "main.py"]}
    project.define(CASES, agent=agent, gate=CONTROL)
    to_main(project)
    project.edit("src/shop/__init__.py", "= days", "= str")
    project.write("uv.lock", "# A comment\n" + project.read("uv.lock"))

    found = check(project)
    before = state_of(project.root / ".venv")
    assert found.gate["control"]["fault"] == "change"
    assert "own environment" not in found.out
    assert project("diagnose", "--blame", "--json").out.count('"at fault"') == 1
    assert not cached(project)
    assert state_of(project.root / ".venv") == before
    (editable,) = project.root.glob(".venv/lib/*/site-packages/shop.pth")
    assert editable.read_text().strip() == str(project.root / "src")


def test_a_cached_environment_leads_to_each_commits_own_code(project, index):
    team = Uv(project, index).start()
    workspace = '[tool.uv.workspace]\nmembers = ["libs/*"]\n'
    project.write("pyproject.toml", project.read("pyproject.toml") + workspace)
    member = '[project]\nname = "till"\nversion = "1"\nscripts = {till = "till:main"}\n'
    project.write("libs/till/pyproject.toml", member + AS_A_PACKAGE)
    code = "libs/till/src/till/__init__.py"
    project.write(code, "from words import days\nmain = lambda: print(days(input()), 'first')\n")
    team.install()
    # Without its variables, the script gets no help from Gatewright in finding its code.
    agent = {"adapter": "command", "command": ["env", "-i", ".venv/bin/till"]}
    project.define(CASES, agent=agent | {"files": [code]}, gate=CONTROL)
    to_main(project)
    team.bump()

    def answer_of_base():
        folder = check(project).gate["control"]["run"]
        return json.loads(project.lines(f"{folder}/trials.jsonl")[0])["answer"]["output"]

    project.edit(code, "first", "second")
    assert answer_of_base() == "30 days first"
    project.git("commit", "-qm", "Second", code)
    project.edit(code, "second", "third")
    assert answer_of_base() == "30 days second"
    assert len(cached(project)) == 1


def test_the_base_gets_extras_and_additions_but_no_package_of_the_new_lock(project, index):
    team = Uv(project, index).start(CONTROL)
    for name in ("by_hand", "speedups"):
        index.publish_wheel(name, "1", "")
    project.edit(
        "pyproject.toml", 'dependencies = ["words>=1"]', 'optional-dependencies.a = ["words"]'
    )
    code = """
        import importlib.util, by_hand, words
        def answer(text):
            return "wrong" if importlib.util.find_spec("speedups") else words.days(text)
    """
    project.write("agent.py", code)
    team.install()
    team.uv("pip", "install", "--python", ".venv", "by_hand")
    to_main(project)
    team.uv("add", "speedups")
    assert fault(project)[0] == "change"


def test_a_missing_credential_blames_nobody_and_shows_no_secret(project, index):
    bumped(Uv(project, index))
    shutil.rmtree(project.env["XDG_CACHE_HOME"])
    index.require_password("the-right-password")

    def with_password(password):
        return {"UV_INDEX_OWN_USERNAME": "ci", "UV_INDEX_OWN_PASSWORD": password}

    who, message = fault(project, with_password("a-wrong-password"))
    assert who == "unknown"
    assert "`uv sync --frozen --all-packages` failed; set the credentials" in message
    assert not cached(project)
    assert fault(project, with_password("the-right-password"))[0] == "change"
    assert b"-password" not in project.everything_stored()


@pytest.mark.exhaustive
def test_a_failed_install_is_told_without_its_secrets(project, index, tmp_path):
    bumped(Uv(project, index))
    script = 'echo "error: no http://me:hunter22@127.0.0.1/ with $INDEX_TOKEN" >&2; exit 2'
    env = with_stand_in_for_uv(project, tmp_path, script) | {"INDEX_TOKEN": "t0ken-0f-the-index"}
    found = check(project, env)
    assert "error: no http://127.0.0.1/ with" in found.gate["control"]["message"]
    for secret in ("hunter22", "t0ken-0f"):
        assert secret not in found.text and secret.encode() not in project.everything_stored()


@pytest.mark.exhaustive
def test_an_install_that_hangs_is_ended(project, index, tmp_path):
    bumped(Uv(project, index))
    env = with_stand_in_for_uv(project, tmp_path, "sleep 600")
    who, message = fault(project, env | {"GATEWRIGHT_INSTALL_SECONDS": "3"})
    assert who == "unknown"
    assert "took more than 3 seconds" in message


@pytest.mark.exhaustive
def test_commands_that_overlap_or_are_killed_build_one_environment(project, index, tmp_path):
    bumped(Uv(project, index))
    started = tmp_path / "started"
    script = f"echo $$ >> {started}; while [ ! -e {tmp_path}/go ]; do sleep 0.05; done"
    env = with_stand_in_for_uv(project, tmp_path, script)
    command = "gate", "--base", "main", "--json"

    killed = project.start(*command, env=env)
    wait_until(lambda: started.exists() and started.read_text())
    killed.kill()
    killed.communicate()
    wait_until(lambda: not is_running(int(started.read_text())))

    both = [project.start(*command, env=env) for _ in range(2)]
    wait_until(lambda: len(started.read_text().split()) == 2)
    (tmp_path / "go").touch()
    for process in both:
        assert json.loads(process.communicate()[0])["gates"][0]["control"]["fault"] == "change"
    assert len(started.read_text().split()) == 2


@pytest.mark.parametrize("tool", ["UV", pytest.param("PIP", marks=pytest.mark.exhaustive)])
def test_requirements_are_installed_by_the_tool_that_has_the_settings(project, index, tool):
    team = Requirements(project, index).start(CONTROL)
    project.write("requirements.txt", "words==1.0.0\n")
    project.write(".gitignore", project.read(".gitignore") + "wheels/\n")
    shutil.copytree(index.folder, project.root / "wheels")
    to_main(project)
    project.write("requirements.txt", "words==1.1.0\n")
    team.uv("pip", "install", "--python", ".venv", "--no-index", "-f", "wheels", "words==1.1.0")

    offline = "UV_OFFLINE" if tool == "UV" else "PIP_NO_INDEX"
    found = check(project, {f"{tool}_FIND_LINKS": "wheels", offline: "1"})
    assert found.gate["control"]["fault"] == "change"
    assert ("uv pip install" if tool == "UV" else "python -m pip install") in found.err


@pytest.mark.exhaustive
@pytest.mark.parametrize("links", ["../index", "{root}/../index", "{root}/wheels"])
def test_a_lock_may_name_a_folder_of_wheels(project, index, links):
    team = Uv(project, index)
    (project.root / "wheels").symlink_to(index.folder)
    team.publish("1.0.0", "days")
    team.write()
    project.write("pyproject.toml", project.read("pyproject.toml").partition("[[")[0])
    project.write(".gitignore", ".venv\n__pycache__\nwheels\n")
    links = os.path.normpath(links.format(root=project.root))
    project.env |= {"UV_FIND_LINKS": links, "UV_OFFLINE": "1"}
    team.install()
    project.define(CASES, gate=CONTROL)
    to_main(project)
    team.publish("1.1.0", "weeks")
    team.bump()
    who, message = fault(project)
    assert who == "change", message


def test_a_vendored_wheel_that_is_built_again_is_a_bump(project, index):
    team = Requirements(project, index).start(CONTROL | {"watch": ["agent.py"]})
    wheel = "words-1.0.0-py3-none-any.whl"
    project.write(team.lock, f"./vendor/{wheel}\n")
    project.write(f"vendor/{wheel}", (index.folder / wheel).read_bytes())
    to_main(project)
    team.publish("1.0.0", "weeks")
    project.write(f"vendor/{wheel}", (index.folder / wheel).read_bytes())
    team.install()
    gate = project("gate", "--base", "main", "--trigger", "pull_request", "--json", code=3).gate
    assert [package["name"] for package in gate["surfaces"]["packages"]] == ["words"]
    assert gate["control"]["fault"] == "change"


@pytest.mark.exhaustive
def test_a_python_that_the_base_pins_is_not_replaced_by_the_current_one(project, index):
    team = Uv(project, index).start(CONTROL)
    project.write(".python-version", "3.99\r\n".encode("utf-16"))
    to_main(project)
    project.write(".python-version", "{}.{}\n".format(*sys.version_info))
    team.bump()
    who, message = fault(project)
    assert who == "unknown"
    assert "it needs Python `==3.99.*`" in message


def test_blame_names_a_bump_among_other_edits(project, index):
    team = bumped(Uv(project, index))
    assert blame(project) == {"lock:uv.lock": "at fault"}
    # The new code cannot do without a package that came with the bump.
    index.publish_wheel("tidy", "1", "")
    team.uv("add", "tidy")
    project.write("agent.py", "import tidy\n" + project.read("agent.py"))
    before = state_of(project.root / ".venv")
    assert blame(project) == {"code:agent.py": "cleared", "lock:uv.lock": "at fault"}
    assert state_of(project.root / ".venv") == before


@pytest.mark.exhaustive
def test_blame_names_a_bump_that_breaks_an_import(project, index):
    team = Uv(project, index).start()
    to_main(project)
    index.publish_wheel("words", "2.0.0", "")
    team.bump()
    project("gate", code=2)
    assert project("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["lock:uv.lock"]


@pytest.mark.parametrize(
    "release",
    ["weeks = str", pytest.param("days = lambda count: 1 / 0", marks=pytest.mark.exhaustive)],
)
def test_a_bump_that_leaves_no_answer_blocks_and_gets_a_control(project, index, release):
    team = Uv(project, index).start(CONTROL)
    to_main(project)
    index.publish_wheel("words", "1.2.0", release)
    team.bump()
    gate = project("gate", "--base", "main", "--json", code=2).gate
    assert gate["blocks"] and gate["control"]["fault"] == "change"
    (note,) = [found["message"] for found in gate["findings"] if found["rule"] == "bump"]
    assert "(words 1.0.0 → 1.2.0)" in note
    assert "install it" not in str(gate["findings"])
    assert project("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["lock:uv.lock"]


def test_a_package_that_is_locked_and_not_yet_installed_blames_no_bump(project, index):
    team = Uv(project, index).start(CONTROL)
    to_main(project)
    index.publish_wheel("tidy", "1", "")
    team.uv("add", "--no-sync", "tidy")
    project.write("agent.py", "import tidy\n" + project.read("agent.py"))
    found = project("gate", "--base", "main", "--json", code=2)
    assert found.gate["control"] is None
    assert "likely cause" not in found.out and "uv sync" in found.out


def test_blame_clears_a_harmless_bump(project, index):
    team = Uv(project, index).start()
    to_main(project)
    team.publish("1.2.0", "days")
    team.bump()
    project.edit("agent.py", "days(text)", "text")
    assert blame(project) == {"code:agent.py": "at fault", "lock:uv.lock": "cleared"}


def test_blame_finds_the_lock_of_a_baseline_that_names_none(project, index):
    team = Uv(project, index).start()
    project("baseline", "update")
    baseline = json.loads(project.read("baselines/check.json"))
    del baseline["metering"], baseline["locks"], baseline["surfaces"]["lock:uv.lock"]
    project.write("baselines/check.json", json.dumps(baseline))
    project.commit()
    team.bump()
    project.commit()
    project("gate", code=3)
    said = project("diagnose", "--blame").out
    assert "`lock:uv.lock` is at fault: reverting it mends cases (words 1.0.0 → 1.1.0)" in said


@pytest.mark.exhaustive
def test_blame_puts_back_the_files_that_a_requirements_file_includes(project, index):
    team = Requirements(project, index).start()
    project.write("pins.txt", project.read(team.lock))
    project.write(team.lock, "-r pins.txt\n")
    project.write("main.py", "import words\nprint(words.days(input()))\n")
    project.define(CASES, agent={"adapter": "command", "command": [".venv/bin/python", "main.py"]})
    to_main(project)
    project.edit("pins.txt", "words==1.0.0", "words==1.1.0")
    team.install()
    assert blame(project) == {"lock:requirements.txt": "at fault"}
