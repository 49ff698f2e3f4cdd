"""Replaying and continuing recorded trials in this process, and the agents that tests use."""

import os

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.runtime.contract.request import RecordedStart
from gatewright.runtime.records.trial import read_trial
from gatewright.runtime.running.new_run import trial_seed
from gatewright.runtime.running.replaying_maker import ReplayingMaker
from gatewright.runtime.running.scorer_services import RunScorerServices
from gatewright.runtime.running.session import RunSession
from gatewright.runtime.running.settings import RunSettings

CLIENT = """
import json, os, time, uuid, urllib.request

def post(body, path="/chat/completions", headers={}):
    headers = {"authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", ""), **headers}
    url = os.environ["OPENAI_BASE_URL"] + path
    request = urllib.request.Request(url, json.dumps({"model": "m", **body}).encode(), headers)
    return json.load(urllib.request.urlopen(request))

def ask(text, **options):
    reply = post({"messages": [{"role": "user", "content": text}]}, **options)
    return reply["choices"][0]["message"]["content"]
"""
THREE_CALLS = """
from client import *

def answer(text):
    first = ask("first " + text)
    ask("second " + first)
    return ask("third " + text)
"""
KEY = "sk-proj-Abc123Def456Ghi789Jkl012"
SERVICE = """
    import http.server, json, os, sys
    from agent import answer

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            reply = json.dumps({"output": answer(json.loads(body)["message"])}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    answer("warm up")
    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


class FromFirstRecording(RunSession):
    """A run whose every trial starts from the recorded trial 0 of its case."""

    def _new_maker(self, subject):
        services = RunScorerServices(self._setup, subject.eval)
        maker = ReplayingMaker(subject, self._setup, services, self._spending)
        maker.start_from = lambda case, number: RecordedStart(0, trial_seed(0, case, 0))
        return maker


class Check:
    """A project whose recorded trials are replayed or continued in this process."""

    def __init__(self, project, server, monkeypatch):
        self.project = project
        self.server = server
        self._monkeypatch = monkeypatch
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            monkeypatch.delenv(name)
        self.set(OPENAI_BASE_URL=server.url, OPENAI_API_KEY=KEY)
        project.write("client.py", CLIENT)

    def set(self, **variables):
        for name, value in variables.items():
            self.project.env[name] = value
            self._monkeypatch.setenv(name, value)

    def record(self, code=None, words=("tea",), case=None, **manifests):
        cases = [{"id": word, "input": word, "expected": word, **(case or {})} for word in words]
        self.project.define(cases, code, gate={"incremental": True}, **manifests)
        self.project.run("--record", "--seed", 0)
        self.recordings = self.recorded_files()

    def trials(self, mode, words=None, **settings):
        """Return a trial of each case, numbered 7, which starts from the recorded trial 0."""
        self.server.requests.clear()
        plan = load_plan(self.project.root)
        eval = plan.evals["suite"]
        counts = dict.fromkeys(words or eval.by_id, 1)
        settings = RunSettings(
            mode=mode,
            baseline_recordings=plan.root / "recordings",
            first_trials=dict.fromkeys(counts, 7),
            **settings,
        )
        with FromFirstRecording(plan, plan.targets["bot"], eval, eval.cases, settings) as session:
            session.measure(counts)
            self.run = session.finish().run
        assert self.recorded_files() == self.recordings
        lines = (session.folder / "trials.jsonl").read_bytes().splitlines()
        return [read_trial(line) for line in lines]

    def survey(self):
        (trial,) = self.trials("replay")
        return trial

    def continued(self):
        (trial,) = self.trials("live")
        return trial

    def asked(self):
        return [body["messages"][-1]["content"] for body in self.server.requests]

    def recorded_files(self):
        return {f: f.read_bytes() for f in (self.project.root / "recordings").rglob("*.json")}
