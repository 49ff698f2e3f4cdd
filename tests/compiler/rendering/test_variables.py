"""Which variables and secrets the jobs of the generated workflows get."""

import json
import os
import re
import subprocess

from ruamel.yaml import YAML

from generated_files import CASES, WORKFLOW

SETUP = "setup: [{run: ./log-in, secrets: [ACCOUNT]}]"


def compiled_jobs(project, agent, ci="", **gate):
    """Return the jobs of every workflow, by the names of its file and of the job."""
    project.define(CASES, "answer = str", agent=agent, gate=gate)
    settings = f"kind: Project\nci: {{gatewright: 'git+https://example.invalid/g@v1', {ci}}}"
    project.write("gatewright.yaml", f"{settings}\n---\n{project.read('gatewright.yaml')}")
    project("compile")
    return {
        (file.name, id): job
        for file in (project.root / WORKFLOW).parent.iterdir()
        for id, job in YAML(typ="safe").load(file)["jobs"].items()
    }


def step_named(job, start):
    (step,) = [step for step in job["steps"] if step.get("name", "").startswith(start)]
    return step


def test_every_job_that_runs_an_agent_gets_its_variables(project):
    rules = {"shards": 2, "trigger": ["pull_request", "schedule"]}
    jobs = compiled_jobs(project, {"required_env": ["REGION"]}, **rules)
    running = [job for job in jobs.values() if "strategy" in job]
    assert len(running) == 5
    for job in running:
        assert step_named(job, "Run")["env"]["REGION"] == "${{ vars.REGION }}"


def test_a_variable_replaces_no_value_and_a_missing_one_stays_unset(project, tmp_path):
    names = ["GIVEN", "given", "MISSING", "OF_THE_RUNNER", "IN_BOTH"]
    job = compiled_jobs(project, {"required_env": names})["gatewright.yml", "gate"]
    variables = {"GIVEN": "a=$(b) 'c'\n\"d\"", "IN_BOTH": "the repository's"}
    machine = {"OF_THE_RUNNER": "$(e) `f`\n", "IN_BOTH": "the runner's"}

    def run(step, script):
        env = {"PATH": os.defpath, "RUNNER_TEMP": str(tmp_path), **machine}
        for key, value in step["env"].items():
            variable = re.fullmatch(r"\$\{\{ vars\.(\w+) }}", value)
            env[key] = variables.get(variable[1].upper(), "") if variable else value
        assert len({key.upper() for key in step["env"]}) == len(step["env"])
        return subprocess.check_output(["bash", "-ec", script], env=env, text=True)

    noting = step_named(job, "Note the variables")
    run(noting, noting["run"])
    running = step_named(job, "Run")
    first_line = running["run"].splitlines()[0]
    printed = run(running, f"{first_line}\nenv -0").split("\0")[:-1]
    seen = dict(line.split("=", 1) for line in printed)
    expected = {"GIVEN": variables["GIVEN"], "given": variables["GIVEN"], **machine}
    assert {name: seen[name] for name in names if name in seen} == expected


def test_no_job_with_outputs_meets_a_secret_and_only_strangers_may_fail_a_set_up(project):
    jobs = compiled_jobs(project, {}, SETUP, trigger=["pull_request", "schedule"])
    with_outputs = [job for job in jobs.values() if "outputs" in job]
    assert len(with_outputs) == 3
    assert "secrets." not in json.dumps(with_outputs)

    leave = {
        file: step_named(job, "Set up").get("continue-on-error")
        for (file, id), job in jobs.items()
        if id == "choose"
    }
    assert leave == {
        "gatewright.yml": "${{ (secrets.ACCOUNT == '') && github.event_name == 'pull_request' && "
        "(github.event.pull_request.head.repo.full_name != github.repository || "
        "github.actor == 'dependabot[bot]') }}",
        "gatewright-scheduled.yml": None,
        "gatewright-refresh.yml": None,
    }
