"""The workflow tests what the team ships: each real package manager installs from its lock."""

import pytest

from install.offline import offline
from package_index import PackageIndex
from package_managers import CASES, Npm, Pnpm, Poetry, Requirements, Uv, to_main
from support import Project
from workflow.act import RunnerWithIndex

GREEN = {"plan": True, "gate(check)": True, "verdict": True}
RED = {"plan": True, "gate(check)": False, "verdict": False}
STOPPED = {"plan": False, "verdict": False}
BUMP = "1.0.0 → 1.1.0"
OWN_ENVIRONMENT = "still meets the baseline; the base commit ran in its own environment"


def exhaustive(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


@pytest.fixture
def registry(tmp_path):
    return PackageIndex(tmp_path / "index")


@pytest.fixture
def runner(tmp_path_factory, runner, registry):
    return RunnerWithIndex(tmp_path_factory.mktemp("runner"), runner, registry)


@pytest.fixture
def start(project, registry):
    """Write a team's project in a folder of the repository, after a breaking release."""

    def start(kind, folder="."):
        team = kind(Project(project.root / folder), registry, offline(*registry.serving))
        return team.start({"control": True})

    return start


@pytest.fixture
def open_branch(gatewright_wheel):
    """Compile a project, commit it to `main`, and start a branch."""

    def open_branch(shop, settings=""):
        shop.write(f"vendor/{gatewright_wheel.name}", gatewright_wheel.read_bytes())
        source = f"kind: Project\nci:\n  gatewright: vendor/{gatewright_wheel.name}\n{settings}"
        shop.write("gatewright.yaml", f"{source}\n---\n{shop.read('gatewright.yaml')}")
        assert "warning" not in shop("compile").text
        to_main(shop)
        shop.git("checkout", "-qb", "change")

    return open_branch


@pytest.mark.parametrize(
    ("kind", "folder"),
    [
        (Uv, "."),
        exhaustive(Poetry, "."),
        exhaustive(Npm, "."),
        exhaustive(Pnpm, "."),
        exhaustive(Requirements, "."),
        exhaustive(Uv, "apps/help desk"),
        exhaustive(Npm, "apps/help desk"),
    ],
)
def test_only_a_bump_of_the_lock_turns_the_check_red(
    runner, project, start, open_branch, kind, folder
):
    team = start(kind, folder)
    shop = team.project
    open_branch(shop)
    (code,) = shop.root.glob("agent.*")
    code.write_text(code.read_text() + "\n")
    shop.commit()
    run = runner.run(project)
    run.expect(GREEN)
    if kind in (Poetry, Npm, Pnpm):
        assert "Cache saved" in run.log("plan")
        assert "Cache restored" in run.log("gate(check)")

    shop.git("reset", "-q", "--hard", "main")
    team.bump()
    assert shop.git("diff", "--name-only", "--relative") == team.lock
    shop.commit()
    run = runner.run(project)
    run.expect(RED)
    assert BUMP in run.summary("verdict")
    assert OWN_ENVIRONMENT in run.summary("verdict")
    assert not [*run.artifacts.rglob("pyvenv.cfg"), *run.artifacts.rglob("node_modules")]


@pytest.mark.parametrize(
    ("kind", "complaint"),
    [
        (Uv, "needs to be updated, but `--locked` was provided"),
        (Poetry, "pyproject.toml changed significantly since poetry.lock"),
        (Npm, "package-lock.json or npm-shrinkwrap.json are in sync"),
        exhaustive(Pnpm, "ERR_PNPM_OUTDATED_LOCKFILE"),
    ],
)
def test_a_lock_that_is_out_of_date_fails_in_its_tool(runner, start, open_branch, kind, complaint):
    team = start(kind)
    open_branch(team.project)
    team.outdate()
    team.project("compile", "--check")
    team.project.commit()
    run = runner.run(team.project)
    run.expect(STOPPED)
    assert complaint in run.log("plan")


@pytest.mark.exhaustive
def test_the_control_gets_private_packages_and_what_the_set_up_adds(
    runner, registry, start, open_branch
):
    team = start(Uv)
    shop = team.project
    registry.publish_wheel("by_hand", "1", "")
    team.uv("pip", "install", "--python", ".venv", "by_hand")
    wheel = "by_hand-1-py3-none-any.whl"
    shop.write(f"vendor/{wheel}", (registry.folder / wheel).read_bytes())
    spy = "import by_hand, os\nassert 'UV_INDEX_OWN_PASSWORD' not in os.environ\n"
    shop.write("agent.py", spy + shop.read("agent.py"))
    secrets = {"UV_INDEX_OWN_USERNAME": "the-user-name", "UV_INDEX_OWN_PASSWORD": "the-password"}
    setup = f"  setup: [{{name: Add, run: pip install --no-index vendor/{wheel}}}]"
    open_branch(shop, f"  install_secrets: [{', '.join(secrets)}]\n{setup}")
    team.bump()
    shop.commit()

    registry.require_password("the-password")
    run = runner.run(shop, secrets=secrets)
    run.expect(RED | {"choose": True})
    assert OWN_ENVIRONMENT in run.summary("verdict")


@pytest.mark.exhaustive
def test_each_agent_runs_on_its_own_lock(runner, project, start, open_branch):
    old = start(Uv, "old")
    new = start(Poetry, "new")
    new.bump()
    # This agent breaks on the release that the other needs.
    new.project.edit(
        "agent.py", "days(text)", "days(text).replace('days', '').replace('week', 'day')"
    )
    for name in ("old", "new"):
        (project.root / name / "gatewright.yaml").unlink()
    project.env = old.project.env
    agent = {"entrypoint": "old.agent:answer", "python": "old/.venv/bin/python"}
    project.define(CASES, agent=agent, gate={"control": True})
    new_agent = "id: new, adapter: python, entrypoint: 'new.agent:answer', python: new/.venv"
    gate = "id: new, target: new, eval: suite, deterministic: true"
    second = f"---\n{{kind: Agent, {new_agent}}}\n---\n{{kind: Gate, {gate}}}\n"
    project.write("gatewright.yaml", project.read("gatewright.yaml") + second)
    project.write(".gitignore", "__pycache__/\n")
    open_branch(project)
    old.bump()
    project.edit("new/agent.py", "text", "count")
    project.commit()

    run = runner.run(project)
    run.expect(RED | {"gate(new)": True})
    assert f"{OWN_ENVIRONMENT}, built from its `old/uv.lock`" in run.summary("verdict")
