"""Attachments, the gates on them, and the reference workloads."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from support import CHECKOUT, Project

FINE = [{"input": "read", "expected": "fine"}]
METER = "src/tokenmeter/__init__.py"
# The eval of each reference workload.
REFERENCES = {"orchestrator-workers": "briefs", "evaluator-optimizer": "explanations"}


class StoredOutcome(NamedTuple):
    """The parts of a stored trial that a second run must repeat exactly."""

    answer: dict
    trajectory: list
    usage: dict


def run_reference(project, name):
    """Run a reference workload on its eval, and return the outcome of each case."""
    folder = Path(project("run", name, REFERENCES[name], "--json").json["folder"])
    outcomes = {}
    for line in (folder / "trials.jsonl").read_bytes().splitlines():
        trial = json.loads(line)
        outcomes[trial["case"]] = StoredOutcome(
            trial["answer"], trial["trajectory"], trial["usage"]
        )
    return outcomes


def assert_best_drafts_were_chosen(outcomes):
    figures = {case: outcome.answer["structured_output"] for case, outcome in outcomes.items()}
    assert {case: list(fields.values()) for case, fields in figures.items()} == {
        "first-attempt": [0.9, 1],
        "third-attempt": [0.85, 3],
        "never-good-enough": [0.6, 3],
    }


def assert_each_worker_had_a_turn(outcome):
    opening = "Brief: How should a prompt be laid out for caching?\n\n- A"
    assert outcome.answer["output"].startswith(opening)
    turns = [step["name"] for step in outcome.trajectory if step["kind"] == "delegate"]
    assert turns[::2] == ["supervisor"] * 4
    assert turns[1::2] == ["researcher", "analyst", "writer"]


@pytest.mark.parametrize(
    "name",
    ["evaluator-optimizer", pytest.param("orchestrator-workers", marks=pytest.mark.exhaustive)],
)
def test_a_reference_workload_is_gated_from_nox_and_repeats_exactly(project, name):
    project("init", "--template", name)
    project("compile")
    project.nox("-s", f"baseline({name})")
    assert f"Gate {name}: PASS" in project.nox("-s", f"gate({name})").text
    assert json.loads(project.read(f"baselines/{name}.json"))["summary"]["score"] == 1
    outcomes = run_reference(project, name)
    assert outcomes == run_reference(project, name)

    if name == "evaluator-optimizer":
        assert_best_drafts_were_chosen(outcomes)
    else:
        assert_each_worker_had_a_turn(outcomes["caching"])

    module = f"{name.replace('-', '_')}.py"
    project.write(module, project.read(module) + "\nimport gatewright.api\n")
    assert "imports `gatewright.api`" in project("gate", code=3).out


def test_a_template_overwrites_nothing(project):
    project.write("orchestrator_workers.py", "mine = 1")
    created = project("init", "--template", "orchestrator-workers", "--json").json["written"]
    assert "example_orchestrator_workers.py" in created
    assert project.read("orchestrator_workers.py") == "mine = 1"
    project("validate")


@pytest.fixture
def metered(project):
    """Return a copy of the example project in which a token meter is attached."""
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(
        CHECKOUT / "examples/metering", project.root, ignore=ignored, dirs_exist_ok=True
    )
    project.edit("gatewright.yaml", "gatewright: ../..", "gatewright: .")
    return project


def test_a_meter_that_is_installed_apart_passes(metered, tmp_path):
    site = tmp_path / "site"
    shutil.move(metered.root / "src", site)
    metered.env["PYTHONPATH"] = str(site)
    metered("baseline", "update")
    assert "`meter` agrees with the client on 218 tokens" in metered("gate").out
    Project(site).edit(
        "tokenmeter/__init__.py", "in self.calls),\n        }", "in self.calls[1:]),\n        }"
    )
    assert "`meter` miscounts" in metered("gate", code=3).out
    (site / "tokenmeter/__init__.py").write_text("1 / 0")
    assert "cannot set up the attachments" in metered("gate", code=2).out


COUNT_THE_CALL = "self.calls.append(reply.usage)"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("usage.input_tokens for", "usage.input_tokens + 1 for", "`meter` miscounts"),
        (
            "return reply\n",
            "return __import__('dataclasses').replace(reply, content=reply.content + ' x')\n",
            "changes the output",
        ),
        (
            COUNT_THE_CALL,
            f"{COUNT_THE_CALL}; self.calls.append(model.complete('ping').usage)",
            "changes the trace",
        ),
        (
            COUNT_THE_CALL,
            f"{COUNT_THE_CALL}; __import__('time').sleep(0.3)",
            "over the limit of 25%",
        ),
    ],
)
def test_a_bad_meter_turns_the_gate_red(metered, old, new, message):
    metered.edit(METER, old, new)
    assert message in metered("gate", code=3).out


def test_an_import_is_found_through_other_modules(metered):
    metered.write("desk.py", metered.read("desk.py") + "import helpers\n")
    metered.write("helpers.py", "def later():\n    from tokenmeter import Meter\n")
    assert "helpers.py:2 imports `tokenmeter`, reached from desk.py" in metered("gate", code=3).out


# A factory whose system swallows every error, and an attachment that refuses one tool.
STUBBORN = """
def build(model, hook):
    def answer(question):
        try:
            model.complete(question)
            hook({"kind": "tool", "name": question.split()[0]})
        except Exception:
            pass
        return "fine"
    return answer

class Guard:
    def wrap_hook(self, hook):
        def guarded(event):
            if event.name == "wipe":
                raise PermissionError("no wiping")
            hook(event)
        return guarded
"""


@pytest.mark.parametrize(
    ("attachment", "message"),
    [
        ("{name: guard, entrypoint: 'team:Guard'}", "`guard` raised PermissionError: no wiping"),
        ("{name: token-cap, settings: {max_tokens: 3}}", "5 tokens are over the cap of 3"),
    ],
)
def test_a_halt_is_reported_even_if_the_agent_swallows_it(project, team, attachment, message):
    workload = f"factory: team:build\nmodel: {{name: m}}\nattachments: [{attachment}]"
    inputs = {"a": "wipe all of it", "b": "read", "c": "read"}
    cases = [{"id": id, "input": text, "expected": "fine"} for id, text in inputs.items()]
    team(workload, STUBBORN, cases)
    halted, *others = project.trials("--mode", "stub", "--concurrency", 1)
    assert (halted["status"], halted["fault"]["kind"]) == ("error", "halt")
    assert message in halted["fault"]["message"]
    assert [trial["status"] for trial in others] == ["passed", "passed"]


def test_an_unsteady_target_leaves_its_attachment_untested(project, team):
    code = STUBBORN.replace('"fine"', '"fine " + __import__("uuid").uuid4().hex')
    workload = (
        "factory: team:build\nmodel: {name: m}\nattachments: [{name: g, entrypoint: 'team:Guard'}]"
    )
    team(workload, code, FINE, gate={"mode": "stub", "attachment": "g"})
    project("baseline", "update")
    assert "came out differently twice without `g`" in project("gate", code=2).out


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("settings['temperature'] = 2", "changes what the model is asked"),
        ("messages[0]['content'] = messages[0]['content'].upper()", "changes what the model"),
    ],
)
def test_a_rewritten_request_is_seen_though_the_stub_answers_the_same(metered, code, message):
    metered.edit(METER, "reply = model", f"{code}; reply = model")
    assert message in metered("gate", code=3).out


# An agent that calls no model, an attachment that refuses every call, and one that hides that.
LAYERS = """
def quiet(text): return {"output": "fine", "usage": {"total_tokens": 900}}

class Refuse:
    def wrap_model(self, model): return self
    def complete(self, messages, **settings): raise PermissionError("no")

class Recover:
    content = "fine"
    def wrap_model(self, model):
        self.model = model
        return self
    def complete(self, messages, **settings):
        try:
            return self.model.complete(messages, **settings)
        except Exception:
            return self
"""


def test_an_attachment_that_nothing_reached_is_not_tested(project, team):
    workload = "chain: [quiet]\nattachments: [{name: r, entrypoint: 'team:Refuse'}]"
    team(workload, LAYERS, FINE, gate={"attachment": "r"})
    project("baseline", "update")
    assert "no trial made a call" in project("gate", code=2).out


@pytest.mark.parametrize(
    "workload",
    [
        "chain: [quiet]\nattachments: [{name: token-cap, settings: {max_tokens: 100}}]",
        "factory: team:build\nmodel: {name: m}\nattachments:\n"
        "- {name: outer, entrypoint: 'team:Recover'}\n- {name: inner, entrypoint: 'team:Refuse'}",
    ],
)
def test_a_halt_cannot_be_avoided(project, team, workload):
    team(workload, STUBBORN + LAYERS, FINE)
    assert project.trials("--mode", "stub", code=2)[0]["fault"]["kind"] == "halt"


@pytest.mark.parametrize(
    ("command", "code"), [(["python", "script"], 3), (["python", "a.py"], 3), (["sh", "a.sh"], 2)]
)
def test_code_that_was_not_read_does_not_pass_the_import_rule(project, command, code):
    project.write("script", "#!/usr/bin/env python\nprint('fine')\nif 0: import tool")
    project.write("a.py", "import sys\nsys.path.append('lib')\nimport helper\nprint('fine')")
    project.write("lib/helper.py", "if 0: import tool")
    project.write("a.sh", "echo fine")
    agent = {"adapter": "command", "command": command}
    project.define(FINE, agent=agent, gate={"forbid_imports": ["tool"]})
    project("baseline", "update", code=None)
    findings = project("gate", "--json", code=code).gate["findings"]
    rules_not_passed = [finding["rule"] for finding in findings if finding["verdict"] != "pass"]
    assert "forbid_imports" in rules_not_passed
