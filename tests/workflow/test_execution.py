"""What the generated workflow does with a pull request."""

import json
import sys

import pytest

from install.packages import build_wheel, copy_checkout
from support import Project

pytestmark = pytest.mark.workflow

GREEN = {"plan": True, "gate(refunds)": True, "verdict": True}
RED = {"plan": True, "gate(refunds)": False, "verdict": False}
STOPPED = {"plan": False, "verdict": False}

MANIFEST = """
kind: Project
ci:
  gatewright: vendor/WHEEL
  dependencies: [requirements.txt]
---
kind: Agent
id: support
adapter: python
entrypoint: agent:answer
---
kind: Eval
id: refunds
cases:
  - {id: refund-window, input: refund, expected: 30 days}
  - {id: shipping-time, input: shipping, expected: 3 days}
---
kind: Gate
id: refunds
target: support
eval: refunds
deterministic: true
"""
AGENT = """
from shop_words import days

def answer(topic):
    return days({"refund": 30, "shipping": 3}[topic])
"""
SECOND_GATE = """
---
kind: Agent
id: billing
adapter: python
entrypoint: billing:answer
secrets: [BILLING_KEY]
---
kind: Gate
id: billing
target: billing
eval: refunds
deterministic: true
"""


def publish(index, folder, module, code):
    package = Project(folder)
    package.write("pyproject.toml", f'[project]\nname = "{module}"\nversion = "1"\n')
    package.write(f"{module}/__init__.py", code)
    build_wheel(package.root, index)
    return package.root


@pytest.fixture(scope="session")
def library(index, tmp_path_factory):
    """The source of the agent's dependency, which the runner has only as a wheel."""
    code = 'def days(number): return f"{number} days"'
    return publish(index, tmp_path_factory.mktemp("library"), "shop_words", code)


@pytest.fixture
def open_shop(project, gatewright_wheel, library):
    """Commit a gated project to `main`, and start a branch."""

    def open_shop(folder="."):
        shop = Project(project.root / folder)
        shop.env["PYTHONPATH"] = str(library)
        shop.write(f"vendor/{gatewright_wheel.name}", gatewright_wheel.read_bytes())
        shop.write(".gitignore", "__pycache__/\n")
        shop.write("requirements.txt", "shop-words==1\n")
        shop.write("agent.py", AGENT)
        shop.write("gatewright.yaml", MANIFEST.replace("WHEEL", gatewright_wheel.name))
        assert "warning" not in shop("compile").text
        shop("baseline", "update")
        shop.commit()
        shop.git("checkout", "-qb", "change")
        return shop

    return open_shop


@pytest.fixture
def shop(open_shop):
    return open_shop()


def regress(shop):
    shop.edit("agent.py", '"refund": 30', '"refund": 14')


def kept_outputs(run, gate):
    (trials,) = run.artifacts.glob(f"gatewright-{gate}/*/trials.jsonl")
    return {json.loads(line)["answer"]["output"] for line in trials.read_bytes().splitlines()}


def test_a_harmless_change_is_green(runner, shop):
    shop.edit("agent.py", "topic", "subject")
    shop.commit()
    # Meanwhile `main` moves on, and the event's payload does not say so.
    shop.git("checkout", "-q", "main")
    base = shop.commit("Another change")
    shop.git("checkout", "-q", "change")

    run = runner.run(shop)
    run.expect(GREEN)
    assert "Gate refunds: PASS" in run.summary("gate(refunds)")
    assert base[:12] in run.summary("gate(refunds)")
    assert kept_outputs(run, "refunds") == {"30 days", "3 days"}


def test_a_regression_is_red_and_leaves_its_evidence(runner, shop):
    regress(shop)
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "regressed refund-window" in run.log("gate(refunds)")
    assert "regressed refund-window" in run.summary("gate(refunds)")
    assert kept_outputs(run, "refunds") == {"14 days", "3 days"}


def test_only_declared_dependencies_are_installed(runner, shop):
    shop.edit("gatewright.yaml", "[requirements.txt]", "[]")
    shop("compile")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "No module named 'shop_words'" in run.log("gate(refunds)")


@pytest.mark.parametrize("folder", ["", "apps/help desk/"])
def test_a_broken_manifest_is_annotated_at_its_line(runner, project, open_shop, folder):
    shop = open_shop(folder)
    shop.edit("gatewright.yaml", "target: support", "target: suport")
    shop.commit()
    run = runner.run(project)
    run.expect(STOPPED)
    line = shop.read("gatewright.yaml").splitlines().index("target: suport") + 1
    (note,) = run.annotations("plan")
    assert (note["file"], note["line"]) == (f"{folder}gatewright.yaml", str(line))
    assert "suport" in note["message"]


def test_stale_generated_files_are_red(runner, shop):
    shop.edit("gatewright.yaml", "kind: Gate\nid: refunds", "kind: Gate\nid: returns")
    shop.commit()
    run = runner.run(shop)
    run.expect(STOPPED)
    assert "gatewright_nox.py" in run.log("plan")
    assert '+    "returns",' in run.log("plan")


def test_a_lowered_baseline_is_red_until_it_is_accepted(runner, shop):
    regress(shop)
    shop("baseline", "update")
    shop("gate")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert "--accept" in run.summary("gate(refunds)")

    shop("baseline", "update", "--accept", "The policy is now two weeks")
    shop.commit()
    run = runner.run(shop)
    run.expect(GREEN)
    assert "The policy is now two weeks" in run.summary("gate(refunds)")


def test_the_merge_queue_judges_against_its_base(runner, shop):
    shop.commit()
    run = runner.run(shop, "merge_group")
    run.expect(GREEN)
    assert shop.git("rev-parse", "main")[:12] in run.summary("gate(refunds)")

    regress(shop)
    shop("baseline", "update")
    shop.commit()
    run = runner.run(shop, "merge_group")
    run.expect(RED)
    assert "regressed refund-window" in run.log("gate(refunds)")


def test_a_project_in_a_subfolder_on_a_chosen_python(runner, project, open_shop):
    shop = open_shop("apps/help desk")
    version = "{}.{}".format(*sys.version_info)
    shop.edit("gatewright.yaml", "ci:", f'ci:\n  python: "{version}"\n  workflow: desk.yml')
    shop("compile")
    shop.commit()
    runner.run(project, workflow=".github/workflows/desk.yml").expect(GREEN)


def test_a_secret_reaches_only_the_gate_that_names_it(runner, shop):
    secret = "swordfish-for-billing"
    # Both agents tell what they were given. Its length, as the value would be redacted.
    told = """days({"refund": 30, "shipping": 3}[topic]) + f" {len(getenv('BILLING_KEY', ''))}\""""
    code = f"from os import getenv\nfrom shop_words import days\nanswer = lambda topic: {told}\n"
    shop.write("agent.py", code)
    shop.write("billing.py", code)
    shop.write("gatewright.yaml", shop.read("gatewright.yaml") + SECOND_GATE)
    shop("compile")
    shop("baseline", "update", env={"BILLING_KEY": "another-key"})
    shop.commit()

    run = runner.run(shop, secrets={"BILLING_KEY": secret})
    run.expect(GREEN | {"gate(billing)": True})
    assert kept_outputs(run, "billing") == {f"30 days {len(secret)}", f"3 days {len(secret)}"}
    assert kept_outputs(run, "refunds") == {"30 days 0", "3 days 0"}

    # A fork's pull request gets no secrets, and must not pass for that.
    run = runner.run(shop)
    run.expect(GREEN | {"gate(billing)": False, "verdict": False})
    assert "BILLING_KEY" in run.summary("gate(billing)")


def test_commands_in_an_agents_output_are_not_obeyed(runner, shop):
    forged = "::error::forged\n::error::forged\n##[error]forged\n"
    shop.write("agent.py", f"def answer(topic):\n    print({forged!r})\n    return {forged!r}\n")
    shop.commit()
    run = runner.run(shop)
    run.expect(RED)
    assert run.annotations("gate(refunds)") == []
    shown = [line for line in run.log("gate(refunds)").splitlines() if "forged" in line]
    assert shown
    # GitHub's runner finds commands in more places than act does.
    assert not [line for line in shown if line.lstrip().startswith("::") or "##[" in line]


def test_commands_that_bypass_the_report_are_not_obeyed(runner, shop, index, tmp_path):
    # The report escapes what agents say. This prints at start-up, straight into the step's log.
    noise = """
        import os, sys
        if "GATEWRIGHT_GATE" in os.environ:
            print("::error::forged\\n##[error]forged", file=sys.stderr)
    """
    publish(index, tmp_path / "noisy", "sitecustomize", noise)
    shop.write("requirements.txt", "shop-words==1\nsitecustomize==1\n")
    shop.commit()
    run = runner.run(shop)
    run.expect(GREEN)
    assert "::error::forged" in run.log("gate(refunds)")
    assert "##[error]forged" in run.log("gate(refunds)")
    assert run.annotations("gate(refunds)") == []


def test_this_repository_gates_its_own_example(runner, tmp_path):
    copy = copy_checkout(tmp_path / "checkout")
    copy.git("checkout", "-qb", "change")
    copy.commit("Change nothing")
    runner.run(copy).expect({"plan": True, "gate(support)": True, "verdict": True})

    copy.edit("examples/support/shop.py", "30 days", "14 days")
    copy.commit()
    run = runner.run(copy)
    run.expect({"plan": True, "gate(support)": False, "verdict": False})
    assert "regressed" in run.summary("gate(support)")
