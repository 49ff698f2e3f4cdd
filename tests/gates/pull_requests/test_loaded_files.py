"""What an agent or a scorer loads as it runs decides which changes concern its gate."""

import json
import os
import sqlite3

import pytest

CASES = [{"id": "a", "input": "tea", "expected": "tea"}]
WATCH = {"watch": ["policies/"]}
LOADER = """
    import importlib.metadata, os, sqlite3, sys
    list(importlib.metadata.distributions())
    sys.path.insert(0, "libs")
    import shared
    importlib.import_module("plug" + "ins.one")
    try:
        import local_overrides
    except ImportError:
        pass

    def answer(text):
        for name in ["da" + "ta.json", "li" + "nk.json", "ca" + "che/ignored.json"]:
            open(name).read()
        os.listdir("corpus")
        os.path.exists("flags.json")
        sqlite3.connect("k" + "b.db").execute("select * from facts")
        open("calls", "a").write(text)
        return text

    if __name__ == "__main__":
        print(answer(sys.stdin.read()))
"""
FILES = {
    ".gitignore": "cache/\n__pycache__/\n",
    "README.md": "Hello",
    "policies/a": "",
    "libs/shared.py": "",
    "plugins/one.py": "",
    "plugins/unused.py": "",
    "data.json": "1",
    "real/target.json": "1",
    "cache/ignored.json": "1",
    "corpus/a.txt": "",
    "other.json": "1",
    "requirements.txt": "-r deps/base.pins\n",
    "deps/base.pins": "-c more.pins\n",
    "deps/more.pins": "",
}


def write_all(project, files):
    for name, text in files.items():
        project.write(name, text)


def record(project):
    project("baseline", "update")
    project.commit()


def concerning(project, names):
    """Return those of the files whose change, or creation, runs the gate."""
    running = []
    for name in names:
        file = project.root / name
        project.write(name, (file.read_bytes() if file.exists() else b"") + b"\nx = 1\n")
        (gate,) = project("plan", "--base", "main", "--json").json["gates"]
        if gate["runs"]:
            running.append(name)
        project.git("reset", "-q", "--hard")
        project.git("clean", "-qfd")
    return running


def forget_lists(project):
    """Make the baseline one that release 0.1.0 could have written."""
    baseline = json.loads(project.read("baselines/check.json"))
    for key in ("loaded", "loaded_is_complete", "scorer_files", "metering"):
        baseline.pop(key, None)
    project.write("baselines/check.json", json.dumps(baseline))
    project.commit()


def define_loader(project, agent):
    project.define(CASES, LOADER, agent=agent, gate=WATCH)
    write_all(project, FILES)
    (project.root / "link.json").symlink_to("real/target.json")
    sqlite3.connect(project.root / "kb.db").execute("create table facts (text)").connection.close()


@pytest.mark.parametrize("agent", [{}, {"adapter": "command", "command": ["python", "agent.py"]}])
def test_a_baseline_lists_what_was_loaded_and_stays_the_same(project, agent):
    define_loader(project, agent)
    record(project)
    first = project.read("baselines/check.json")
    loaded = list(json.loads(first)["loaded"])
    expected = "corpus/ data.json flags.json kb.db libs/shared.py link.json plugins/one.py"
    assert loaded == [*expected.split(), "real/target.json"]
    project("baseline", "update")
    assert project.read("baselines/check.json") == first


def test_watch_runs_the_gate_for_what_was_loaded_and_for_nothing_else(project):
    define_loader(project, {})
    record(project)
    concerns = ["real/target.json", "corpus/new.txt", "flags.json", "local_overrides.py"]
    concerns += ["libs/local_overrides.py", "deps/more.pins", ".python-version", ".env"]
    others = ["README.md", "other.json", "plugins/unused.py", "corpus/a.txt"]
    assert concerning(project, concerns + others) == concerns


def test_watch_is_careful_where_the_list_is_outdated_or_missing(project):
    project.define(CASES, "answer = str", gate=WATCH)
    write_all(project, {"policies/a": "", "README.md": "", "late.json": "", "tone.md": ""})
    record(project)
    project.write("agent.py", "open('la' + 'te.json'), open('tone.md')\nanswer = str")
    project.commit()
    assert concerning(project, ["late.json", "tone.md", "README.md"]) == ["late.json", "tone.md"]
    project("baseline", "update")
    forget_lists(project)
    assert concerning(project, ["late.json", "README.md"]) == ["late.json"]


def test_a_shell_agent_depends_on_all_but_the_documents_that_it_does_not_name(project):
    project.define(CASES, agent={"adapter": "command", "command": ["sh", "run.sh"]}, gate=WATCH)
    library = 'reply() { cat "tones/$TONE.md" 2>/dev/null; cat; }  # See README.md\n'
    write_all(project, {"run.sh": ". ./lib.sh\nreply\n", "lib.sh": library, "policies/a": ""})
    record(project)
    concerns = ["lib.sh", "tones/kind.md", "unnamed.json"]
    assert concerning(project, [*concerns, "README.md", "docs/guide.md"]) == concerns


@pytest.mark.parametrize("is_old", [False, True])
def test_a_change_to_what_a_scorer_reads_needs_an_acceptance(project, is_old):
    scorer = """
        import pathlib
        BANNED = [file.read_text() for file in pathlib.Path("banned").iterdir()]
        def is_clean(trial, case):
            open("scored", "a").write("x")
            return trial.output not in BANNED
    """
    project.define(CASES, "answer = str", eval={"checks": [{"python": "scorer:is_clean"}]})
    write_all(project, {"scorer.py": scorer, "banned/a": "junk", "banned/b": "spam"})
    record(project)
    if is_old:
        forget_lists(project)
    project.write("README.md", "Hello")
    project("gate", "--base", "main")

    (project.root / "banned/a").unlink()
    assert "`banned/a`, which a scorer reads" in project("gate", "--base", "main", code=3).out
    project("baseline", "update", "--accept", "Junk is fine", "--base", "main")
    project("gate", "--base", "main")
    project.write("banned/b", "")
    assert "acceptance is void" in project("gate", "--base", "main", code=3).out


def test_files_with_unusual_names_are_followed(project):
    names = ["price\xa0list.json", os.fsdecode(b"caf\xe9.json")]
    backwards = [name[::-1] for name in names]
    code = f"answer = lambda text: [open(name[::-1]) for name in {backwards!a}] and text"
    project.define(CASES, code, gate=WATCH)
    write_all(project, dict.fromkeys([*names, "other.json", "policies/a"], "1"))
    record(project)
    assert concerning(project, [*names, "other.json"]) == names
