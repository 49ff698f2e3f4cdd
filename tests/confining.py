"""A confined command agent that does what its input says, and reports what came of it."""

import json
import os
import shutil

import pytest

needs_bubblewrap = pytest.mark.skipif(
    shutil.which("bwrap") is None and not os.getenv("CI") and not os.getenv("TESTS_OFFLINE"),
    reason="bubblewrap is not installed",
)

PROBE = """
import json, os, socket, sys, urllib.error, urllib.request

def read(path):
    return open(os.path.expandvars(path)).read()

def write(path):
    with open(os.path.expandvars(path), "a") as file:
        file.write("written")
    return "written"

def connect(address):
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    socket.socket(family).connect(address if family == socket.AF_UNIX else ("127.0.0.1", address))
    return "connected"

def post(url, key="none"):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "hello"}]})
    headers = {"Authorization": "Bearer " + os.path.expandvars(key)}
    request = urllib.request.Request(os.path.expandvars(url), body.encode(), headers)
    try:
        return urllib.request.urlopen(request).status
    except urllib.error.HTTPError as error:
        return error.code

def run(command):
    return os.popen(command).read().strip()

results = {}
for name, (action, *arguments) in json.load(sys.stdin).items():
    try:
        results[name] = globals()[action](*arguments)
    except OSError:
        results[name] = "refused"
print(json.dumps(results))
"""


def define_probe(project, actions, *, sandbox="bubblewrap", agent=None, case=None, **more):
    project.write("probe.py", PROBE)
    command = ["python", "probe.py"]
    agent = {"adapter": "command", "command": command, "sandbox": sandbox, **(agent or {})}
    actions = json.loads(json.dumps(actions, default=str))
    case = {"id": "probe", "input": actions, "expected": "{", **(case or {})}
    project.define([case], agent=agent, **more)


def results_of(project, *arguments, env=None):
    (trial,) = project.trials(*arguments, env=env)
    assert trial["status"] == "passed", trial
    return json.loads(trial["answer"]["output"])


def probe(project, actions, *arguments, env=None, **keys):
    """Return, by the name of each action, what the agent got, or `refused`."""
    define_probe(project, actions, **keys)
    return results_of(project, *arguments, env=env)
