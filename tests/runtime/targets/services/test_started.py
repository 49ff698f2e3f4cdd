"""A service that Gatewright starts behind the gateway, and always stops."""

import json
import signal
import socket

import pytest

from support import completion, is_running, wait_until

from .services import APP, STARTED, cases_of, dialogue, faults, outcomes

WIPE = [{"id": "1", "type": "function", "function": {"name": "wipe", "arguments": "{}"}}]
NO_WIPE = {"checks": {"forbidden_tools": ["wipe"]}}


class App:
    """The project with app.py as its agent, and the log of that service's processes."""

    def __init__(self, project, log):
        self.project = project
        self.log = log
        project.write("app.py", APP)
        project.env["PIDS"] = str(log)

    def define(self, cases, gate=None, eval=None, **keys):
        self.project.define(cases, agent=STARTED | keys, gate=gate, eval=eval)

    def pids(self, what):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [int(line.split()[1]) for line in lines if line.startswith(what)]

    def running(self):
        return [pid for pid in self.pids(("started", "child")) if is_running(pid)]


@pytest.fixture
def app(project, server, tmp_path):
    def reply(body):
        text = body["messages"][-1]["content"]
        return completion(None, tool_calls=WIPE) if "wipe" in text else completion(text)

    server.reply = reply
    project.env["OPENAI_BASE_URL"] = server.url
    app = App(project, tmp_path / "pids")
    yield app
    assert app.running() == []


def model_calls(trial):
    return sum(step["kind"] == "model" for step in trial.get("trajectory", []))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_concurrent_trials_are_told_apart_and_replay(app, project, server):
    keys = {"headers": {"X-Key": "${SERVICE_KEY}"}, "env": {"WARMS_UP": "1"}, "concurrency": 3}
    app.define(cases_of("ask tea", "ask wipe", "ask milk", **NO_WIPE), **keys)
    recorded = project.trials("--trials", "3", "--record", env={"SERVICE_KEY": "0pen-sesame-123"})
    assert [trial["status"] for trial in recorded] == ["passed"] * 6 + ["failed"] * 3
    assert {(model_calls(trial), trial["usage"]["tokens"]) for trial in recorded} == {(1, 20)}
    assert 1 < len(app.pids("started")) <= 3
    assert sorted(app.pids("asked-to-stop")) == sorted(app.pids("started"))

    # It needs no secret, and its session ids are others.
    server.requests.clear()
    replayed = project.trials("--trials", "3", "--mode", "replay")
    assert [trial["status"] for trial in replayed] == [trial["status"] for trial in recorded]
    assert ({trial["source"] for trial in replayed}, server.requests) == ({"replayed"}, [])


def test_a_call_after_the_reply_counts_for_its_own_trial(app, project):
    app.define(cases_of("later wipe", "ask tea", **NO_WIPE), concurrency=4)
    trials = project.trials("--trials", "2")
    seen = [(trial["status"], model_calls(trial)) for trial in trials]
    assert seen == [("passed", 1)] * 2 + [("failed", 2)] * 2
    assert trials[2]["latency"] < 1


@pytest.mark.exhaustive
def test_a_call_that_comes_later_still_is_not_the_next_trials(app, project):
    cases = cases_of("later wipe", "await tea", **NO_WIPE)
    app.define(cases, concurrency=1, env={"DELAY": "1.7"})
    next_trial = project.trials()[0]
    assert (next_trial["case"], next_trial["status"]) == ("await tea", "passed")
    assert (model_calls(next_trial), len(app.pids("started"))) == (1, 2)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("delay", "earlier"), [("1.7", 0), ("0.5", 10)])
def test_code_that_shows_background_work_is_watched_longer(app, project, delay, earlier):
    project.edit("app.py", "Timer as Later", "Timer")
    project.edit("app.py", "Later(", "Timer(")
    cases = cases_of(*(f"ask {n}" for n in range(earlier)), "later wipe", **NO_WIPE)
    app.define(cases, concurrency=2, env={"DELAY": delay})
    assert [trial["status"] for trial in project.trials()] == ["passed"] * earlier + ["failed"]


@pytest.mark.exhaustive
def test_it_is_started_again_after_a_crash_or_a_timeout(app, project):
    cases = [*cases_of("crash", "hang"), dialogue("one", "two")]
    keys = {"ready": "/health", "env": {"SECONDS_TO_READY": "0.2"}, "timeout_seconds": 1}
    app.define(cases, concurrency=1, **keys)
    trials = project.trials()
    failed = {"crash": ("error", "crash"), "hang": ("error", "timeout")}
    assert outcomes(trials) == failed | {"talk": "one two"}
    assert faults(trials)["crash"] == "the service exited with status 7: out of tea"
    assert len(app.pids("started")) == 3


@pytest.mark.exhaustive
def test_a_providers_outage_behind_a_500_is_unknown(app, project, server):
    server.reply = lambda _: (401, {"error": {"message": "bad key"}}, {})
    app.define(cases_of("ask tea"))
    assert outcomes(project.trials(code=2)) == {"ask tea": ("unknown", "unavailable")}


FAILED_STARTS = {
    "exits": ("print('no database'); exit(3)", ["exited with status 3", "no database"]),
    "lacks-a-package": ("import absent_framework", ["No module named 'absent_framework'"]),
    "never-listens": ("print('hm'); __import__('time').sleep(600)", ["nothing listens", "hm"]),
}


@pytest.mark.parametrize(("code", "phrases"), FAILED_STARTS.values(), ids=FAILED_STARTS)
def test_one_that_does_not_start_is_unknown_with_its_log(app, project, code, phrases):
    project.write("app.py", code)
    app.define(cases_of(*"abc"), start_timeout_seconds=1 if "sleep" in code else 60)
    trials = project.trials(code=2)
    assert {trial["status"] for trial in trials} == {"unknown"}
    assert all(phrase in faults(trials)["a"] for phrase in phrases), faults(trials)


@pytest.mark.exhaustive
def test_a_fixed_port_is_used_by_one_copy_and_never_if_it_is_held(app, project, service):
    app.define(cases_of(*"abc"), url=f"{service.url}/chat", concurrency=3)
    assert "something else is listening" in faults(project.trials(code=2))["a"]
    assert service.asked == []
    app.define(cases_of("a"), url=f"http://127.0.0.1:{free_port()}/chat", concurrency=3)
    assert project.run("--trials", "3").cases["a"]["passes"] == 3
    assert len(app.pids("started")) == 1


@pytest.mark.exhaustive
def test_trials_take_turns_at_a_service_that_cannot_run_twice(app, project, tmp_path):
    app.define(cases_of("ask tea", "ask wipe", **NO_WIPE), env={"LOCK": str(tmp_path / "lock")})
    trials = project.trials("--trials", "2")
    assert [trial["status"] for trial in trials] == ["passed", "passed", "failed", "failed"]


@pytest.mark.exhaustive
def test_a_file_of_sessions_is_no_cache(app, project):
    app.define(cases_of("ask tea", "keep my hours"), concurrency=1)
    assert {trial["status"] for trial in project.trials("--trials", "4")} == {"passed"}


@pytest.mark.exhaustive
def test_a_cache_in_its_memory_is_got_round(app, project, server):
    app.define(cases_of("cached tea"), concurrency=1)
    assert list(map(model_calls, project.trials("--trials", "3"))) == [1, 1, 1]


@pytest.mark.parametrize(
    ("number", "child"),
    [
        pytest.param(signal.SIGINT, "true", marks=pytest.mark.exhaustive),
        (signal.SIGKILL, "true"),
        pytest.param(signal.SIGTERM, "trap '' TERM", marks=pytest.mark.exhaustive),
    ],
)
def test_it_ends_with_its_children_however_the_run_does(app, project, number, child):
    app.define(cases_of("hang"), env={"HAS_CHILD": child})
    with project.start("run", "bot", "suite") as run:
        wait_until(lambda: app.pids("hanging"))
        run.send_signal(number)
        assert "Traceback" not in run.communicate()[1]
    wait_until(lambda: not app.running())
    assert app.pids("asked-to-stop") == app.pids("started")


@pytest.mark.exhaustive
def test_each_workspace_has_a_service_of_its_own(app, project):
    project.write("fixture/notes.txt", "old ")
    project.write("fixture/app.py", "raise SystemExit('This is the fixture.')")
    checks = [{"file": {"path": "notes.txt", "regex": "^old tea$"}}]
    cases = [{"id": "a", "input": "write tea", "workspace": {"from": "fixture"}, "checks": checks}]
    app.define(cases, start=["python", "-m", "app"])
    assert [trial["status"] for trial in project.trials("--trials", "2")] == ["passed"] * 2
    assert not (project.root / "notes.txt").exists()


@pytest.mark.exhaustive
def test_it_can_be_a_member_at_several_nodes(app, project):
    app.define(cases_of("tea"), url=f"http://127.0.0.1:{free_port()}/chat", concurrency=1)
    nodes = [{"id": id, "target": "bot"} for id in ("first", "left", "right")]
    edges = [{"from": "first", "to": ["left", "right"]}, {"from": ["left", "right"], "to": "end"}]
    workload = json.dumps({"kind": "Workload", "id": "all", "nodes": nodes, "edges": edges})
    project.write("gatewright.yaml", f"{project.read('gatewright.yaml')}---\n{workload}\n")
    assert project("run", "all", "suite", "--trials", "3", "--json").cases["tea"]["passes"] == 3


@pytest.mark.exhaustive
@pytest.mark.parametrize("port", ["{port}", None])
def test_the_old_service_runs_beside_the_new_one(app, project, port):
    cases = [{"id": f"c{n}", "input": f"version {n}", "expected": "first"} for n in range(6)]
    gate = {"deterministic": False, "baseline_trials": 5, "control": True}
    app.define(cases, gate, url=f"http://127.0.0.1:{port or free_port()}/chat")
    project("baseline", "update")
    project.commit()
    project.edit("app.py", '"first"', '"second"')
    control = project("gate", "--base", "HEAD", "--json", code=3).gate["control"]
    assert (control["fault"], control["summary"]["pass_rate"]) == ("change", 1)


STARTS = {
    "web/main.py": ["uvicorn", "web.main:app", "--port", "{port}"],
    "src/api.py": ["sh", "-c", "exec gunicorn --chdir=src 'api:make()' -b :$PORT"],
    "shop.py": ["python", "-m", "flask", "--app", "shop", "run"],
    "wsgi.py": ["flask", "run"],
}


def test_the_module_that_a_server_names_is_a_surface(project):
    from gatewright.compiler.resolving.resolve import load_plan

    agents = []
    for number, (file, start) in enumerate(STARTS.items()):
        project.write(file, "app = None")
        agents.append(json.dumps(STARTED | {"kind": "Agent", "id": f"a{number}", "start": start}))
    project.write("gatewright.yaml", "\n---\n".join(agents))
    plan = load_plan(project.root)
    found = [list(map(plan.name, target.entry_files)) for target in plan.targets.values()]
    assert found == [[file] for file in STARTS]
