"""Whole incremental checks, judged by their verdicts and by the requests that reach the model."""

import json
from itertools import count

import pytest

from support import completion

# It asks the model for a route, and then for the answer on that route.
AGENT = """
    import json, os, urllib.request

    HINTS = {}
    ROUTES = {}

    def ask(text):
        assert os.environ["OPENAI_API_KEY"]
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode(),
            {"content-type": "application/json", "authorization": os.environ["OPENAI_API_KEY"]},
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    def answer(input):
        route = ask(f"route {input}")
        reply = ask(f"answer {input} {HINTS.get(input, '')} {ROUTES.get(route, route)}")
        return reply
"""
COUNTERS = "import collections, itertools; CALLS = collections.defaultdict(itertools.count)"
NO_KEY = {"OPENAI_API_KEY": ""}
IDS = [f"c{number}" for number in range(12)]
TRIALS = 4


def asked(server):
    """Return the texts that have reached the model since the last call, and forget them."""
    texts = [body["messages"][-1]["content"] for body in server.requests]
    server.requests.clear()
    return texts


def model(routes=("main",), failing=()):
    """Return a model that takes these routes in turn in each case."""
    turns = {}

    def reply(body):
        kind, case, *words = body["messages"][-1]["content"].split()
        if kind == "route":
            return completion(routes[next(turns.setdefault(case, count())) % len(routes)])
        return completion("no" if "badly" in words or case in failing else "yes")

    return reply


def prepare(project, server, routes=("main",), code=AGENT, failing=(), **rules):
    server.reply = model(routes, failing)
    project.env |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-for-the-test-server"}
    cases = [{"id": id, "input": id, "expected": "yes"} for id in IDS]
    rules = {"incremental": True, "deterministic": False, **rules}
    if not rules["deterministic"]:
        rules["baseline_trials"] = max(len(routes), TRIALS)
    project.define(cases, code, gate=rules)
    project("baseline", "update")
    project.commit()
    asked(server)


def hint(project, **hints):
    project.edit("agent.py", "HINTS = {}", f"HINTS = {hints!r}")


def check(project, *options, code=0, env=None):
    return project("gate", "--base", "HEAD", "--json", *options, code=code, env=env).gate


def judged_again(project, gate, code):
    again = project("artifacts", "judge", gate["run"], "--json", code=code).gate
    return again["verdict"], again["trials"], again["summary"]


@pytest.fixture
def shop(project, server):
    prepare(project, server)
    return project


def test_a_refactor_costs_nothing_and_needs_no_key(shop, server):
    shop.edit("agent.py", "return reply", "return str(reply)")
    gate = check(shop, env=NO_KEY)
    assert asked(server) == []
    assert (gate["verdict"], gate["source"], gate["spent"]["tokens"]) == ("pass", "replayed", 0)
    totals = gate["incremental"]
    assert (totals["touched_cases"], totals["replayed_calls"], totals["live_calls"]) == (0, 96, 0)
    assert totals["saved"]["tokens"] == 96 * 20
    assert shop.git("status", "--porcelain") == "M agent.py"


def test_a_touched_case_goes_live_from_the_request_that_differs(shop, server):
    hint(shop, c3="kindly")
    gate = check(shop)
    live = asked(server)
    assert set(live) == {"answer c3 kindly main"} and len(live) <= 4
    totals = gate["incremental"]
    assert (totals["touched_cases"], totals["live_calls"]) == (1, len(live))
    first = totals["first_difference"]
    assert (first["case"], first["call"]) == ("c3", 1) and "kindly" in first["message"]
    assert judged_again(shop, gate, code=0) == ("pass", gate["trials"], gate["summary"])

    in_fork = check(shop, code=2, env=NO_KEY)
    assert [finding["verdict"] for finding in in_fork["findings"]] == ["unknown"]
    assert asked(server) == []


def test_a_broken_case_is_red_and_a_re_run_continues_only_its_live_trials(shop, server):
    hint(shop, c3="badly")
    gate = check(shop, code=3)
    live = asked(server)
    assert {text.split()[1] for text in live} == {"c3"}
    assert [case["id"] for case in gate["cases"]] == ["c3"]
    # Only one trial continues each recording. The others, and all pairs, ask for the route again.
    answers = [text for text in live if text.startswith("answer")]
    assert "answer c3  main" in answers and live.count("route c3") == len(answers) - TRIALS
    live_trials = gate["incremental"]["live_trials"]
    assert live_trials <= 50 and gate["control"]["fault"] == "change"

    again = check(shop, code=3)
    assert again["carried"]["trials"] == live_trials
    assert again["incremental"]["live_calls"] == len(asked(server))
    assert judged_again(shop, again, code=3) == ("fail", again["trials"], again["summary"])


def test_a_change_after_the_last_call_is_caught_for_free(shop, server):
    shop.edit("agent.py", "return reply", "return 'no' if input == 'c5' else reply")
    gate = check(shop, code=3, env=NO_KEY)
    assert asked(server) == []
    (case,) = gate["cases"]
    assert (case["id"], case["after"]["passes"], case["after"]["trials"]) == ("c5", 0, TRIALS)
    assert (gate["incremental"]["rescored_cases"], gate["evidence"]["p_value"]) == (1, 0)
    assert judged_again(shop, gate, code=3) == ("fail", gate["trials"], gate["summary"])


def test_an_agent_with_noise_of_its_own_gets_further_replays_without_a_key(shop, server):
    noise = "'no' if next(CALLS[input]) % 12 == 0 else reply"
    shop.edit("agent.py", "return reply", f"return {noise}")
    shop.edit("agent.py", "HINTS = {}", f"HINTS = {{}}\n{COUNTERS}")
    shop.edit("gatewright.yaml", '"concurrency": 2', '"concurrency": 1')
    gate = shop("gate", "--json", code=None, env=NO_KEY).gate
    assert gate["verdict"] in ("pass", "fail") and asked(server) == []
    assert gate["trials"] > 2 * TRIALS * len(IDS)


@pytest.mark.exhaustive
def test_widespread_noise_gets_further_replays_of_every_case_without_a_key(project, server):
    prepare(project, server, routes=("main",) * 10)
    noise = "'no' if input < 'c4' and next(CALLS[input]) % 11 == 0 else reply"
    project.edit("agent.py", "return reply", f"return {noise}")
    project.edit("agent.py", "HINTS = {}", f"HINTS = {{}}\n{COUNTERS}")
    project.edit("gatewright.yaml", '"concurrency": 2', '"concurrency": 1')
    gate = check(project, env=NO_KEY)
    assert asked(server) == [] and gate["incremental"]["rescored_cases"] == 6
    assert gate["incremental"]["live_trials"] == 0
    # The six cases that scored as recorded have had two replays and further ones, like the rest.
    assert gate["trials"] == 30 * len(IDS)
    assert judged_again(project, gate, code=0) == ("pass", gate["trials"], gate["summary"])


@pytest.mark.exhaustive
def test_a_branch_that_few_recordings_took_is_tried_live(project, server):
    prepare(project, server, routes=("main", "main", "main", "main", "rare"))
    project.edit("agent.py", "ROUTES = {}", "ROUTES = {'rare': 'gently'}")
    gate = check(project)
    assert {text.split()[-1] for text in asked(server)} == {"gently"}
    assert gate["incremental"]["touched_cases"] == len(IDS)

    project.edit("agent.py", "gently", "badly")
    gate = check(project, code=3)
    # However many trials continue them, the touched recordings stand for a fifth of each case.
    assert (gate["verdict"], gate["summary"]["score"]) == ("fail", 0.8)


@pytest.mark.exhaustive
def test_a_refresh_is_not_failed_because_the_provider_has_got_better(project, server):
    prepare(project, server, failing=IDS[:6])
    server.reply = model()
    project("baseline", "update")
    assert check(project, env=NO_KEY)["verdict"] == "pass"

    # After a further edit, only live trials can show that the new baseline is still true.
    project.edit("agent.py", "return reply", "return str(reply)")
    assert check(project)["verdict"] == "pass"
    server.reply = model(failing=IDS[:6])
    assert check(project, code=3)["verdict"] == "fail"


def test_drift_passes_a_touched_case_and_only_a_scheduled_run_sees_the_rest(shop, server):
    server.reply = model(failing=("c3", "c7"))
    hint(shop, c3="kindly")
    assert check(shop)["control"]["fault"] == "baseline"
    assert {text.split()[1] for text in asked(server)} == {"c3"}

    shop.git("checkout", "agent.py")
    shop.edit(
        "gatewright.yaml", '"incremental": true', '"incremental": true, "trigger": "schedule"'
    )
    scheduled = shop("gate", "--trigger", "schedule", "--json", code=3).gate
    assert "incremental" not in scheduled


def test_forged_recordings_do_not_count_and_damaged_ones_cost_live_trials(shop, server):
    hint(shop, c3="badly")
    server.reply = lambda body: completion("yes" if "answer" in json.dumps(body) else "main")
    shop("baseline", "update")
    server.reply = model()
    check(shop, code=3)

    shop.git("checkout", ".")
    shop.git("clean", "-fdq", "recordings")
    shop.write("recordings/bot/suite/c4.2.json", "{")
    shop.commit()
    asked(server)
    gate = check(shop)
    assert list(gate["incremental"]["unusable"]) == ["c4"]
    assert {text.split()[1] for text in asked(server)} == {"c4"}
    check(shop, code=2, env=NO_KEY)


def test_a_refresh_does_not_hide_a_loss_that_its_recordings_replay(project, server):
    prepare(project, server, routes=("main", "rare"))
    project.edit("agent.py", "ROUTES = {}", "ROUTES = {'rare': 'badly'}")
    project("baseline", "update")
    project.commit()
    gate = check(project, code=3)
    assert (gate["incremental"]["touched_cases"], gate["control"]["fault"]) == (0, "change")


@pytest.mark.exhaustive
def test_small_losses_add_up_although_each_is_recorded_anew(project, server):
    prepare(project, server, routes=tuple(f"r{number}" for number in range(10)))
    project.edit("agent.py", "route, route)", "(input, route), route)")
    broken = {}
    for step, (case, route) in enumerate((id, f"r{turn}") for turn in (0, 1) for id in IDS):
        broken[case, route] = "badly"
        if step % 4 == 3:
            project.git("checkout", "HEAD", "--", "baselines", "recordings")
            project.write("agent.py", f"{project.read('agent.py')}\nROUTES = {broken!r}\n")
            if project("gate", "--base", "HEAD", code=None).code == 3:
                break
            project("baseline", "update")
            project.commit()
    assert 4 / 120 < len(broken) / 120 <= 0.14


@pytest.mark.parametrize("deterministic", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_shards_replay_their_own_cases_and_the_merge_judges(
    project, server, tmp_path, deterministic
):
    prepare(project, server, deterministic=deterministic)
    hint(project, c3="kindly")
    for shard in ("1/2", "2/2"):
        project("gate", "--base", "HEAD", "--shard", shard, "--runs-dir", tmp_path / "shards")
    assert asked(server) == ["answer c3 kindly main"]
    gate = check(project, "--merge", tmp_path / "shards")
    assert set(asked(server)) <= {"answer c3 kindly main"}
    assert gate["incremental"]["touched_cases"] == 1
    assert gate["reused"] == (12 if deterministic else 45)


def test_a_deterministic_gate_runs_each_touched_trial_once(project, server):
    prepare(project, server, deterministic=True)
    hint(project, c1="kindly", c2="badly")
    gate = check(project, code=3)
    assert sorted(asked(server)) == ["answer c1 kindly main", "answer c2 badly main"]
    assert ([case["id"] for case in gate["cases"]], gate["trials"]) == (["c2"], len(IDS))


def test_an_agent_that_now_goes_round_the_gateway_is_checked_as_usual(shop, server):
    shop.edit("agent.py", 'os.environ["OPENAI_BASE_URL"]', repr(server.url))
    hint(shop, c3="badly")
    gate = check(shop, code=3)
    assert gate["incremental"]["touched_cases"] == len(IDS)
    assert {text.split()[1] for text in asked(server)} == set(IDS)


@pytest.mark.exhaustive
def test_a_case_that_needs_no_model_is_untouched_too(project, server):
    guard = "    def answer(input):\n        if input == 'c0':\n            return 'yes'\n"
    prepare(project, server, code=AGENT.replace("    def answer(input):\n", guard))
    assert check(project, env=NO_KEY)["incremental"]["touched_cases"] == 0
    project.edit("agent.py", "return 'yes'", "return 'no'")
    assert [case["id"] for case in check(project, code=3, env=NO_KEY)["cases"]] == ["c0"]
    assert asked(server) == []


def test_a_limit_on_latency_needs_live_trials(project, server):
    prepare(project, server, deterministic=True, max_average_latency=60)
    assert "nothing is replayed: the gate limits latency" in project("gate").out
    assert len(asked(server)) == 2 * len(IDS)
