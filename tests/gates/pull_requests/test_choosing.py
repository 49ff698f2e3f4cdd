"""Which gates a change runs, and which live evals it owes."""

import json

import pytest

from support import Project

GATE = "kind: Gate\nid: {}\ntarget: bot\neval: suite\ndeterministic: true\n{}\n"
FILES = {
    "gatewright.yaml": """
        kind: Project
        include: [gates/*.yaml]
        ci: {dependencies: [needs.txt]}
        models:
          fast: {name: small, base_url: "http://127.0.0.1:9/v1"}
        ---
        kind: Agent
        id: bot
        adapter: python
        entrypoint: agent:answer
        model: fast
        prompts: {system: prompt.md}
        files: [notes/*.json]
        ---
        kind: Eval
        id: suite
        cases: cases.jsonl
        checks: {json_schema: shape.json}
    """,
    "gates/watched.yaml": GATE.format("watched", "watch: [../../data/**.csv, ../index]"),
    "gates/always.yaml": GATE.format("always", ""),
    "gates/nightly.yaml": GATE.format("nightly", "trigger: schedule"),
    "gates/dear.yaml": GATE.format("dear", "trigger: manual"),
    "cases.jsonl": '{"id": "a", "input": "1", "expected": "1"}\n',
    "shape.json": '{"type": "number"}',
    "agent.py": "from tools.search import answer\n",
    "tools/search.py": "answer = str\n",
    "prompt.md": "Be brief.",
    "notes/a.json": "1",
    "notes/b.json": "2",
    "needs.txt": "-r needs/base.txt\n",
    "needs/base.txt": "",
    "index/a": "",
    "../data/a.csv": "",
    "../data/b.csv": "",
    "../uv.lock": "",
}


@pytest.fixture
def app(project):
    app = Project(project.root / "app [1]")
    for name, text in FILES.items():
        app.write(name, text)
    app("baseline", "update")
    app.commit()
    return app


def planned(app, *arguments):
    return {gate["id"]: gate for gate in app("plan", "--json", *arguments).json["gates"]}


def running(app, *arguments):
    return {id for id, gate in planned(app, *arguments).items() if gate["runs"]}


def test_a_watched_gate_runs_for_what_it_watches_and_for_its_own_files(app):
    def runs_after(name, change):
        file = app.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        change(file)
        gate = planned(app, "--base", "main")["watched"]
        app.git("reset", "-q", "--hard")
        app.git("clean", "-qfd", "..")
        assert not gate["runs"] or file.name in gate["reason"]
        return gate["runs"]

    def touch(file):
        with file.open("a") as opened:
            opened.write("\n")

    concerns = ["../data/new/deep.csv", "index/new", "gates/watched.yaml", "gatewright.yaml"]
    concerns += ["cases.jsonl", "shape.json", "prompt.md", "tools/search.py", "../uv.lock"]
    concerns += ["baselines/watched.json", "notes/new.json", "recordings/bot/suite/a.0.json"]
    concerns += ["needs/base.txt"]
    others = ["README.md", "../data/a.txt", "gates/always.yaml", "../other/uv.lock", "index.md"]
    assert [name for name in concerns + others if runs_after(name, touch)] == concerns
    for name in ("notes/b.json", "tools/search.py", "../data/a.csv"):
        assert runs_after(name, lambda file: file.unlink())


def test_a_skip_says_why_and_is_never_a_pass(app):
    result = app("gate", "--base", "main", "--results", "../results.json")
    assert "Gate watched: skipped, since nothing changed in `../data/**.csv`" in result.out
    assert "Gate dear: skipped, since it runs only by hand" in result.out
    document = json.loads(app.read("../results.json"))
    assert [gate["id"] for gate in document["gates"]] == ["always"]
    assert len(document["skipped"]) == 3 and "verdict" not in document["skipped"][0]


def test_triggers(app):
    assert running(app) == {"watched", "always", "nightly", "dear"}
    assert running(app, "--trigger", "pull_request") == {"watched", "always"}
    assert running(app, "--trigger", "schedule") == {"nightly"}
    assert running(app, "--trigger", "manual") == {"nightly", "dear"}
    assert running(app, "dear", "--base", "main") == {"dear"}
    (app.root / "gates/nightly.yaml").unlink()
    assert "no gate has the trigger" in app("gate", "--trigger", "schedule", code=1).err


@pytest.mark.parametrize(
    ("file", "old", "new", "owed"),
    [
        ("prompt.md", "brief", "kind", ["prompt:system"]),
        ("gatewright.yaml", "name: small", "name: large", ["model"]),
        ("tools/search.py", "str", "lambda text: text", []),
    ],
)
def test_a_live_eval_is_owed_until_a_baseline_has_seen_the_change(app, file, old, new, owed):
    app.edit(file, old, new)
    gates = planned(app, "--base", "main")
    assert (gates["dear"]["owed"], gates["always"]["owed"]) == (owed, [])
    assert ("a live eval is owed" in app("gate", "--base", "main").out) == bool(owed)
    app("baseline", "update", "dear")
    assert planned(app, "--base", "main")["dear"]["owed"] == []

    # The debt of an earlier change is not the next one's.
    app.commit()
    assert planned(app, "--base", "main")["nightly"]["owed"] == []
