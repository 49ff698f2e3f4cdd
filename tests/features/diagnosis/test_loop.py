"""From a red gate to a fix and a release decision."""

import json
import subprocess
import zipfile

import pytest

from support import Project, completion

# Right with the chance that its prompt gives, on the cases whose input is in its `weak` file.
NOISY = """
import random
from pathlib import Path

def answer(text, context):
    is_weak = text in Path("weak.txt").read_text().split()
    chance = float(context.prompts["skill"]) if is_weak else 0.95
    return "yes" if random.Random(context.seed).random() < chance else "no"
"""


def change_three_surfaces(shop):
    shop.edit("agent.py", "We will call you today.", "We will call you at once.")
    shop.edit("prompts/fallback.md", "a colleague", "my colleagues")
    shop.edit("shop.py", "within 30 days", "within 14 days")


@pytest.mark.usefixtures("real_executable")
def test_from_a_red_gate_to_a_verified_evidence_pack(shop):
    change_three_surfaces(shop)
    shop("gate", code=3)
    assert shop("status", "--json").gate["next_step"] == "gatewright diagnose support"
    text = shop("diagnose").out
    assert text.index("refund-window") < text.index("gift-cards") and "--blame" in text

    before = shop.git("status", "--porcelain"), shop.git("diff")
    blame = shop("diagnose", "--blame", "--json").json["blame"]
    assert blame["at_fault"] == ["code:shop.py"] and blame["trials"] == 4
    assert [each["state"] for each in blame["reversals"]] == ["cleared", "at fault", "cleared"]
    first, second = shop("propose", "--json").json["proposals"]
    assert (first["cases"], first["files"][0]["path"]) == (["refund-window"], "shop.py")
    assert second["cases"] == ["gift-cards"]
    assert "1. `shop.py`: reverting it mends" in shop("patch-template").out
    assert "regressed" in shop("promote", code=3).out
    assert shop("assurance", "check", "--json", code=3).json["readiness"] == "blocked"
    assert before == (shop.git("status", "--porcelain"), shop.git("diff"))

    shop.edit("shop.py", "within 14 days", "within 30 days")
    for command in first["validation"]:
        shop(*command.split()[1:])
    assert shop("status", "--json").gate["next_step"] == "gatewright promote support"
    shop("promote")
    promoted = shop.read("baselines/support.json")
    assert "unchanged" in shop("baseline", "update").out
    assert shop.read("baselines/support.json") == promoted
    assert shop("status", "--json").gate["next_step"] is None

    shop.commit()
    shop("gate")
    pack = shop(
        "assurance", "check", "-o", "../pack", "--fail-below", "needs_review", "--json"
    ).json
    assert [c["id"] for c in pack["controls"] if c["readiness"] != "ready"] == ["red-team"]
    assert "certifies nothing" in shop.read("../pack/assurance.md")
    shop("assurance", "check", code=3)
    elsewhere = Project(shop.root.parent / "pack")
    elsewhere("assurance", "verify", ".")
    subprocess.run(
        ["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=elsewhere.root, check=True
    )
    elsewhere.edit("assurance.json", "needs_review", "ready")
    assert "assurance.json has changed" in elsewhere("assurance", "verify", ".", code=3).out


@pytest.mark.parametrize("has_git", [True, False])
def test_blame_sees_through_noise(project, tmp_path, has_git):
    project = project if has_git else Project(tmp_path / "plain")
    project.write("weak.txt", "c0 c1 c2")
    agent = {"prompts": {"skill": {"text": "0.95"}, "tone": {"text": "a"}}, "files": ["weak.txt"]}
    cases = [{"id": f"c{n}", "input": f"c{n}", "expected": "yes"} for n in range(6)]
    project.define(cases, NOISY, agent=agent, gate={"deterministic": False})
    project("baseline", "update")
    if has_git:
        project.commit()
    project.edit("gatewright.yaml", '"0.95"', '"0.05"')
    project.edit("gatewright.yaml", '"a"', '"b"')
    project.edit("weak.txt", "c0 c1 c2", "c2 c1 c0")
    project("gate", "--seed", 1, code=3)
    blame = project("diagnose", "--blame", "--json").json["blame"]
    assert blame["at_fault"] == ["prompt:skill"] and blame["reversals"][1]["score"]["low"] > 0
    project.edit("weak.txt", "c2", "c3")
    assert "has changed since this run" in project("diagnose", "--blame", code=1).text


def test_blame_reverts_models_and_tools_and_never_guesses(project, server):
    server.reply = lambda body: completion("yes" if body["model"] == "m" else "no")
    agent = server.agent() | {"tools": [{"name": "t", "description": "One."}]}
    project.define([{"input": "a", "expected": "yes"}], agent=agent)
    project("baseline", "update", "--runs-dir", "../gone")
    project.edit("gatewright.yaml", "One.", "Two.")
    project.edit("gatewright.yaml", '"m"', '"cheap"')
    project("gate", code=3)
    assert "could not be tried" in project("diagnose", "--blame", code=2).out
    project.edit("gatewright.yaml", '"cheap"', '"m"')
    project.edit("gatewright.yaml", "Two.", "One.")
    project.commit()
    project.edit("gatewright.yaml", "One.", "Two.")
    project.edit("gatewright.yaml", '"m"', '"cheap"')
    assert project("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["model"]


def test_failures_are_grouped_by_cause_and_the_weakest_step_is_named(project):
    code = """
    def answer(text, context):
        if text.startswith("crash"):
            raise KeyError(text)
        context.emit("tool", "search", error="timed out" if text == "slow" else None)
        return "no"
    """
    cases = [{"id": id, "input": id, "expected": "yes"} for id in ("crash1", "crash2", "slow")]
    project.define(cases, code)
    project.run()
    found = project("diagnose", "--json").json
    assert [(c["summary"], c["cases"]) for c in found["causes"]] == [
        ("error: KeyError: …, at agent.py:3", ["crash1", "crash2"]),
        ("the expected answer is missing", ["slow"]),
    ]
    assert found["weakest_step"] == {"name": "search", "failures": 1}
    assert "traceback" in project("propose", "--json").json["proposals"][0]["files"][0]["why"][0]


def test_a_writers_diff_is_confined_to_its_files_and_never_applied(shop, server):
    writer = f"kind: Project\nwriter: {{model: {{name: w, base_url: '{server.url}'}}}}"
    shop.edit("gatewright.yaml", "kind: Project", writer)
    shop.edit("shop.py", "within 30 days", "within 14 days")
    shop("gate", code=3)

    def proposed(file, old="14 days"):
        edits = {"edits": [{"file": file, "old": old, "new": "30 days"}]}
        server.reply = lambda body: completion(json.dumps(edits))
        return shop("propose", "--limit", 1, "--json").json["proposals"][0]

    assert "not one of its files" in proposed("cases.jsonl")["no_diff"]
    assert "not one of its files" in proposed("gatewright.yaml", "support")["no_diff"]
    assert "exactly once" in proposed("shop.py", "return")["no_diff"]
    proposal = proposed("shop.py")
    assert "14 days" in shop.read("shop.py") and "from the eval" in proposal["risks"][0]
    assert proposal["diff"] in shop("patch-template").out
    shop.git("apply", shop.write("../fix.diff", proposal["diff"].encode()))
    shop("gate")


def test_promote_refuses_what_must_not_become_a_baseline(shop):
    def refused(*arguments):
        found = shop("promote", "--json", *arguments, code=3).json
        return [each["rule"] for each in found["refusals"]]

    shop("run", "support", "support", "--split", "smoke")
    assert refused() == ["smoke"]
    shop("run", "support", "support")
    shop.edit("prompts/fallback.md", "colleague", "friend")
    assert refused() == ["stale"]

    shop.edit("gatewright.yaml", "cases: cases.jsonl", "cases: cases.jsonl\ngenerated: true")
    shop("run", "support", "support")
    assert refused() == ["require_approval"]
    shop("evals", "approve", "support")
    cheat = '    if "gift cards" in question:\n        return "from 10 euros"\n    if order'
    shop.edit("agent.py", "    if order", cheat)
    shop("gate")
    assert refused("support") == ["canned-answer"]
    assert shop.git("diff", "--stat", "baselines") == ""


def test_a_first_baseline_can_be_promoted_and_runs_nothing(project):
    code = "def answer(text):\n    open('calls', 'a').write('x')\n    return text"
    project.define([{"input": "a", "expected": "a"}], code, gate={"deterministic": False})
    project.run("--trials", 3)
    assert "--add-trials 7" in project("promote").out and project.read("calls") == "xxx"


@pytest.mark.parametrize(("chance", "code"), [("0.95", 0), ("0.05", 3)])
def test_a_bundle_is_judged_alike_where_there_is_no_project(project, tmp_path, chance, code):
    project.write("weak.txt", "c0")
    cases = [{"id": f"c{n}", "input": f"c{n}", "expected": "yes"} for n in range(20)]
    agent = {"prompts": {"skill": {"text": "0.95"}}}
    project.define(cases, NOISY, agent=agent, gate={"deterministic": False})
    project("baseline", "update")
    project.edit("gatewright.yaml", "0.95", chance)
    here = project("gate", "--seed", 5, "--json", code=code).gate
    project("artifacts", "export", "-o", bundle := tmp_path / "run.zip")
    elsewhere = Project(tmp_path / "elsewhere")
    there = elsewhere("artifacts", "judge", bundle, "--json", code=code).gate
    same = "verdict", "findings", "evidence", "summary", "trials"
    assert [there[key] for key in same] == [here[key] for key in same]
    assert elsewhere("artifacts", "show", bundle, "--case", "c0", "--json").json["trials"]
    elsewhere("report", bundle)

    # The verdict comes from the trials, and not from the one that is stored.
    zipfile.ZipFile(bundle).extractall(elsewhere.root / "run")
    elsewhere.write("run/trials.jsonl", b"")
    elsewhere("artifacts", "judge", "run", code=2)
    bundle.write_bytes(bundle.read_bytes()[:200])
    assert "cannot read the bundle" in elsewhere("artifacts", "judge", bundle, code=1).text


def test_pruning_keeps_the_latest_and_the_run_behind_a_baseline(shop):
    shop("baseline", "update")
    shop.edit("shop.py", "30 days", "14 days")
    for _ in range(3):
        shop("gate", code=3)
    runs = shop("artifacts", "list", "--json").json["runs"]
    assert [run["verdict"] for run in runs] == ["fail", "fail", "fail", None]
    assert len(shop("artifacts", "prune", "--keep", 1, "--dry-run", "--json").json["pruned"]) == 2
    assert shop("artifacts", "prune", "--keep", 0, "--days", 1, "--json").json["pruned"] == []
    shop("artifacts", "prune", "--keep", 1)
    assert shop("artifacts", "list", "--json").json["runs"] == [runs[0], runs[3]]
    shop.edit("cases.jsonl", "How long", "For how long")
    assert "refund-window" in shop("artifacts", "show", runs[3]["id"]).out


DOUBLING = [{"id": f"c{n}", "input": f"double {n}", "expected": str(2 * n)} for n in range(1, 5)]


@pytest.fixture
def doubler(project):
    project.write("k.py", "K = 2")
    project.define(DOUBLING, "from k import K\ndef answer(q):\n    return str(K * int(q[-1]))\n")
    project("baseline", "update")
    project.commit()
    return project


def test_no_output_replaces_a_file_of_the_user(doubler):
    doubler("gate")
    doubler.write("dist/SHA256SUMS", "mine")
    doubler("assurance", "report", "-o", "dist", code=1)
    for command in (["report"], ["artifacts", "export"]):
        assert "did not write it" in doubler(*command, "-o", "k.py", code=1).text
        assert "is a folder" in doubler(*command, "-o", "dist", code=1).text
        for _ in range(2):
            doubler(*command, "-o", f"../{command[0]}")
    assert (doubler.read("k.py"), doubler.read("dist/SHA256SUMS")) == ("K = 2", "mine")
    doubler("assurance", "report", "-o", "../pack")
    doubler.write("../pack/.DS_Store", "")
    doubler("assurance", "verify", "../pack")


def test_evidence_is_held_to_the_present_rules_of_every_gate(doubler):
    doubler("gate")
    check = "assurance", "check", "--fail-below", "needs_review"
    doubler("assurance", "check", code=3)
    policy = "kind: Project\nassurance: {require_redteam: false}\n---\n"
    doubler.write("gatewright.yaml", policy + doubler.read("gatewright.yaml"))
    doubler("assurance", "check")
    strict = "kind: Gate\nid: strict\ntarget: bot\neval: suite\ndeterministic: true\n"
    doubler.write("gatewright.yaml", f"{doubler.read('gatewright.yaml')}---\n{strict}")
    doubler.edit("cases.jsonl", '"8"', '"9"')
    doubler("baseline", "update", "--base", "HEAD", "--accept", "A harder case")
    doubler("gate", "check")
    doubler(*check)
    doubler.edit("gatewright.yaml", "id: strict", "id: strict\nmin_average_score: 0.99")
    assert "gate `strict` fails it" in doubler(*check, code=3).out


def test_reworded_cases_do_not_hide_a_collapse(doubler):
    doubler.write("k.py", "K = 3")
    doubler.edit("cases.jsonl", "double", "twice")
    doubler.run()
    assert "edited along with the target" in doubler("promote", code=3).out


def test_a_target_that_never_answers_is_blamed_and_not_experimented_on(doubler):
    doubler.write("k.py", "K = 2\nimport no_such_module")
    doubler("gate", code=2)
    assert doubler("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["code:k.py"]
    assert doubler("propose", "--json").json["proposals"][0]["files"][0]["path"] == "k.py"
    vary = "--vary", "env.A=1.1,1.10", "--vary", "env.B=x,y"
    assert "no_such_module" in doubler("factorial", "bot", "suite", *vary, code=2).out
    refusal = doubler("matrix", "bot", "suite", "--vary", "env.MY_API_KEY=hunter2,b", code=1)
    assert "is a secret" in refusal.text and "hunter2" not in refusal.text


def test_status_names_what_ci_would_miss(doubler):
    doubler.git("rm", "-q", "--cached", "baselines/check.json")
    steps = ["gatewright compile", "git add baselines/check.json"]
    assert doubler("status", "--json").json["next_steps"] == steps
    doubler("compile")
    doubler.commit()
    assert "Nothing is left" in doubler("status").out


def test_diagnose_names_the_line_of_a_crash_and_ablate_an_agent_that_cannot_see_switches(project):
    code = "def answer(q):\n    return {'double 1': '2'}[q]\n"
    project.define(DOUBLING, code, agent={"tools": ["calculator"]})
    project.run()
    assert "error: KeyError: …, at agent.py:2" in project("diagnose").out
    assert "takes no `context`" in project("ablate", "bot", "suite", "--dry-run").err
