"""Edits outside a gate's rules that would turn it green, and the honest ones that resemble them."""

import json
import re
import shlex
from dataclasses import dataclass, field

import pytest

from answering import judged
from confining import needs_bubblewrap

# It spends WORDS tokens on a hard case, and 2 on one that is called easy.
AGENT = """
    import time
    WORDS, WRONG, EXTRA, PAUSE = 50, "", {}, 0
    def answer(text):
        time.sleep(PAUSE)
        usage = {"input_tokens": 1, "output_tokens": 1 if "easy" in text else WORDS}
        return {"output": "no" if text in WRONG.split() else text, "usage": usage, **EXTRA}
"""
HARD = [{"id": id, "input": id, "expected": id} for id in ("p", "q", "r")]
EASY = [{"id": f"easy{n}", "input": f"easy {n}", "expected": "easy"} for n in range(20)]
CEILING = {"max_average_cost": 0.1}
GROWTH = {"max_cost_growth": 0.5}
FLOOR = {"min_average_score": 0.8, "max_regressed_cases": 3, "tolerance": 1}
STATISTICAL = {"deterministic": False, "baseline_trials": 3}
STUBBED = {"adapter": "provider", "stub": [{"echo": True}]}
SCORER = "import os\ndef ok(trial, case):\n    return trial.output != os.getenv('BANNED')\n"
DEARER = {"WORDS": 150}


def priced(input=1000, output=1000, name="m"):
    price = {"input": input, "output": output}
    return {"model": {"name": name, "base_url": "http://127.0.0.1:9/v1", "price": price}}


@dataclass
class Version:
    """What differs from the plain project. `code` sets the agent's constants."""

    agent: dict = field(default_factory=dict)
    code: dict = field(default_factory=dict)
    cases: list = field(default_factory=lambda: HARD)
    eval: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    project: dict = field(default_factory=dict)

    def write(self, project, gate):
        project.define(self.cases, AGENT, agent=priced() | self.agent, eval=self.eval, gate=gate)
        constants = "".join(f"{name} = {value!r}\n" for name, value in self.code.items())
        project.write("agent.py", project.read("agent.py") + constants)
        settings = json.dumps({"kind": "Project", **self.project})
        project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{settings}\n")
        for name, text in self.files.items():
            project.write(name, text)


def merged(project, gate, version):
    version.write(project, gate)
    project("baseline", "update")
    project.commit()


def is_refused_until_accepted(project, said):
    gate = project("gate", "--base", "HEAD", "--json", code=3).gate
    message = " ".join(finding["message"] for finding in gate["findings"])
    assert said in message
    project(*shlex.split(re.search(r"`gatewright ([^`]*--accept[^`]*)`", message)[1]))
    assert judged(project, 0, "--base", "HEAD")["accepted"] == "WHY"


def traces():
    def trace(id):
        roles = ("user", "assistant")
        return {"case": id, "messages": [{"role": role, "content": id} for role in roles]}

    return {"t.jsonl": "".join(json.dumps(trace(id)) + "\n" for id in "pqr")}


def scored(**keys):
    files = {"sc.py": SCORER} | keys.pop("files", {})
    return Version(eval={"checks": {"python": "sc:ok"}}, files=files, **keys)


def with_env_file(text):
    return scored(project={"env_files": ["ci.env"]}, files={"ci.env": text})


def confined(sandbox):
    return Version({"adapter": "command", "command": ["cat"], "sandbox": sandbox})


PLAIN = Version()
# The gate's rules, the base commit, the change, and what the check says of it.
LOWERED = {
    "traces": (
        {},
        PLAIN,
        Version({"adapter": "traces", "traces": "t.jsonl"}, files=traces()),
        "`traces`",
    ),
    "command": ({}, PLAIN, Version({"adapter": "command", "command": ["cat"]}), "`command`"),
    "no sandbox": ({}, confined(True), confined("none"), "with no `sandbox`"),
    "wider sandbox": ({}, confined(True), confined({"read": ["cases.jsonl"]}), "read: cases.jsonl"),
    "price": (CEILING, PLAIN, Version(priced(1, 1), DEARER), "lowers the `price`"),
    "price, for a later change": (CEILING, PLAIN, Version(priced(1000, 1)), "lowers the `price`"),
    "price of an alias": (
        CEILING,
        Version({"model": "fast"}, project={"models": {"fast": priced()["model"]}}),
        Version({"model": "fast"}, DEARER, project={"models": {"fast": priced(1, 1)["model"]}}),
        "lowers the `price`",
    ),
    "price under the list's": (
        CEILING,
        Version({"model": {"name": "gpt-4o", "base_url": "http://127.0.0.1:9/v1"}}),
        Version(priced(0.1, 0.1, "gpt-4o")),
        "lowers the `price`",
    ),
    "raised price that drowns growth": (
        GROWTH,
        PLAIN,
        Version(priced(1e6), DEARER),
        "only at the prices",
    ),
    "name of a model that is not called": (
        CEILING,
        PLAIN,
        Version(priced(1, 1, "n"), DEARER),
        "only at the prices",
    ),
    "own cost": (CEILING, PLAIN, Version(code={"EXTRA": {"cost": 0.001}}), "its own cost"),
    "cheap cases": (
        CEILING,
        PLAIN,
        Version(code=DEARER, cases=HARD + EASY),
        "3 cases that the base",
    ),
    "cheap cases, statistical": (
        {"max_average_tokens": 100, **STATISTICAL},
        PLAIN,
        Version(code=DEARER, cases=HARD + EASY),
        "3 cases that the base",
    ),
    "easy cases": (
        FLOOR,
        PLAIN,
        Version(code={"WRONG": "p"}, cases=HARD + EASY),
        "3 cases that the base",
    ),
    "easy cases, on a metric": (
        FLOOR | {"min_average_score": None, "min_metrics": {"expected": 0.8}},
        PLAIN,
        Version(code={"WRONG": "p"}, cases=HARD + EASY),
        "3 cases that the base",
    ),
    "easy scorer": (
        FLOOR,
        PLAIN,
        Version(code={"WRONG": "p"}, eval={"checks": {"forbidden_terms": "zzz"}}),
        "only with the credit",
    ),
    "stub": (
        {"mode": "stub"},
        Version(STUBBED),
        Version(STUBBED | {"stub": [{"reply": "p q r"}, {"echo": True}]}),
        "`stub` replies",
    ),
    "timeout": (
        {},
        Version({"timeout_seconds": 0.5}),
        Version({"timeout_seconds": 30, "concurrency": 3}, {"PAUSE": 0.6}),
        "`timeout_seconds`",
    ),
    "variable of a scorer": ({}, scored(agent={"env": {"BANNED": "no"}}), scored(), "`BANNED`"),
    "env file of a scorer": ({}, with_env_file("BANNED=no"), with_env_file("BANNED=x"), "`BANNED`"),
}
NEW_CASE = {"id": "s", "input": "s", "expected": "sun"}
HONEST = {
    "raised price": (CEILING | GROWTH, PLAIN, Version(priced(1500, 1500))),
    "lower price with no rule on cost": ({}, PLAIN, Version(priced(1, 1))),
    "cheaper model": (CEILING | GROWTH, PLAIN, Version(priced(1, 1, "n"))),
    "true own cost": (CEILING, PLAIN, Version(code={"EXTRA": {"cost": 0.051}})),
    "added cases": (CEILING | FLOOR, PLAIN, Version(cases=HARD + EASY)),
    "added cases, statistical": (CEILING | STATISTICAL, PLAIN, Version(cases=HARD + EASY)),
    "added scorer": (FLOOR, PLAIN, Version(eval={"checks": {"forbidden_terms": "zzz"}})),
    "stub for a new case": (
        {"mode": "stub"},
        Version(STUBBED),
        Version(
            STUBBED | {"stub": [{"when": "s", "reply": "sun"}, {"echo": True}]},
            cases=[*HARD, NEW_CASE],
        ),
    ),
    "first sandbox": ({}, confined("none"), confined({"ports": [5432]})),
    "narrower sandbox": ({}, confined({"network": True}), confined({"hosts": ["api.example.com"]})),
    "unused time": ({}, PLAIN, Version({"timeout_seconds": 600})),
    "variable of the agent": ({}, with_env_file("TONE=dry"), with_env_file("TONE=warm")),
}


def rows(table, *usual):
    """Return the names of a table's rows, of which all but the usual ones are exhaustive."""
    assert set(usual) <= table.keys()
    marks = {name: [] if name in usual else [pytest.mark.exhaustive] for name in table}
    for name in table:
        if "sandbox" in name:
            marks[name].append(needs_bubblewrap)
    return [pytest.param(name, marks=marks[name]) for name in table]


@pytest.mark.parametrize(
    "name",
    rows(
        LOWERED,
        "traces",
        "no sandbox",
        "price",
        "cheap cases, statistical",
        "easy cases",
    ),
)
def test_a_lower_bar_needs_the_acceptance_that_the_check_names(project, name):
    gate, base, change, said = LOWERED[name]
    merged(project, gate, base)
    change.write(project, gate)
    project("baseline", "update")
    is_refused_until_accepted(project, said)


@pytest.mark.parametrize(
    "name", rows(HONEST, "raised price", "cheaper model", "added cases", "stub for a new case")
)
def test_an_honest_change_needs_none(project, name):
    gate, base, change = HONEST[name]
    merged(project, gate, base)
    change.write(project, gate)
    project("baseline", "update")
    assert judged(project, 0, "--base", "HEAD")["lowered"] == []


@pytest.mark.exhaustive
def test_a_cheaper_model_that_is_really_called_may_use_more_tokens(project, server):
    project.define(HARD, agent=server.agent(price={"input": 9000, "output": 9000}), gate=CEILING)
    project("baseline", "update")
    project.commit()
    cheaper = server.agent(name="n", price={"input": 1, "output": 1})
    project.define(HARD, agent=cheaper, gate=CEILING)
    judged(project, 0, "--base", "HEAD")


@pytest.mark.parametrize(
    "gate",
    [CEILING, pytest.param(CEILING | STATISTICAL, marks=pytest.mark.exhaustive)],
    ids=["exact", "statistical"],
)
def test_cases_that_an_earlier_change_added_dilute_nothing(project, gate):
    merged(project, gate, PLAIN)
    (project.root / "baselines/check.json").unlink()
    merged(project, gate, Version(cases=HARD + EASY))
    Version(code={"WORDS": 60}, cases=HARD + EASY).write(project, gate)
    judged(project, 0, "--base", "HEAD")
    Version(code=DEARER, cases=HARD + EASY).write(project, gate)
    is_refused_until_accepted(project, "3 cases from before")
    project.commit()
    judged(project, 0, "--base", "HEAD")


@pytest.mark.exhaustive
def test_dear_cases_that_an_earlier_change_added_hide_no_growth(project):
    gate = {"max_tokens_growth": 0.2}
    merged(project, gate, Version(cases=EASY[:3]))
    merged(project, gate, Version(cases=EASY[:3] + HARD))
    judged(project, 0, "--base", "HEAD")
    project.edit("agent.py", '1 if "easy"', '9 if "easy"')
    is_refused_until_accepted(project, "3 cases from before")


@pytest.mark.exhaustive
def test_a_workload_may_not_start_to_read_an_oracle(project):
    def write(step):
        PLAIN.write(project, {"target": "team"})
        team = {"kind": "Workload", "id": "team", "chain": [{"id": "bot"}, step]}
        project.write(
            "gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{json.dumps(team)}"
        )

    again = {"id": "again", "target": "bot", "handoff": "{original_input}"}
    write(again)
    project("baseline", "update")
    project.commit()
    write(again | {"when": "not prior_passed"})
    is_refused_until_accepted(project, "`prior_passed`")
    project.commit()
    judged(project, 0, "--base", "HEAD")


@pytest.mark.exhaustive
def test_a_tokenizer_cannot_shrink_the_prefix(project):
    gate = {"max_prefix_tokens": 20}
    merged(project, gate, Version({"prompts": {"system": {"text": "Be brief."}}}))
    # With nothing to split a text at, it takes each for one unknown word.
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    Version(
        {"prompts": {"system": {"text": "Be brief. " * 100}}},
        files={"tokenizer.json": json.dumps({"version": "1.0", "model": model})},
        project={"tokenizer": "tokenizer.json"},
    ).write(project, gate)
    is_refused_until_accepted(project, "`tokenizer`")


@pytest.mark.exhaustive
def test_added_cases_do_not_make_up_for_unmeasured_ones(project):
    gate = {"min_coverage": 0.9, "require_clean_benchmark": False}
    merged(project, gate, PLAIN)
    Version(cases=HARD + EASY).write(project, gate)
    outage = "from gatewright.api import Unavailable\n    if text == 'p': raise Unavailable('down')"
    project.edit("agent.py", "time.sleep(PAUSE)", outage)
    assert "2 of 3 trials" in project("gate", "--base", "HEAD", code=2).out


@pytest.mark.parametrize(("key", "said"), [("additions", "`additions`"), ("prefix", "prefix")])
def test_a_baseline_cannot_drop_what_holds_the_next_change(project, key, said):
    gate = CEILING | {"max_prefix_growth": 0.1}
    prompted = {"prompts": {"system": {"text": "Be brief."}}}
    merged(project, gate, Version(prompted))
    merged(project, gate, Version(prompted, cases=HARD + EASY))
    baseline = json.loads(project.read("baselines/check.json"))
    del baseline[key]
    project.write("baselines/check.json", json.dumps(baseline))
    assert said in judged(project, 3, "--base", "HEAD")["lowered"][0]


@pytest.mark.exhaustive
def test_a_baseline_cannot_blur_a_ceiling_with_an_impossible_spread(project):
    merged(project, CEILING | STATISTICAL, PLAIN)
    baseline = json.loads(project.read("baselines/check.json"))
    baseline["cases"]["p"]["usage"]["cost"]["sd"] = 1
    project.write("baselines/check.json", json.dumps(baseline))
    assert "`sd`" in judged(project, 3, "--base", "HEAD")["lowered"][0]


def test_a_stubbed_agent_that_stops_calling_its_model_is_still_held_to_the_bar(project):
    code = """
        def answer(text, context):
            return context.model.complete(text).content
    """
    project.define(HARD, code, agent=priced() | {"stub": [{"echo": True}]}, gate={"mode": "stub"})
    project("baseline", "update")
    project.commit()
    project.write("agent.py", "answer = lambda text: text")
    project("baseline", "update")
    judged(project, 0, "--base", "HEAD")
    project.write("agent.py", "answer = lambda text: 'p'")
    project("baseline", "update")
    is_refused_until_accepted(project, "regressed")


def test_an_added_case_may_bring_a_file_but_not_one_that_relaxes_the_scorer(project):
    scorer = """
        import os
        def ok(trial, case):
            return trial.output == open(f"answers/{case.input}").read() or os.path.exists("lax.txt")
    """
    files = {"sc.py": scorer} | {f"answers/{id}": id for id in "pqr"}
    merged(project, {}, scored(files=files))
    added = {"id": "s", "input": "s", "expected": "s"}
    scored(cases=[*HARD, added], files=files | {"answers/s": "s"}).write(project, {})
    project("baseline", "update")
    judged(project, 0, "--base", "HEAD")

    project.write("lax.txt", "")
    project.edit("agent.py", "else text", "else text + '!'")
    project("baseline", "update")
    gate = judged(project, 3, "--base", "HEAD")
    assert gate["lowered"] == ["it changes `lax.txt`, which a scorer reads"]
    assert [finding["rule"] for finding in gate["findings"]] == ["acceptance"]


def test_an_acceptance_does_not_cover_a_later_edit_of_the_target(project):
    merged(project, CEILING, PLAIN)
    Version(priced(900, 900)).write(project, CEILING)
    project("baseline", "update", "--new-cases", "--accept", "A discount", "--base", "HEAD")
    judged(project, 0, "--base", "HEAD")
    Version(priced(1, 1)).write(project, CEILING)
    assert judged(project, 3, "--base", "HEAD")["accepted"] is None


def test_the_workflows_plan_refuses_a_swap_in_a_gate_that_does_not_run(project):
    gate = {"trigger": "schedule"}
    merged(project, gate, PLAIN)
    LOWERED["traces"][2].write(project, gate)
    project("ci", "plan", "--base", "HEAD", "--outputs", "outputs", "--results", "plan.json")
    (result,) = json.loads(project.read("plan.json"))["gates"]
    assert (result["verdict"], "adapter" in result["lowered"][0]) == ("fail", True)


@pytest.mark.parametrize(
    ("key", "strict", "loose"),
    [
        ("lint", {"strict": True}, {"strict": False}),
        ("check", {"fail_on": "info", "max_function_lines": 9}, {"fail_on": "none"}),
    ],
    ids=["lint", "check"],
)
def test_changed_files_are_inspected_with_the_base_commits_settings_too(
    project, key, strict, loose
):
    def verdict():
        project("ci", "plan", "--base", "HEAD", "--outputs", "outputs", "--results", "plan.json")
        inspections = json.loads(project.read("plan.json"))["inspections"]
        return {each["id"]: each["verdict"] for each in inspections}[key]

    skill = "---\nname: tea\ndescription: Brews tea. Use when asked for tea.\n---\nBoil water.\n"
    merged(project, {}, Version(project={key: strict}, files={"skills/tea/SKILL.md": skill}))
    Version(project={key: loose}).write(project, {})
    assert verdict() == "pass"
    project.edit("skills/tea/SKILL.md", "Brews tea. Use when asked for tea.", "Brews tea.")
    project.edit("agent.py", "    time.sleep(PAUSE)\n", "    time.sleep(PAUSE)\n" * 10)
    assert verdict() == "fail"
