"""Generated workflows, and this repository's own, are clean under three linters."""

import os

import pytest

from support import CHECKOUT, Project
from workflow.programs import program

WORKFLOW = ".github/workflows/gatewright.yml"
SOURCE = "git+https://example.invalid/gatewright@v1"
GATE = """
kind: Agent
id: bot
adapter: command
command: [cat]
---
kind: Eval
id: suite
cases: [{input: hi, expected: hi}, {input: ho, expected: ho}]
---
kind: Gate
id: open
target: bot
eval: suite
deterministic: true
"""
GATE_WITH_SECRETS = """
---
kind: Agent
id: hosted
adapter: provider
model: {name: m, base_url: "http://127.0.0.1:1/v1", api_key_env: MODEL_KEY}
secrets: [SHOP_TOKEN]
required_env: [REGION, region, GITHUB_SHA]
---
kind: Gate
id: keyed
target: hosted
eval: suite
deterministic: true
"""


def complaints(repository):
    """What each linter that objects to any of its workflows has to say."""
    workflows = sorted(repository.root.glob(".github/workflows/*"))
    assert len(workflows) > 1
    commands = {
        "actionlint": [program("actionlint"), "-shellcheck", program("shellcheck")],
        "zizmor": ["zizmor", "--offline", "--persona", "pedantic", "--strict-collection"],
        "schema": ["check-jsonschema", "--builtin-schema", "vendor.github-workflows"],
    }
    results = {name: repository.execute(*each, *workflows) for name, each in commands.items()}
    return {name: result.text for name, result in results.items() if result.code}


def compile_with(project, ci=f"gatewright: '{SOURCE}'", more=""):
    project.write("gatewright.yaml", f"kind: Project\nci: {{{ci}}}\n---{GATE}{more}")
    project("compile")


def test_the_default_workflow(project):
    project("init")
    project("compile")
    assert complaints(project) == {}


def test_secrets_for_one_gate_of_two(project):
    compile_with(project, more=GATE_WITH_SECRETS)
    assert "secrets.MODEL_KEY" in project.read(WORKFLOW)
    assert "secrets.SHOP_TOKEN" in project.read(WORKFLOW)
    assert complaints(project) == {}


def test_a_project_in_a_folder_with_a_space(project):
    compile_with(Project(project.root / "apps" / "help desk"))
    assert "apps/help desk" in project.read(WORKFLOW)
    assert complaints(project) == {}


def test_every_ci_setting(project):
    project.write("requirements.txt", "")
    project.write("my lib/pyproject.toml", "")
    settings = "python: '3.12', dependencies: [requirements.txt, my lib], workflow: evals.yaml"
    settings += f""", comment: true, label: true, environment: live evals, timeout_minutes: 5,
        submodules: true, lfs: true,
        runner: [self-hosted, linux], schedule: '0 4 * * mon-fri',
        actions: {{actions/setup-node: {{commit: {"a" * 40}, version: v6}}}},
        setup: [{{uses: actions/setup-node, with: {{node-version: 22}}}},
                {{name: Install, run: "npm ci\\nnpm run build", env: {{A: b}}, secrets: [N, B]}}]"""
    tiers = "trigger: [pull_request, schedule]\nshards: 2\n"
    compile_with(project, f"gatewright: '{SOURCE}', {settings}", tiers + GATE_WITH_SECRETS)
    assert len([*project.root.glob(".github/workflows/evals*.yaml")]) == 4
    workflow = ".github/workflows/evals.yaml"
    assert 'python-version: "3.12"' in project.read(workflow)
    assert "my lib" in project.read(workflow)
    assert complaints(project) == {}


def test_every_kind_of_install(project):
    for name in (
        "uv.lock",
        "more.txt",
        "crew/poetry.lock",
        "package-lock.json",
        "web/pnpm-lock.yaml",
        ".nvmrc",
    ):
        project.write(name, "")
    for folder in (".", "web"):
        project.write(f"{folder}/package.json", "{}")
    project.write("plain/pyproject.toml", '[project]\n[tool.uv]\nrequired-version = ">=0.8"')
    agents = "".join(
        f"---\nkind: Agent\nid: {name}\nadapter: command\ncommand: [cat]\npython: {name}/.venv\n"
        for name in ("crew", "plain")
    )
    settings = f"gatewright: '{SOURCE}', dependencies: [more.txt, web/pnpm-lock.yaml]"
    compile_with(project, f"{settings}, python: '3.10'", agents)
    assert "actions/cache@" in project.read(WORKFLOW)
    assert complaints(project) == {}

    private = "git_token: READ_TOKEN, install_secrets: [NPM_TOKEN], submodules: true, comment: true"
    compile_with(project, f"{settings}, {private}", agents)
    assert "Check out the submodules" in project.read(WORKFLOW)
    assert complaints(project) == {}


def test_a_setup_in_a_project_that_lists_no_python_packages(project):
    project.write("package.json", "{}")
    node = "---\n{kind: Agent, id: node, adapter: command, command: [node, -v]}"
    compile_with(project, f"gatewright: '{SOURCE}', setup: [{{run: npm install}}]", node)
    assert "GATEWRIGHT_LOCKS" in project.read(WORKFLOW)
    assert complaints(project) == {}


def test_no_source(project, tmp_path):
    # Found before the real metadata, and silent about where it came from.
    site = Project(tmp_path / "site")
    site.write("gatewright-0.1.0.dist-info/METADATA", "Name: gatewright\nVersion: 0.1.0\n")
    project.env["PYTHONPATH"] = os.fspath(site.root)
    compile_with(project, ci="")
    assert "Set ci.gatewright" in project.read(WORKFLOW)
    assert complaints(project) == {}


def test_this_repositorys_workflows():
    assert complaints(Project(CHECKOUT)) == {}


@pytest.mark.parametrize(
    ("linter", "old", "new", "complaint"),
    [
        ("actionlint", '"$GITHUB_OUTPUT"', "$GITHUB_OUTPUT", "SC2086"),
        ("zizmor", "permissions: {}", "permissions: write-all", "excessive-permissions"),
        ("schema", "concurrency:", "concurency:", "concurency"),
    ],
)
def test_each_linter_can_object(project, linter, old, new, complaint):
    compile_with(project)
    project.edit(WORKFLOW, old, new)
    assert complaint in complaints(project)[linter]
