"""A skill's `evals.json` as the cases of an Eval."""

import json
import shutil

from support import completion, public_data

ECHO = "def answer(text, context): return ' '.join([text, *(f.name for f in context.files)])"


def define(project, server, tasks):
    server.reply = lambda body: completion(json.dumps({"reason": "It does.", "pass": True}))
    project.write("skill/evals/evals.json", json.dumps(tasks))
    judge = {"judge": {"model": {"name": "j", "base_url": server.url}}}
    project.define("skill/evals/evals.json", ECHO, eval=judge)


def test_assertions_and_expectations_each_load_as_one_check(project, server):
    first = {"id": 1, "prompt": "x", "assertions": ["a"]}
    define(project, server, {"evals": [first, {"id": 2, "prompt": "y", "expectations": ["b"]}]})
    metrics = {
        trial["case"]: [score["metric"] for score in trial["scores"]] for trial in project.trials()
    }
    assert metrics == {"1": ["rubric"], "2": ["rubric"]}


def test_prose_reaches_the_judge_as_written_and_files_reach_the_agent(project, server):
    task = {"id": "a", "task": "Go", "expected_output": "Keeps {{name}}", "category": "c"}
    task |= {"assertions": [{"id": "1.1", "text": "Is brief"}], "files": ["a[1].csv", "b.csv"]}
    project.write("skill/evals/a[1].csv", "1")
    project.write("skill/b.csv", "2")
    define(project, server, [task])
    assert project.run("--tag", "c").cases["a"]["output"] == "Go a[1].csv b.csv"
    asked = json.dumps(server.requests)
    assert "Keeps {{name}}" in asked and "Is brief" in asked


def test_a_missing_file_or_judge_stops_a_run_and_not_the_reading(project, server):
    tasks = [{"id": n, "prompt": "x", "expected_output": "y"} for n in (1, 2)]
    define(project, server, [tasks[0] | {"files": ["gone.csv"]}, tasks[1]])
    assert "warning[missing-file]" in project("validate").text
    assert "`gone.csv` does not exist" in project.run(code=1).text and not server.requests
    project.run("--case", "2")
    project.define("skill/evals/evals.json")
    assert "warning[not-checked]" in project("validate").text
    assert "no judge" in project.run("--case", "2", code=1).text
    project("baseline", "update", code=1)


def test_every_public_task_file_loads(project):
    shutil.copytree(public_data("evals-json"), project.root / "data", copy_function=shutil.copyfile)
    files = sorted(project.root.rglob("evals.json"))
    evals = [
        {"kind": "Eval", "id": f"e{n}", "cases": str(file.relative_to(project.root))}
        for n, file in enumerate(files)
    ]
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, evals)))
    written = [json.loads(file.read_bytes()) for file in files]
    count = sum(len(tasks["evals"] if isinstance(tasks, dict) else tasks) for tasks in written)
    assert len(files) == 7 and project("validate", "--json").json["cases"] == count
