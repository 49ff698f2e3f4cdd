"""Attachments, the gates on them, and the reference workloads."""

import json
import shutil
from pathlib import Path

import pytest

from support import CHECKOUT, Project

METER = "src/tokenmeter/__init__.py"
REFERENCES = {"orchestrator-workers": "briefs", "evaluator-optimizer": "explanations"}


def stored(project, *arguments):
    folder = Path(project("run", *arguments, "--json").json["folder"])
    trials = map(json.loads, (folder / "trials.jsonl").read_bytes().splitlines())
    return {each["case"]: (each["answer"], each["trajectory"], each["usage"]) for each in trials}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_workload_is_gated_from_nox_and_repeats_exactly(project, name):
    project("init", "--template", name)
    project("compile")
    project.nox("-s", f"baseline({name})")
    assert f"Gate {name}: PASS" in project.nox("-s", f"gate({name})").text
    assert json.loads(project.read(f"baselines/{name}.json"))["summary"]["score"] == 1
    first = stored(project, name, REFERENCES[name])
    assert first == stored(project, name, REFERENCES[name])

    if name == "evaluator-optimizer":
        assert {id: [*each[0]["structured_output"].values()] for id, each in first.items()} == {
            "first-attempt": [0.9, 1],
            "third-attempt": [0.85, 3],
            "never-good-enough": [0.6, 3],
        }
    else:
        answer, steps, _ = first["caching"]
        assert answer["output"].startswith(
            "Brief: How should a prompt be laid out for caching?\n\n- A"
        )
        turns = [step["name"] for step in steps if step["kind"] == "delegate"]
        assert (turns[::2], turns[1::2]) == (
            ["supervisor"] * 4,
            ["researcher", "analyst", "writer"],
        )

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


KEEP = "self.calls.append(reply.usage)"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("usage.input_tokens for", "usage.input_tokens + 1 for", "`meter` miscounts"),
        (
            "return reply\n",
            "return __import__('dataclasses').replace(reply, content=reply.content + ' x')\n",
            "changes the output",
        ),
        (KEEP, f"{KEEP}; self.calls.append(model.complete('ping').usage)", "changes the trace"),
        (KEEP, f"{KEEP}; __import__('time').sleep(0.3)", "over the limit of 25%"),
    ],
)
def test_a_bad_meter_turns_the_gate_red(metered, old, new, said):
    metered.edit(METER, old, new)
    assert said in metered("gate", code=3).out


def test_an_import_is_found_through_other_modules(metered):
    metered.write("desk.py", metered.read("desk.py") + "import helpers\n")
    metered.write("helpers.py", "def later():\n    from tokenmeter import Meter\n")
    assert "helpers.py:2 imports `tokenmeter`, reached from desk.py" in metered("gate", code=3).out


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
    ("attachment", "said"),
    [
        ("{name: guard, entrypoint: 'team:Guard'}", "`guard` raised PermissionError: no wiping"),
        ("{name: token-cap, settings: {max_tokens: 3}}", "5 tokens are over the cap of 3"),
    ],
)
def test_a_halt_is_reported_even_if_the_agent_swallows_it(project, team, attachment, said):
    workload = f"factory: team:build\nmodel: {{name: m}}\nattachments: [{attachment}]"
    inputs = {"a": "wipe all of it", "b": "read", "c": "read"}
    team(
        workload, STUBBORN, [{"id": id, "input": t, "expected": "fine"} for id, t in inputs.items()]
    )
    halted, *others = project.trials("--mode", "stub", "--concurrency", 1)
    assert (halted["status"], halted["fault"]["kind"]) == ("error", "halt")
    assert said in halted["fault"]["message"]
    assert [each["status"] for each in others] == ["passed", "passed"]


def test_an_unsteady_target_leaves_its_attachment_untested(project, team):
    code = STUBBORN.replace('"fine"', '"fine " + __import__("uuid").uuid4().hex')
    workload = (
        "factory: team:build\nmodel: {name: m}\nattachments: [{name: g, entrypoint: 'team:Guard'}]"
    )
    team(
        workload,
        code,
        [{"input": "read", "expected": "fine"}],
        gate={"mode": "stub", "attachment": "g"},
    )
    project("baseline", "update")
    assert "came out differently twice without `g`" in project("gate", code=2).out


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("settings['temperature'] = 2", "changes what the model is asked"),
        ("messages[0]['content'] = messages[0]['content'].upper()", "changes what the model"),
    ],
)
def test_a_rewritten_request_is_seen_though_the_stub_answers_the_same(metered, code, said):
    metered.edit(METER, "reply = model", f"{code}; reply = model")
    assert said in metered("gate", code=3).out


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
FINE = [{"input": "read", "expected": "fine"}]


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
    found = project("gate", "--json", code=code).gate["findings"]
    assert "forbid_imports" in [each["rule"] for each in found if each["verdict"] != "pass"]
