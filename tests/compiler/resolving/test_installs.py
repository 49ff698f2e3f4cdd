"""Which lock files are found, and what the workflow says of those that it does not install."""

import json
import os

import pytest
from ruamel.yaml import YAML

from gatewright.compiler.resolving.resolve import load_plan
from support import Project

WORKFLOW = ".github/workflows/gatewright.yml"
PROJECT = '[project]\nname = "shop"\nversion = "1"\n'
POETRY = '[tool.poetry]\nname = "shop"\n'
UV = {"pyproject.toml": PROJECT, "uv.lock": ""}
NPM = {"package.json": "{}", "package-lock.json": ""}
PYTHON = {"command": ["python", "-V"]}
NODE = {"command": ["node", "-v"]}
UV_SYNC = ". .venv: uv sync --locked --all-packages"
NPM_CI = ". node_modules: npm ci"
PIP = ". .venv: uv pip install --requirements"


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def define(project, files, agent=PYTHON, ci=None, folder="."):
    for name, text in files.items():
        project.write(name, text)
    inner = Project(project.root / folder)
    inner.define([{"input": "hi", "expected": "hi"}], agent={"adapter": "command", **agent})
    settings = {"gatewright": "git+https://example.invalid/gatewright@v1", **(ci or {})}
    manifest = json.dumps({"kind": "Project", "ci": settings})
    inner.write("gatewright.yaml", f"{manifest}\n---\n{inner.read('gatewright.yaml')}")
    return inner


def described(installs, project):
    """Each install as its folder, its environment and its command."""
    return [
        f"{os.path.relpath(install.folder, project.root)} "
        f"{os.path.relpath(install.environment, project.root)}: {' '.join(install.command)}"
        for install in installs
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({**UV, "requirements.txt": ""}, [UV_SYNC]),
        ({"pyproject.toml": PROJECT, "poetry.lock": ""}, [". .venv: poetry install --no-root"]),
        ({"pyproject.toml": POETRY}, [". .venv: poetry install --no-root"]),
        ({"pyproject.toml": PROJECT}, [f"{PIP} ./pyproject.toml"]),
        ({"pyproject.toml": "[tool.ruff]"}, []),
        ({"requirements.txt": "", "requirements-dev.txt": ""}, [f"{PIP} ./requirements.txt"]),
        ({"requirements.txt": "", "requirements.lock": ""}, [f"{PIP} ./requirements.lock"]),
        (
            under("requirements", {"base.txt": "", "prod.txt": "", "dev.txt": ""}),
            [f"{PIP} ./requirements/prod.txt"],
        ),
        (under("requirements", {"app.txt": "", "dev.txt": ""}), [f"{PIP} ./requirements/app.txt"]),
        ({**UV, **NPM}, [UV_SYNC, NPM_CI]),
        ({"package.json": "{}", "npm-shrinkwrap.json": ""}, [NPM_CI]),
        ({**NPM, "pnpm-lock.yaml": ""}, [". node_modules: pnpm install --frozen-lockfile"]),
        ({**NPM, "pnpm-lock.yaml": "", "package.json": '{"packageManager": "npm@11"}'}, [NPM_CI]),
        (under("frontend", NPM), []),
    ],
)
def test_what_is_found_with_no_settings(project, files, expected):
    define(project, files)
    assert described(load_plan(project.root).ci.installs, project) == expected


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("-r more/pins.txt", "utf-16"),
        ('-r "more/pins.txt"', "utf-8"),
        ("-c more\\pins.txt", "utf-8"),
    ],
)
def test_an_included_file_is_found_however_it_is_written(project, line, encoding):
    define(project, {"requirements.txt": f"{line}\r\n".encode(encoding), "more/pins.txt": ""})
    (install,) = load_plan(project.root).ci.installs
    assert install.project_files == (project.root / "more/pins.txt",)


@pytest.mark.parametrize(
    ("files", "agent", "expected"),
    [
        ({**UV, **NPM}, PYTHON, [UV_SYNC]),
        ({**UV, **NPM}, NODE, [NPM_CI]),
        ({**UV, **NPM}, {"command": ["make", "answer"]}, [UV_SYNC, NPM_CI]),
        (
            under("bot", {**NPM, "run.sh": ""}),
            {"command": ["sh", "bot/run.sh"]},
            ["bot bot/node_modules: npm ci"],
        ),
        ({"package.json": "{}"}, NODE, [". node_modules: npm install --no-package-lock"]),
        (
            {**NPM, **under("bot", {**NPM, "src/main.js": ""})},
            {"command": ["node", "bot/src/main.js"]},
            ["bot bot/node_modules: npm ci"],
        ),
        ({**NPM, "bot/package.json": "{}", "bot/a.js": ""}, {"command": ["bot/a.js"]}, [NPM_CI]),
        (
            {"pnpm-lock.yaml": "", "bot/package.json": "{}", "bot/a.js": ""},
            {"command": ["bot/a.js"]},
            [". node_modules: pnpm install --frozen-lockfile"],
        ),
        (
            under("bot", NPM),
            {"command": ["npm", "--prefix", "bot", "start"]},
            ["bot bot/node_modules: npm ci"],
        ),
        *(
            (under("bot", {**UV, "a.py": ""}), agent, [UV_SYNC.replace(". ", "bot bot/", 1)])
            for agent in (
                {"command": ["python", "bot/a.py"]},
                {"command": ["bot/.venv/bin/python", "bot/a.py"]},
                {"command": ["uv", "run", "--project", "bot", "bot/a.py"]},
                {**PYTHON, "python": "bot/.venv"},
            )
        ),
    ],
)
def test_what_an_agent_runs_on(project, files, agent, expected):
    define(project, files, agent)
    assert described(load_plan(project.root).target("bot").installs, project) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (UV, [UV_SYNC]),
        ({**UV, **under("app", UV)}, ["app app/.venv: uv sync --locked --all-packages"]),
        (
            {**UV, "app/pyproject.toml": PROJECT},
            ["app app/.venv: uv pip install --requirements ./pyproject.toml"],
        ),
        (NPM, []),
        ({**NPM, "app/package.json": "{}"}, [NPM_CI]),
    ],
)
def test_a_project_in_a_folder(project, files, expected):
    inner = define(project, files, folder="app")
    assert described(load_plan(inner.root).ci.installs, project) == expected


@pytest.mark.parametrize(
    ("files", "ci", "expected"),
    [
        (UV, {"dependencies": ["uv.lock"]}, [UV_SYNC]),
        (UV, {"dependencies": ["pyproject.toml"]}, [UV_SYNC]),
        (UV, {"find_locks": False}, []),
        ({**UV, **NPM}, {"find_locks": False, "dependencies": ["package-lock.json"]}, [NPM_CI]),
        (
            {**UV, "poetry.lock": ""},
            {"dependencies": [{"path": "poetry.lock", "groups": ["a"], "extras": ["b"]}]},
            [". .venv: poetry install --no-root --with=a --extras=b"],
        ),
        ({"requirements.txt": "", "ci.txt": ""}, {"dependencies": ["ci.txt"]}, [f"{PIP} ./ci.txt"]),
        ({**UV, "ci.txt": ""}, {"dependencies": ["ci.txt"]}, [UV_SYNC, f"{PIP} ./ci.txt"]),
        (
            {"old.txt": ""},
            {"dependencies": [{"path": "old.txt", "environment": ".venv-old"}]},
            [". .venv-old: uv pip install --requirements ./old.txt"],
        ),
    ],
)
def test_what_the_settings_name(project, files, ci, expected):
    define(project, files, ci=ci)
    assert described(load_plan(project.root).ci.installs, project) == expected


def test_the_file_of_an_agent_with_its_own_environment_goes_nowhere_else(project):
    agent = {**PYTHON, "python": "old/.venv"}
    define(project, {"old/requirements.txt": ""}, agent, {"dependencies": ["old/requirements.txt"]})
    expected = ["old old/.venv: uv pip install --requirements ./requirements.txt"]
    assert described(load_plan(project.root).ci.installs, project) == expected


@pytest.mark.parametrize(
    ("files", "agent", "warning"),
    [
        ({**UV, ".gitignore": "uv.lock"}, PYTHON, "git ignores `uv.lock`"),
        ({"pyproject.toml": PROJECT, "pdm.lock": ""}, PYTHON, "does not install from `pdm.lock`"),
        ({"package.json": "{}", "yarn.lock": ""}, NODE, "does not install from `yarn.lock`"),
        ({}, {**PYTHON, "python": "/opt/bin/python"}, "CI does not build `/opt/bin/python`"),
        (
            {**UV, **under("bot", {**UV, "a.py": ""})},
            {"command": ["python", "bot/a.py"]},
            "give it `python: bot/.venv`",
        ),
    ],
)
def test_compile_says_what_ci_would_not_obey(project, files, agent, warning):
    define(project, files, agent)
    assert warning in " ".join(project("compile").text.split())
    project.commit()
    project.git("clean", "-fdqX")
    project("compile", "--check")


def test_editing_a_lock_or_what_it_includes_needs_no_compile(project):
    define(project, {"requirements.txt": "words==1", "more.txt": "", **NPM})
    project("compile")
    project.write("requirements.txt", "-r more.txt\nwords==2")
    project.write("package.json", '{"dependencies": {"words": "2"}}')
    project("compile", "--check")


def steps_of(project, inner=None):
    """Compile, and return the steps of the gates' job by their action or their name."""
    assert "warning" not in (inner or project)("compile").text
    steps = YAML(typ="safe").load(project.read(WORKFLOW))["jobs"]["gate"]["steps"]
    return {step.get("uses", step.get("name")).partition("@")[0]: step for step in steps}


def test_the_versions_of_uv_and_node_that_a_folder_names_are_set_up(project):
    files = {**UV, **NPM, "uv.toml": 'required-version = "==0.9.1"', ".nvmrc": "lts/*"}
    steps = steps_of(project, define(project, under("app", files), NODE, folder="app"))
    assert steps["actions/setup-node"]["with"]["node-version-file"] == "app/.nvmrc"
    assert steps["astral-sh/setup-uv"]["with"] == {
        "working-directory": "app",
        "enable-cache": True,
        "cache-dependency-glob": f"../{WORKFLOW}\nuv.lock",
    }
    assert steps["Install from app/uv.lock"]["run"] == "uv sync --locked --all-packages\n"


@pytest.mark.parametrize(("ignored", "is_built"), [("dist/", True), ("", False)])
def test_a_script_that_is_not_committed_is_built(project, ignored, is_built):
    files = {**NPM, "package.json": '{"scripts": {"build": "tsc"}}', "dist/a.js": ""}
    define(project, {**files, ".gitignore": ignored}, {"command": ["node", "dist/a.js"]})
    scripts = [step.get("run") for step in steps_of(project).values()]
    assert ("npm run build" in scripts) == is_built


@pytest.mark.parametrize(("agent", "may_fail"), [(PYTHON, True), (NODE, False)])
def test_only_a_node_install_that_an_agent_runs_on_stops_the_job(project, agent, may_fail):
    define(project, NPM, agent)
    assert ("continue-on-error" in steps_of(project)["Install from package-lock.json"]) == may_fail


def test_a_setup_that_installs_with_npm_keeps_doing_so_alone(project):
    pins = {"actions/setup-node": {"commit": "a" * 40, "version": "v6"}}
    setup = [{"uses": "actions/setup-node"}, {"run": "npm ci", "secrets": ["NPM_TOKEN"]}]
    define(project, NPM, NODE, {"actions": pins, "setup": setup})
    project("compile")
    assert "Install from package-lock.json" not in project.read(WORKFLOW)

    define(project, NPM, NODE, {"actions": pins, "setup": [setup[0], {"run": "npm run build"}]})
    project("compile")
    places = map(project.read(WORKFLOW).index, ["setup-node@", "npm ci", "npm run build"])
    assert next(places) < next(places) < next(places)


@pytest.mark.parametrize(
    ("ci", "error"),
    [
        ({"dependencies": [{"path": "uv.lock", "environment": "../env"}]}, "not a folder within"),
        ({"dependencies": [{"path": "package-lock.json", "groups": ["a"]}]}, "has no groups"),
        ({"dependencies": [{"path": "uv.lock", "groups": ["a\n--index=x"]}]}, "group"),
        ({"git_hosts": {"https://lab.invalid/": "TOKEN"}}, "no name of a host"),
        ({"install_secrets": ["GITHUB_KEY"]}, "cannot be the name of a repository secret"),
    ],
)
def test_faulty_settings_are_refused(project, ci, error):
    define(project, {**UV, **NPM}, ci=ci)
    assert error in project("validate", code=1).text


def test_a_pack_goes_into_each_agents_environment_and_a_list_into_the_projects(project):
    files = {**under("crew", UV), "pack.whl": "", "more.txt": ""}
    agent = {**PYTHON, "python": "crew/.venv"}
    define(project, files, agent, {"dependencies": ["pack.whl", "more.txt"]})
    other = json.dumps({"kind": "Agent", "id": "other", "adapter": "command", **PYTHON})
    project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{other}")
    assert described(load_plan(project.root).ci.installs, project) == [
        ". .venv: uv pip install ./pack.whl --requirements ./more.txt",
        "crew crew/.venv: uv sync --locked --all-packages",
        ". crew/.venv: uv pip install ./pack.whl",
    ]


def test_a_named_list_is_not_held_to_the_lock_of_a_project_further_up(project):
    inner = define(project, {**UV, "app/ci.txt": ""}, ci={"dependencies": ["ci.txt"]}, folder="app")
    (install,) = load_plan(inner.root).ci.installs
    assert install.lock == inner.root / "ci.txt"
