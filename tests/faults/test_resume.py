"""Runs that are killed, starved of disk, or run side by side."""

import json
import resource
import signal
import subprocess

import pytest

from support import is_running, wait_until

# It logs each call, and hangs on the input named by HANG, with a child of its own.
AGENT = """
    import os, subprocess, sys, time
    def answer(input):
        open("calls", "a").write(input + "\\n")
        if input == os.getenv("HANG"):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            open("pids", "w").write(f"{os.getpid()}\\n{child.pid}\\n")
            time.sleep(600)
        return "ok" + " " * int(os.getenv("PADDING", 0))
    if __name__ == "__main__":
        print(answer(sys.stdin.read()))
"""
CASES = [{"id": id, "input": id, "expected": "ok"} for id in "abcde"]
RUN = "run", "bot", "suite"


def define(project, cases=CASES, **agent):
    project.define(cases, AGENT, agent={"concurrency": 1, **agent})


def killed(project, *arguments, at, how=signal.SIGKILL):
    with project.start(*arguments, env={"HANG": at}) as process:
        wait_until(lambda: len(project.lines("pids")) == 2)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    wait_until(lambda: not any(map(is_running, project.lines("pids"))))
    (project.root / "pids").unlink()


def calls(project):
    made = "".join(project.lines("calls"))
    (project.root / "calls").unlink(missing_ok=True)
    return made


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("agent", [{}, {"adapter": "command", "command": ["python", "agent.py"]}])
def test_a_stopped_run_leaves_no_process_and_repeats_only_what_was_in_flight(project, how, agent):
    define(project, **agent)
    killed(project, "baseline", "update", at="d", how=how)
    assert not (project.root / "baselines").exists()
    project("baseline", "update", "--resume")
    assert calls(project) == "abcd" + "de"
    resumed = project.read("baselines/check.json")
    project("baseline", "update")
    assert project.read("baselines/check.json") == resumed


def test_a_dry_run_leaves_out_what_would_be_reused(project):
    define(project)
    killed(project, *RUN, at="d")
    (plan,) = project.run("--dry-run", "--resume").json["plans"]
    assert (plan["cases"], plan["trials"], plan["reused"]) == (5, 2, 3)
    assert calls(project) == "abcd"


def test_a_second_kill_and_a_torn_line_lose_nothing(project):
    define(project)
    killed(project, *RUN, at="d")
    killed(project, *RUN, "--resume", "--case", "e", at="e")
    for file in project.root.glob(".gatewright/runs/*/trials.jsonl"):
        with file.open("a") as trials:
            trials.write('{"case": "d", "number": 0, "sta')
    calls(project)
    result = project.run("--resume").json
    assert (calls(project), result["reused"], result["summary"]["passes"]) == ("de", 3, 5)


def test_a_changed_case_or_target_is_not_reused(project):
    define(project)
    killed(project, *RUN, at="e")
    calls(project)
    define(project, [CASES[0] | {"expected": ["ok", "fine"]}, *CASES[1:]])
    project.run("--resume")
    assert calls(project) == "ae"
    project.edit("agent.py", "600", "601")
    project.run("--resume")
    assert calls(project) == "abcde"


def test_a_gate_resumes_its_own_trials_and_never_the_baselines(project):
    gate = {"deterministic": False, "baseline_trials": 2, "drop_to_catch": 0.9}
    project.define(CASES, AGENT, agent={"concurrency": 1}, gate=gate)
    project("baseline", "update")
    calls(project)
    killed(project, "gate", "--resume", at="c")
    assert project("gate", "--resume", "--json").gate["verdict"] == "pass"
    # A reliable case is cleared by its second pass.
    assert calls(project) == "abc" + "cde" + "abcde"


def test_a_full_disk_is_unknown_and_can_be_resumed(project):
    define(project)
    done = subprocess.run(
        [project.scripts / "gatewright", *RUN],
        cwd=project.root,
        env=project.env | {"PADDING": "100000"},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000)),
    )
    assert (done.returncode, "--resume" in done.stderr) == (2, True)
    project.run("--resume")
    assert calls(project) == "abc" + "cde"


def test_two_runs_at_once_do_not_harm_each_other(project):
    define(project)
    with project.start(*RUN, "--json", env={"HANG": "c"}) as first:
        wait_until(lambda: len(project.lines("pids")) == 2)
        others = [project.start("baseline", "update") for _ in range(2)]
        assert project.run("--resume").json["summary"]["passes"] == 5
        assert [each.communicate() and each.returncode for each in others] == [0, 0]
        subprocess.run(["kill", project.lines("pids")[0]], check=True)
        summary = json.loads(first.communicate()[0])["summary"]
    assert (summary["passes"], summary["errors"]) == (4, 1)
    project("gate")


def test_a_smoke_run_hides_nothing_and_a_changed_variable_voids_all(project):
    define(project, required_env=["MODEL"])
    project.env["MODEL"] = "one"
    killed(project, *RUN, at="e")
    project.run("--case", "a")
    calls(project)
    project.run("--resume")
    assert calls(project) == "e"
    project.run("--resume", env={"MODEL": "two"})
    assert calls(project) == "abcde"


def test_a_baseline_holds_each_trial_once(project):
    gate = {"deterministic": False, "baseline_trials": 4}
    project.define(CASES[:1], AGENT, gate=gate)
    project("baseline", "update")
    project.define(CASES[:2], gate=gate)
    project("baseline", "update", "--add-trials", 2)
    project("baseline", "update", "--add-trials", 2, "--resume")
    held = json.loads(project.read("baselines/check.json"))["cases"]
    assert (held["b"]["trials"], calls(project).count("b")) == (8, 8)


def test_a_huge_ignored_folder_counts_only_for_a_program_that_names_it(project):
    project.write(".gitignore", "bulk/\n")
    for number in range(2001):
        project.write(f"bulk/{number}.json", "")
    project.commit()
    for script, reused in (("echo ok", 5), ("cat bulk/0.json; echo ok", 0)):
        define(project, adapter="command", command=["sh", "-c", script])
        project.run()
        project.write("bulk/0.json", script)
        (plan,) = project.run("--dry-run", "--resume").json["plans"]
        assert plan.get("reused", 0) == reused


def test_a_baseline_is_written_where_the_project_can_hold_no_lock(project, tmp_path_factory):
    define(project)
    project.write(".gatewright", "not a folder")
    project("baseline", "update", "--runs-dir", tmp_path_factory.mktemp("runs"))
    assert json.loads(project.read("baselines/check.json"))["cases"].keys() == set("abcde")


def test_a_stopped_run_keeps_the_trials_from_before_it_used_a_file_that_has_changed(project):
    code = """
        import os, time
        from gatewright.api import Unavailable
        def answer(input):
            open("calls", "a").write(input)
            if input == "c":
                # The earlier trials are stored meanwhile.
                time.sleep(0.3)
            if input >= "c" and os.path.exists("down"):
                raise Unavailable("down", permanent=True)
            return open("reply.txt").read()
    """
    project.define(CASES, code, agent={"concurrency": 1})
    project.write("reply.txt", "ok")
    project.write("down", "")
    project.run(code=2)
    (project.root / "down").unlink()
    (plan,) = project.run("--dry-run", "--resume").json["plans"]
    assert plan["reused"] == 2
    project.write("reply.txt", "junk")
    calls(project)
    project.run("--resume")
    assert calls(project) == "abcde"


def test_the_output_of_one_shard_is_no_input_of_another(project):
    define(project, adapter="command", command=["sh", "-c", "echo ok"])
    project("baseline", "update")
    project.write("second.json", "")
    project("gate", "--shard", "1/2", "--runs-dir", "shards")
    second = project("gate", "--shard", "2/2", "--runs-dir", "shards", "--json")
    project.write("second.json", json.dumps(second.json))
    assert project("gate", "--merge", "shards", "--json").gate["verdict"] == "pass"


def test_cases_can_be_added_for_an_agent_that_reads_their_file(project):
    code = "def answer(input):\n    open('calls', 'a').write(input)\n"
    code += "    return open('cases.jsonl').read()"
    project.define(CASES[:4], code)
    project("baseline", "update")
    calls(project)
    project.define(CASES, code)
    project("baseline", "update", "--new-cases")
    assert calls(project) == "e"
