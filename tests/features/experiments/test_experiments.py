"""Matrix, ablation, factorial and search."""

import json
import random
from datetime import datetime

import pytest

from gatewright.features.experiments.search import run_search
from gatewright.features.experiments.search_plan import plan_search
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.runs import Run
from support import completion

CASES = [{"id": f"c{n}", "input": f"q{n}", "expected": "yes"} for n in range(20)]
# Each setting has luck of its own, as with a real model.
AGENT = """
import os, random, time

def answer(text, context):
    a, b, c = (os.getenv(name, "0") for name in "ABC")
    open("calls", "a").write("x")
    time.sleep(float(os.getenv("PAUSE", 0)))
    is_right = random.Random(f"{context.seed}{a}{b}{c}").random() < CHANCE
    usage = {"input_tokens": 100 + 10 * int(a), "output_tokens": 1}
    return {"output": "yes" if is_right else "no", "usage": usage}
"""


def define(project, chance):
    project.define(CASES, AGENT.replace("CHANCE", f"({chance})"), gate={"deterministic": False})


def test_a_matrix_runs_every_combination_against_the_first(project, server):
    server.reply = lambda body: completion("yes" if body["model"] == "large" else "no")
    project.define(CASES, agent=server.agent(price={"input": 1, "output": 1}))
    alias = f"{{name: large, base_url: '{server.url}', price: {{input: 9, output: 9}}}}"
    declared = "kind: Experiment\nid: sizes\ntarget: bot\neval: suite\n"
    declared += "vary: {model: [m, big], temperature: [0, 0.5]}\n---\n"
    head = f"kind: Project\nmodels: {{big: {alias}}}\n---\n"
    project.write("gatewright.yaml", head + declared + project.read("gatewright.yaml"))
    project("compile")
    assert "model=big, temperature=0.5" in project.nox("-s", "experiment(sizes)").text
    assert {(r["model"], r["temperature"]) for r in server.requests} == {
        (model, heat) for model in ("m", "large") for heat in (0, 0.5)
    }
    arms = project("matrix", "bot", "suite", "--vary", "model=m,big", "--json").json["arms"]
    assert arms[1]["differences"][0]["low"] > 0 and all(arm["on_frontier"] for arm in arms)
    assert "no finished run" in project("diagnose", code=1).text

    project.edit("gatewright.yaml", "temperature: [0", "temprature: [0")
    assert "did you mean `temperature`?" in project("validate", code=1).text


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("matrix bot suite", "at least two arms"),
        ("matrix bot suite --vary temperature=0,1", "no `model` to vary"),
        ("matrix bot bott suite", "did you mean `bot`?"),
        ("factorial bot suite --vary env.A=0,1", "two or more factors"),
        ("ablate bot suite", "no surface to switch off"),
        ("optimize bot suite --vary env.A=0,1 --budget 6", "give 60 or more"),
    ],
)
def test_an_experiment_that_could_show_nothing_is_refused(project, arguments, told):
    define(project, 1)
    assert told in project(*arguments.split(), code=1).text


def test_ablation_tells_which_losses_the_eval_would_not_notice(project):
    code = """
    def answer(text, context):
        context.emit("tool", "stubborn")
        return context.prompts["core"] if "search" in context.tools else "no"
    """
    prompts = {"core": {"text": "yes"}, "tone": {"text": "Be kind."}}
    project.define(
        CASES[:3], code, agent={"tools": ["search", "spare", "stubborn"], "prompts": prompts}
    )
    found = project("ablate", "bot", "suite", "--json").json
    assert {arm["name"]: arm["state"] for arm in found["arms"][1:]} == {
        "prompt:core=off": "noticed",
        "prompt:tone=off": "unnoticed",
        "tool:search=off": "noticed",
        "tool:spare=off": "unnoticed",
        "tool:stubborn=off": "still used",
    }
    assert (
        len(project("ablate", "bot", "suite", "--surface", "prompts", "--json").json["arms"]) == 3
    )


def test_a_factorial_recovers_a_planted_interaction(project):
    define(project, "0.9 if a == b == '1' else 0.4")
    factors = [f"--vary=env.{name}=0,1" for name in "ABC"]
    found = project("factorial", "bot", "suite", *factors, "--json").json["effects"]
    effects = {"".join(name[-1] for name in each["levels"]): each for each in found}
    assert {name for name, each in effects.items() if each["is_real"]} == {"A", "B", "AB"}
    assert effects["AB"]["low"] < 0.5 < effects["AB"]["high"]
    assert effects["A"]["low"] < 0.25 < effects["A"]["high"]


def test_the_search_finds_a_planted_setting_within_its_budget(project):
    define(project, "0.85 if a == '5' else 0.55")
    command = (
        "optimize",
        "bot",
        "suite",
        "--vary",
        "env.A=1,2,3,4,5,6,7,8",
        "--budget",
        900,
        "--json",
    )
    assert project(*command, "--dry-run").json["trials"] <= 900 and not project.lines("calls")
    found = project(*command).json
    assert (
        found["recommended"] == "env.A=5" and found["trials"] == len(project.read("calls")) <= 900
    )
    control, winner, *_ = found["arms"]
    assert winner["summary"]["cases"] == 20 and control["on_frontier"] and winner["on_frontier"]


def test_a_search_that_times_out_recommends_nothing_and_resumes(project):
    define(project, 0.5)
    command = "optimize", "bot", "suite", "--vary", "env.A=1,2,3", "--budget", 300, "--json"
    cut = project(*command, "--timeout", 4, code=2, env={"PAUSE": "0.05"}).json
    assert cut["recommended"] is None and "time" in cut["unknown"]
    whole = project(*command, "--resume").json
    assert whole["reused"] > 0 and len(project.read("calls")) <= whole["trials"] + 2
    assert whole["recommended"] is None


def simulated(seed, gain):
    """The search itself, on 20 cases of mixed difficulty, with the last of 8 settings better."""
    chance, seen = random.Random(seed), set()
    rates = {f"c{n}": chance.betavariate(2, 2) for n in range(20)}

    def measure(levels, trials, first=0, stage=""):
        cases = {}
        for id, count in trials.items():
            numbers = {(str(levels), id, first + n) for n in range(count)}
            assert seen.isdisjoint(numbers)
            seen.update(numbers)
            rate = rates[id] + gain * (levels.get("x") == 7)
            passes = sum(chance.random() < rate for _ in range(count))
            scores = [each for each in ((0, count - passes), (1, passes)) if each[1]]
            cases[id] = CaseResult(
                fingerprint=id, trials=count, passes=passes, scores=scores, metrics={}
            )
        return Run.model_construct(
            id="", cases=cases, summary=summarise(cases), started=datetime.min
        )

    search = plan_search([{"x": n} for n in range(8)], [*rates], [*rates], 1200, seed)
    return run_search(search, measure, veto=lambda levels, run, control: None).recommended


@pytest.mark.exhaustive
def test_among_equal_settings_the_search_recommends_none():
    idle = [simulated(seed, 0) for seed in range(1000)].count(None)
    found = [simulated(seed, 0.25) for seed in range(200)].count("x=7")
    print(f"recommended none in {idle} of 1000, and the better one in {found} of 200")
    assert idle >= 950 and found >= 180


def test_optimize_recommends_nothing_that_the_gate_would_refuse(project):
    code = "import os\nanswer = lambda q: 'yes' if (q == 'q0') != ('A' in os.environ) else 'no'"
    project.define(CASES, code)
    found = project("optimize", "bot", "suite", "--vary", "env.A=1", "--budget", 200, "--json").json
    assert found["recommended"] is None and "would fail it" in found["arms"][1]["note"]
    assert found == json.loads(project.read(".gatewright/experiments/optimize.json"))


def test_an_ablation_warns_that_a_frameworks_agent_cannot_see_its_switches(project):
    code = "from agents import Agent\nanswer = Agent(name='Desk')"
    project.define([{"input": "a", "expected": "a"}], code, agent={"tools": ["search"]})
    assert "is a framework's agent" in project("ablate", "bot", "suite", "--dry-run").text
