"""`gatewright diagnose --blame` finds the change that is at fault."""

import pytest

from support import Project, completion

from ..samples import NOISY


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


def test_a_target_that_never_answers_is_blamed_and_not_experimented_on(doubler):
    doubler.write("k.py", "K = 2\nimport no_such_module")
    doubler("gate", code=2)
    assert doubler("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["code:k.py"]
    assert doubler("propose", "--json").json["proposals"][0]["files"][0]["path"] == "k.py"
    vary = "--vary", "env.A=1.1,1.10", "--vary", "env.B=x,y"
    assert "no_such_module" in doubler("factorial", "bot", "suite", *vary, code=2).out
    refusal = doubler("matrix", "bot", "suite", "--vary", "env.MY_API_KEY=hunter2,b", code=1)
    assert "is a secret" in refusal.text and "hunter2" not in refusal.text
