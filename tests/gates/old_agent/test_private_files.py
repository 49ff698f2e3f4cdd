"""The old agent gets the checkout's variables and ignored data, unless the change made them."""

import pytest

from gates.old_agent.shop import (
    AGENT,
    DRIFT,
    SCRIPT,
    blamed_by,
    break_a_case,
    define,
    excused_by,
    record,
    refusal,
)

exhaustive = pytest.mark.exhaustive


def test_both_sides_get_ignored_files_and_the_same_variables(project):
    code = AGENT.replace('else "yes"', 'else open("data/word").read() + os.environ["MARK"]')
    define(project, code, files=["index/*.bin"])
    settings = "kind: Project\nenv_files: [.env]\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    project.write(".gitignore", ".env\ndata/\nindex/\n")
    for name, text in {".env": "MARK=!", "data/word": "yes", "index/a.bin": "1"}.items():
        project.write(name, text)
    recorded = record(project)
    project.write("agent.py", project.read("agent.py") + "\nREWORDED = 1\n")
    assert excused_by(project) == recorded


@pytest.mark.parametrize("before", ["", pytest.param("FLIPPED=9", marks=exhaustive)])
def test_a_committed_env_file_is_a_part_of_the_change(project, before):
    define(project)
    settings = "kind: Project\nenv_files: [settings.env]\n---\n"
    project.write("gatewright.yaml", settings + project.read("gatewright.yaml"))
    project.write("settings.env", before)
    recorded = record(project)
    project.write("settings.env", "FLIPPED=1")
    assert blamed_by(project) == recorded


@exhaustive
def test_a_secret_that_only_the_old_agent_needs_is_named(project):
    define(project, secrets=["OLD_TOKEN"])
    record(project, {"OLD_TOKEN": "a-long-secret-value"})
    define(project)
    break_a_case(project)
    assert "`OLD_TOKEN` must be set" in refusal(project)


@pytest.mark.parametrize(
    "file", ["gatewright.yaml", pytest.param("requirements.txt", marks=exhaustive)]
)
def test_a_change_that_sets_up_the_machine_for_both_agents_is_refused(project, file):
    define(project)
    record(project)
    if file == "gatewright.yaml":
        settings = "kind: Project\nci: {setup: [{run: ./start-something.sh}]}\n---\n"
        project.write(file, settings + project.read(file))
        expected = "this change edits `ci.setup`"
    else:
        project.write(file, "")
        expected = "would run on this change's `requirements.txt`"
    assert expected in refusal(project, "--base", "main", env=DRIFT)


READS_AN_INDEX = AGENT.replace('BROKEN = ""', 'BROKEN = open("index/broken.json").read()')


def test_ignored_data_is_refused_only_if_the_change_touches_what_builds_it(project):
    project.write(".gitignore", "index/\n")
    project.write("build.py", 'open("index/broken.json", "w").write(open("corpus/a.md").read())')
    files = ["corpus/a.md", "index/broken.json"]
    for file in files:
        project.write(file, "")
    define(project, READS_AN_INDEX)
    recorded = record(project)
    project.write("agent.py", project.read("agent.py") + "\nREWORDED = 1\n")
    assert excused_by(project) == recorded
    for file in files:
        project.write(file, "1")
    assert "`index/broken.json`, which git ignores and which `build.py`" in refusal(project)


@exhaustive
def test_a_script_of_the_agents_own_is_not_taken_for_what_builds_its_data(project):
    project.write(".gitignore", "data/\n")
    project.write("data/word", "yes")
    project.write("run.sh", ". ./logic.sh")
    project.write("logic.sh", SCRIPT.replace("echo yes", "cat data/word 2> /dev/null"))
    define(project, None, command=["sh", "run.sh"])
    recorded = record(project)
    project.write("logic.sh", project.read("logic.sh") + "\nREWORDED=1\n")
    assert excused_by(project) == recorded


def test_the_old_agent_builds_for_itself_what_the_new_one_has_just_built(project):
    code = """
        import os, shutil, tempfile

        if not os.path.exists("index.json"):
            os.replace(shutil.copy("corpus.txt", tempfile.mktemp(dir=".")), "index.json")

        def answer(text):
            return "no" if text in open("index.json").read() else "yes"
    """
    project.write(".gitignore", "index.json\ntmp*\n")
    project.write("corpus.txt", "none")
    define(project, code)
    recorded = record(project)
    project.write("corpus.txt", "1")
    (project.root / "index.json").unlink()
    assert blamed_by(project) == recorded


@exhaustive
def test_a_version_that_each_install_writes_does_not_hide_the_old_agent(project):
    project.write(".gitignore", "_version.py\n")
    project.write("shop/__init__.py", "from shop._version import VERSION")
    project.write("shop/_version.py", "VERSION = 1")
    define(project, AGENT.replace("import os", "import os, shop"))
    recorded = record(project)
    project.write("shop/_version.py", "VERSION = 2")
    assert excused_by(project) == recorded
