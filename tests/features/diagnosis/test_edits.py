"""A red gate names the edits behind it, and says drift or luck only where there is none."""

import pytest

from support import Project, completion

CASES = [{"id": "days", "input": "days", "expected": "30"}]
SHELL = {"adapter": "command", "command": ["sh", "main.sh"]}


def shell_project(project, **gate):
    project.write("main.sh", '. ./lib/policy.sh\necho "$DAYS"\n')
    project.write("lib/policy.sh", "DAYS=30\nAPI_KEY=first-secret-1234\n")
    project.write("tools/other.sh", "true\n")
    project.write("README.md", "A shop.\n")
    project.define(CASES, agent=SHELL, gate=gate)
    project("baseline", "update")
    project.commit()


def test_a_fresh_clone_names_the_sourced_file_and_its_lines(project, tmp_path):
    shell_project(project)
    project.git("switch", "-qc", "change")
    project.write("lib/policy.sh", "DAYS=14\nAPI_KEY=other-secret-5678\n")
    project.write("tools/other.sh", "false\n")
    project.write("README.md", "Our shop.\n")
    project.commit()
    project.git("clone", "-q", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")

    said = clone("gate", "--base", "origin/main", "--summary", tmp_path / "summary.md", code=3).out
    summary = (tmp_path / "summary.md").read_text()
    for text in (said, summary):
        assert text.index("`lib/policy.sh` edited") < text.index("`tools/other.sh` changed, which")
        assert "- DAYS=30" in text and "+ DAYS=14" in text and "diagnose check --blame" in text
        assert not any(word in text for word in ("README", "-secret-", "luck", "unchanged"))
    cause = clone("artifacts", "judge", "--json", code=3).gate["cause"]
    assert [(edit["file"], edit["use"], edit["line"]) for edit in cause["edits"]] == [
        ("lib/policy.sh", "used", 1),
        ("tools/other.sh", "possible", 1),
    ]
    assert cause["unused_edits"] == 1


def test_a_control_does_not_call_a_merged_edit_drift(project):
    shell_project(project, control=True)
    project.edit("lib/policy.sh", "30", "14")
    project.commit()
    said = project("gate", "--base", "main", code=3).out
    assert "`lib/policy.sh` edited, already in the base commit" in said
    assert "fails it too, with `lib/policy.sh` changed since" in said and "drift" not in said


def test_drift_is_said_only_while_nothing_has_changed(project, server):
    project.write(".gitignore", "local.txt\n")
    project.write("local.txt", "30")
    code = (
        "def answer(text, context): return context.model.complete(open('local.txt').read()).content"
    )
    project.define(CASES, code, agent={"model": server.agent()["model"]})
    project("baseline", "update")
    project.commit()
    assert "cause" not in project("gate", "--json").gate

    server.reply = lambda body: completion("no")
    assert "so this is drift or luck" in project("gate", code=3).out
    project.write("notes.txt", "Unread.")
    said = project("gate", code=3).out
    assert "1 file changed, but none that the agent is known to read; the provider or" in said
    assert "luck" not in said
    project.write("agent.py", f"UNUSED = 1\n{code}")
    said = project("gate", "--runs-dir", "../fresh", code=3).out
    assert "`agent.py` changed, but the old agent fails the same cases now too" in said
    assert "luck" not in said and "UNUSED" not in said
    project.git("checkout", "agent.py")
    (project.root / "notes.txt").unlink()
    project.write("local.txt", "14")
    said = project("gate", code=3).out
    assert "`local.txt` edited" in said and "luck" not in said and "+ 14" not in said
    said = project("gate", "--runs-dir", "../elsewhere", code=3).out
    assert "`local.txt` may have changed unseen" in said and "luck" not in said


def test_quoted_lines_keep_their_indentation_and_no_secret(project):
    script = """\
if true; then
    echo {days}
    : --password {secret}-a 'const apiKey = "{secret}-b"' "${{DB_PASSWORD:-{secret}-c}}"
    : 'os.getenv("AUTH_TOKEN", "{secret}-d")' 'env.API_KEY ?? "{secret}-e"' {days}
fi
"""
    project.write("main", script.format(days=30, secret="hunter2"))
    project.define(CASES, agent={"adapter": "command", "command": ["sh", "main"]})
    project("baseline", "update")
    project.commit()
    changed = script.format(days=14, secret="hunter3").replace("    echo", "  echo")
    project.write("main", changed)
    lines = project("gate", "--json", code=3).gate["cause"]["edits"][0]["lines"]
    assert (lines[0], lines[3]) == ("-   echo 30", "+ echo 14")
    assert "hunter" not in str(lines) and lines[5].count("[secret]") == 2


@pytest.mark.exhaustive
def test_an_edit_that_stops_a_service_from_starting_is_named_and_blamed(project):
    project.write("port.sh", 'PORT="$1"\n')
    project.write("other.sh", "true\n")
    project.write("days.txt", "30")
    project.write("serve.sh", '. ./port.sh\nexec python -m http.server -b 127.0.0.1 "$PORT"\n')
    agent = {
        "adapter": "http",
        "start": ["sh", "serve.sh", "{port}"],
        "url": "http://127.0.0.1:{port}/days.txt?q={input}",
        "method": "GET",
    }
    project.define(CASES, agent=agent)
    project("baseline", "update")
    project.commit()
    project.edit("port.sh", "$1", "none")
    project.edit("other.sh", "true", "false")
    said = project("gate", "--base", "main", code=2).out
    assert "`port.sh` edited" in said and "before it was ready" in said
    assert project("diagnose", "--blame", "--json").json["blame"]["at_fault"] == ["file:port.sh"]


@pytest.mark.exhaustive
def test_a_rename_is_one_edit(project):
    shell_project(project)
    (project.root / "lib/policy.sh").rename(project.root / "lib/rules.sh")
    project.edit("lib/rules.sh", "30", "14")
    project.edit("main.sh", "policy", "rules")
    said = project("gate", code=3).out
    assert "`lib/rules.sh` renamed from `lib/policy.sh`" in said and "+ DAYS=14" in said


@pytest.mark.exhaustive
def test_a_script_that_may_no_longer_be_run_is_an_edit(project):
    project.write("main.sh", "./helper.sh\n")
    helper = project.write("helper.sh", "#!/bin/sh\necho 30\n")
    helper.chmod(0o755)
    project.define(CASES, agent=SHELL)
    project("baseline", "update")
    project.commit()
    helper.chmod(0o644)
    assert "`helper.sh` edited" in project("gate", code=2).out
    assert "helper.sh` is at fault" in project("diagnose", "--blame").out
