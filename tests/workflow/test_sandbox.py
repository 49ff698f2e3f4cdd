"""The step that sets bubblewrap up, on each kind of runner."""

import shutil
import subprocess

from ruamel.yaml import YAML

from confining import needs_bubblewrap
from support import Project
from workflow.shop import GREEN, kept_outputs, to_main
from workflow.test_linters import WORKFLOW, compile_with, complaints

CONFINED = """
shards: 2
---
kind: Agent
id: confined
adapter: command
command: [cat]
sandbox: bubblewrap
"""
GATE = "---\nkind: Gate\nid: shut\ntarget: confined\neval: suite\ndeterministic: true\n"
INSTALL = ["apt-get update -qq", "apt-get install -qq -y --no-install-recommends bubblewrap"]
ALLOW = "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
AGENT = """
import os, sys
from shop_words import days

seen = "seen" if os.path.exists("gatewright.yaml") else "hidden"
print(days({"refund": 30, "shipping": 3}[sys.stdin.read()]), seen)
"""


def steps_by_job(project):
    found = {}
    for file in project.root.glob(".github/workflows/*"):
        for name, job in YAML(typ="safe").load(file)["jobs"].items():
            for step in job["steps"]:
                if "bwrap" in step.get("run", ""):
                    found[name] = step
    return found


def test_only_the_jobs_that_run_a_confined_agent_have_the_step(project):
    compile_with(project, more=CONFINED)
    assert steps_by_job(project) == {}
    compile_with(project, more=CONFINED + GATE)
    assert steps_by_job(project).keys() == {"gate", "shard", "record"}
    assert complaints(project) == {}


def test_the_step_does_only_what_the_runner_lacks(project, tmp_path):
    compile_with(project, more=CONFINED + GATE)
    script = steps_by_job(project)["gate"]["run"]

    def run(name, *, user, has=(), environment="github-hosted"):
        """Run the step where every program that changes the machine is a stand-in."""
        machine = Project(tmp_path / name)
        programs = {
            "id": f"echo {user}",
            "apt-get": 'echo apt-get "$@" >> log; [ "$1" = update ] || /bin/cp bwrap bin',
            "sysctl": 'echo sysctl "$@" >> log; : > namespaces',
            **({"sudo": 'shift; "$@"'} if user else {}),
            **({"bwrap": "[ -e namespaces ]"} if "bwrap" in has else {}),
        }
        for program, text in {**programs, "../bwrap": "[ -e namespaces ]"}.items():
            machine.write(f"bin/{program}", f"#!/bin/sh\n{text}\n").chmod(0o755)
        if "namespaces" in has:
            machine.write("namespaces", "")
        env = {"PATH": str(machine.root / "bin"), "RUNNER_ENVIRONMENT": environment}
        command = [shutil.which("bash"), "-eo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=machine.root, env=env, stdin=subprocess.DEVNULL)
        return done.returncode, machine.lines("log")

    assert run("ubuntu-24.04", user=1001) == (0, [*INSTALL, ALLOW])
    assert run("ubuntu-22.04", user=1001, has=["namespaces"]) == (0, INSTALL)
    assert run("container", user=0, has=["namespaces"]) == (0, INSTALL)
    own = {"user": 1001, "environment": "self-hosted"}
    assert run("ready", has=["bwrap", "namespaces"], **own) == (0, [])
    assert run("restricted", has=["bwrap"], **own) == (1, [])


@needs_bubblewrap
def test_a_confined_agent_is_gated(runner, shop):
    shop.write("agent.py", AGENT)
    shop.edit("gatewright.yaml", "adapter: python", "adapter: command\nsandbox: bubblewrap")
    shop.edit("gatewright.yaml", "entrypoint: agent:answer", "command: [python, agent.py]")
    shop("compile")
    shop("baseline", "update")
    to_main(shop)
    shop.write("agent.py", f"{AGENT}# An edit.\n")
    shop.commit()
    assert "Set up bubblewrap" in shop.read(WORKFLOW)

    run = runner.run(shop)
    run.expect(GREEN)
    assert kept_outputs(run, "refunds") == {"30 days hidden", "3 days hidden"}
