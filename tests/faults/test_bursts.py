"""An agent that answers at once gets several trials at a time. Each must stay its own."""

import signal
from collections import Counter

import pytest

from support import wait_until

AGENT = """
    import os, time, urllib.request
    calls = os.open("calls", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    def answer(input, context):
        os.write(calls, f"{input} {os.getpid()}\\n".encode())
        oddity = ODD.get(input)
        if oddity == "crash": os._exit(9)
        if oddity == "hang": time.sleep(600)
        if oddity == "raise": raise KeyError(input)
        if oddity == "print": print("printed", input)
        if oddity == "model": context.model.complete("hello")
        if oddity == "client":
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            body = b'{"model": "m", "messages": [{"role": "user", "content": "hi"}]}'
            urllib.request.urlopen(url, body).read()
        return f"said {input}"
"""


def define(project, count, odd, **agent):
    cases = [{"id": f"{n:05}", "input": n, "expected": f"said {n}"} for n in range(count)]
    project.define(cases, agent={"concurrency": None, **agent})
    project.edit("gatewright.yaml", ' "concurrency": null,\n', "")
    project.write("agent.py", f"    ODD = {odd}{AGENT}")


def calls(project):
    return Counter(int(line.split()[0]) for line in project.lines("calls"))


def test_what_happens_in_a_burst_lands_in_its_own_trial(project):
    oddities = "crash", "hang", "raise", "print", "model", "client"
    odd = {1500 * (n + 1) + 7: oddity for n, oddity in enumerate(oddities)}
    model = {"name": "m", "base_url": "http://127.0.0.1:9/v1"}
    define(project, 10_000, odd, timeout_seconds=3, model=model)
    trials = project.trials("--mode", "stub")

    assert calls(project) == Counter(range(10_000))
    seen = {
        number: (t.get("fault", {}).get("kind"), len(t.get("trajectory", ())), bool(t.get("log")))
        for number, t in enumerate(trials)
    }
    assert {odd.get(n, n): each for n, each in seen.items() if each != (None, 0, False)} == {
        "crash": ("crash", 0, False),
        "hang": ("timeout", 0, False),
        "raise": ("exception", 0, True),
        "print": (None, 0, True),
        "model": (None, 1, False),
        "client": (None, 1, False),
    }
    assert sum(trial["status"] == "passed" for trial in trials) == 9997


@pytest.mark.parametrize(("options", "most"), [((), 64), (("--concurrency", 3), 3)])
def test_a_kill_repeats_no_more_than_the_lanes_hold(project, options, most):
    define(project, 12_000, {})
    with project.start("run", "bot", "suite", *options) as process:
        wait_until(lambda: len(project.lines("calls")) > 2000)
        process.send_signal(signal.SIGKILL)
    workers = {line.split()[1] for line in project.lines("calls")}
    assert len(workers) <= min(most, 4) and len(calls(project)) < 12_000
    assert project.run("--resume").json["summary"]["passes"] == 12_000
    assert calls(project).total() - 12_000 <= most


def test_ctrl_c_stops_a_run_that_has_a_time_budget(project):
    define(project, 10, {})
    with project.start("run", "bot", "suite", "--trials", 100_000, "--budget-seconds", 900) as run:
        wait_until(lambda: len(project.lines("calls")) > 2000)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.communicate(timeout=30)[1] and run.returncode == 130


def test_a_lasting_outage_stops_the_trials_that_wait_for_a_worker(project):
    define(project, 2000, {})
    outage = "if input >= 1000: time.sleep(0.02); raise Unavailable('key', permanent=True)"
    project.edit("agent.py", "oddity = ODD", f"{outage}\n    oddity = ODD")
    project.edit("agent.py", "calls = os", "from gatewright.api import Unavailable\ncalls = os")
    project.run(code=2)
    assert len([number for number in calls(project) if number >= 1000]) <= 8


def test_a_burst_stores_what_single_trials_would(project):
    agent = """
        import os
        contexts = []
        def answer(input, context):
            contexts.append(context)
            if input == 440: return "<think>hm</think>said 440"
            if input == 480: return {"output": "said 480", "usage": {"total_tokens": 7}}
            if input == 520: return {"output": "said 520", "tool_calls": ["look"]}
            if input == 560: return "said 560 " + os.environ["SHOP_TOKEN"]
            if input == 600: return "<think>only thoughts</think>"
            if input == 700: contexts[-2].model.complete("too late")
            if input == 680: return None
            if input % 7 == 0: return {"output": f"said {input}"}
            return f'said {input} é "\\\\n' if input % 5 else "wrong"
    """
    model = {"name": "gpt-4o", "base_url": "http://127.0.0.1:9/v1"}
    define(project, 720, {}, secrets=["SHOP_TOKEN"], model=model)
    project.write("agent.py", agent)
    env = {"SHOP_TOKEN": "zq81Lm0Pw7Xy42Kd93Hs"}

    def stored(*options):
        trials = project.trials("--mode", "stub", *options, env=env)
        varying = ("latency", "log")
        return [trial | {key: key in trial for key in varying} for trial in trials]

    in_bursts = stored()
    assert in_bursts == stored("--concurrency", 1)
    assert in_bursts[440]["answer"]["reasoning"] == "hm"
    assert in_bursts[560]["answer"]["output"] == "said 560 [SHOP_TOKEN]"
    assert "trial is over" in in_bursts[700]["fault"]["message"]
