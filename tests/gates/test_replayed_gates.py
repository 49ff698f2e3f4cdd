"""Statistical gates whose trials are replayed, so that none can be added."""

import json
from itertools import count

import pytest

from scripted import judged
from support import completion

AGENT = """
    import json, os, urllib.request
    def answer(input, context):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": input}]})
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, body.encode(), {"content-type": "application/json"})
        reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
        return reply
"""


def recorded(project, server, replies, cases=1, **gate):
    """Record a baseline of five trials a case, with a model that gives the replies in turn."""
    turns = count()
    server.reply = lambda body: completion(replies[next(turns) % len(replies)])
    project.env["OPENAI_BASE_URL"] = server.url
    suite = [{"id": f"c{n}", "input": f"c{n}", "expected": "yes"} for n in range(cases)]
    keys = {"deterministic": False, "baseline_trials": 5, "mode": "replay", **gate}
    project.define(suite, AGENT, agent={"concurrency": 1}, gate=keys)
    record(project)
    return project.commit()


def record(project):
    project("baseline", "update", "--mode", "live", "--record")


def test_a_replay_that_loses_nothing_passes_however_small_and_noisy(project, server):
    limits = {"min_average_score": 0.6, "max_tokens_growth": 0, "min_passed_case_delta": 0}
    recorded(project, server, ["yes", "no"], **limits)
    assert judged(project, "pass")["trials"] == 5
    project("artifacts", "judge")

    project.edit("agent.py", "return reply", "return 'yes'")
    assert judged(project, "pass")["cases"][0]["change"] == "improved"
    project.edit("agent.py", "return 'yes'", "return reply if context.trial else 'no'")
    judged(project, "fail")


def test_a_floor_is_held_to_the_replayed_figure(project, server):
    recorded(project, server, ["yes", "no"], min_average_score=0.61)
    judged(project, "fail")


def test_a_fall_with_the_same_recordings_is_no_chance(project, server):
    recorded(project, server, ["yes"], cases=20)
    broken = "return 'no' if context.trial == 4 and input < 'c11' else reply"
    project.edit("agent.py", "return reply", broken)
    assert "the mean score fell by 0.030" in judged(project, "fail")["findings"][0]["message"]


@pytest.mark.parametrize(("edit", "verdict"), [("reply", "pass"), ("reply[:9]", "inconclusive")])
def test_new_recordings_with_worse_luck_pass_only_for_the_same_agent(
    project, server, edit, verdict
):
    base = recorded(
        project, server, ["yes", "yes", "no", "yes", "no", "yes", "no", "no", "no", "yes"]
    )
    usual = server.reply
    server.reply = lambda body: (
        usual(body) | {"usage": {"prompt_tokens": 9, "completion_tokens": 9}}
    )
    project.edit("agent.py", "return reply", f"return {edit}")
    record(project)
    assert judged(project, verdict, "--base", base)["summary"]["score"] == 0.4


def test_a_replay_stops_where_the_recordings_end(project, server):
    recorded(project, server, ["yes"], cases=2)
    for trial in (2, 3, 4):
        (project.root / f"recordings/bot/suite/c1.{trial}.json").unlink()
    assert judged(project, "pass")["trials"] == 7
    (project.root / "recordings/bot/suite/c0.1.json").unlink()
    judged(project, "unknown")


def test_a_forks_replay_repeats_the_latest_results_though_earlier_ones_are_held(project, server):
    replies = ["yes"] * 4 + ["no"] + ["yes", "no"] * 2 + ["no"]
    recorded(project, server, replies, mode="live", fallback="replay")
    project.edit("gatewright.yaml", '"concurrency": 1', '"concurrency": 1, "secrets": ["KEY"]')
    project("baseline", "update", env={"KEY": "secret-key"})
    assert "held" in json.loads(project.read("baselines/check.json"))
    gate = judged(project, "pass", "--base", project.commit())
    assert (gate["source"], gate["summary"]["score"]) == ("replayed", 0.4)


def test_a_few_unchanged_traces_pass(project):
    lines = [
        json.dumps({"case": "c", "messages": [{"role": "assistant", "content": reply}]})
        for reply in ("yes", "no", "yes")
    ]
    project.write("traces.jsonl", "\n".join(lines))
    agent = {"adapter": "traces", "traces": "traces.jsonl"}
    suite = [{"id": "c", "input": "c", "expected": "yes"}]
    project.define(suite, agent=agent, gate={"deterministic": False})
    project("baseline", "update")
    judged(project, "pass")
    project.write("traces.jsonl", "\n".join(lines[:2]))
    judged(project, "inconclusive")


def test_a_replay_that_loses_no_score_may_not_break_a_prohibition_more_often(project):
    def write_traces(**replies_by_case):
        lines = [
            json.dumps({"case": id, "messages": [{"role": "assistant", "content": reply}]})
            for id, replies in replies_by_case.items()
            for reply in replies.split()
        ]
        project.write("traces.jsonl", "\n".join(lines))

    write_traces(a="yes yes no no sorry", b="yes yes no no sorry")
    keys = {"expected": "yes", "checks": {"forbidden_terms": "sorry"}}
    suite = [{"id": id, "input": id, **keys} for id in "ab"]
    agent = {"adapter": "traces", "traces": "traces.jsonl"}
    project.define(suite, agent=agent, gate={"deterministic": False})
    project("baseline", "update")
    judged(project, "pass")
    write_traces(a="yes yes yes sorry sorry", b="yes yes no no no")
    message = judged(project, "inconclusive")["findings"][0]["message"]
    assert message.startswith("`a` broke `forbidden_terms`")
    assert "in 2 of 5 trials, and the baseline in 1 of 5 trials" in message
