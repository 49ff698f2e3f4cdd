"""What each release stored and promised still holds."""

import json
import runpy

import pytest
from pydantic import TypeAdapter

from frozen import own_client
from frozen.interface import broken_promises, interface
from frozen.releases import RELEASES, each_release, open_sample
from support import CHECKOUT

FORMATS = runpy.run_path(CHECKOUT / "schemas/generate.py")["STORED"]
SAMPLES = {
    "Answers": "reviews/answers.json",
    "Approval": "approvals/*.json",
    "Assurance": "evidence/assurance.json",
    "Baseline": "baselines/*.json",
    "Blame": "runs/*/blame.json",
    "Cases": "runs/*/cases.json",
    "Judged": "runs/*/judged.json",
    "Proposals": "runs/*/proposals.json",
    "Recording": "recordings/*/*/*.json",
    "Removal": "baselines/removed/*.json",
    "Run": "runs/*/run.json",
    "Trial": "runs/*/trials.jsonl",
    "Verdicts": "verdicts.json",
}
# A scorer's result is stored only within a trial, and no release has yet stored the others.
NO_SAMPLE = {"ScorerResult", "RecordedGrades", "Attempt", "Check"}
# The promises of each release that were broken on purpose. Each has a step in the changelog.
INTENDED_BREAKS = {
    "0.1.0": [
        "schema CiSettings.timeout_minutes default 60",
        "schema GateManifest.baseline_trials default 10",
        "schema GateManifest.control default false",
        "schema GateManifest.max_trials default 50",
        'schema GateManifest.on_inconclusive default "warn"',
        "schema LintSettings.max_agent_body default 4000",
        "schema LintSettings.max_description default 200",
        "schema LintSettings.max_skill_body default 6000",
        "schema LintSettings.min_description default 20",
        'schema TrajectoryCheck.text default "loose"',
        "schema gate.baseline_trials default 10",
        "schema gate.control default false",
        "schema gate.max_trials default 50",
        'schema gate.on_inconclusive default "warn"',
    ]
}


def by_id(result, key):
    return {gate["id"]: gate[key] for gate in result.json["gates"]}


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], each) for key, each in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@each_release
def test_the_interface_has_only_grown(release):
    frozen = {*(release / "interface.txt").read_text().splitlines()}
    assert broken_promises(frozen, interface()) == INTENDED_BREAKS.get(release.name, [])


def test_a_removal_and_a_new_demand_are_breaks():
    frozen = {"f", "f takes a", "f needs a"}
    assert broken_promises(frozen, {"f", "f takes a", "g", "g needs b"}) == []
    assert broken_promises(frozen, {"f", "f needs b"}) == ["f needs b", "f takes a"]


@pytest.mark.parametrize("model", [each for each in FORMATS if each.__name__ not in NO_SAMPLE])
def test_every_stored_format_has_a_sample_that_opens_whole(model):
    files = [file for each in RELEASES for file in each.glob(f"*/{SAMPLES[model.__name__]}")]
    assert files
    adapter = TypeAdapter(model)
    for file in files:
        for text in (
            file.read_bytes().splitlines() if file.suffix == ".jsonl" else [file.read_bytes()]
        ):
            read = adapter.dump_python(adapter.validate_json(text), mode="json")
            assert holds(read, json.loads(text)), file


@each_release
@pytest.mark.usefixtures("real_executable")
def test_a_stored_project_works_as_it_did(release, project):
    open_sample(release / "project", project)
    stored = json.loads(project.read("verdicts.json"))["gates"]
    for gate in stored:
        assert (
            project("artifacts", "judge", gate["id"], "--json", code=None).gate["verdict"]
            == gate["verdict"]
        )
    project("artifacts", "judge", "bundle.zip", code=3)
    project("assurance", "verify", "evidence")
    assert "`days.md`: reverting it mends" in project("patch-template", "--run", "refunds").out
    assert project("human-review", "apply", "--dry-run", "--json").json["answers"]

    # No fingerprint has moved: the approval holds, recordings replay, and baselines are current.
    assert {each["baseline"] for each in project("status", "--json").json["gates"]} == {"current"}
    assert {each["source"] for each in project("gate", "--json").json["gates"]} == {
        "live",
        "replayed",
    }
    project("baseline", "update", "refunds")
    assert project.git("diff", "baselines") == ""


@each_release
def test_unchanged_agents_pass_against_their_stored_baselines(release, project):
    open_sample(release / "gates", project)
    gates = ["token-cap", "workbench-scorer", "workbench-stock", "statistical"]
    assert by_id(project("status", "--json"), "baseline") == dict.fromkeys(gates, "current")
    result = project("gate", "--base", "HEAD", "--json")
    assert by_id(result, "verdict") == dict.fromkeys(gates, "pass")


@each_release
def test_stored_baselines_still_catch_a_regression(release, project):
    open_sample(release / "gates", project)
    project.edit("agents.py", "return reply.content", "return reply.model")
    project.edit("agents.py", "costs 4", "costs 5")
    project.edit("agents.py", 'else "right"', 'else "wrong"')
    for gate in project("gate", "--json", code=3).json["gates"]:
        assert gate["verdict"] == "fail", gate["id"]
        assert {case["change"] for case in gate["cases"]} & {"regressed", "worse"}, gate["id"]


@each_release
def test_recordings_of_an_agents_own_client_replay_with_no_request(release, project, server):
    open_sample(release / "own-client", project)
    own_client.connect(project, server)
    result = project("gate", "--mode", "replay", "--json")
    assert by_id(result, "verdict") == dict.fromkeys(own_client.AGENTS, "pass")
    assert by_id(result, "source") == dict.fromkeys(own_client.AGENTS, "replayed")
    assert server.requests == []


@each_release
def test_agents_with_their_own_client_pass_live_against_stored_baselines(release, project, server):
    open_sample(release / "own-client", project)
    own_client.connect(project, server)
    result = project("gate", "--json")
    assert by_id(result, "verdict") == dict.fromkeys(own_client.AGENTS, "pass")
    assert by_id(result, "source") == dict.fromkeys(own_client.AGENTS, "live")
    recordings = (release / "own-client/recordings").rglob("*.json")
    recorded = sum(len(json.loads(file.read_bytes())["calls"]) for file in recordings)
    assert len(server.requests) == recorded
