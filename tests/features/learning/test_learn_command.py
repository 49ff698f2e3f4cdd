"""`gatewright learn`, through the command line."""

import re


def test_learn_declares_the_keys_that_the_code_needs(project):
    project.write(
        "bot.py",
        """
import os

SEARCH = os.environ.get("SEARCH_TOKEN")
REGION = os.getenv("REGION")
SPARE = os.getenv("SPARE_TOKEN", "")

def answer(question):
    if os.getenv("TRACING_API_KEY"):
        trace()
    return Client(api_key=os.getenv("MODEL_API_KEY")).ask(question, os.environ["DB_PASSWORD"])
""",
    )
    project("learn")
    declared = re.findall(r"[A-Z]+_[A-Z_]+|REGION", project.read("agents/bot.yaml"))
    assert declared == ["DB_PASSWORD", "MODEL_API_KEY", "SEARCH_TOKEN"]


def test_learn_finds_commands_skills_plugins_and_servers(project):
    assert "no agent" in project("learn", code=1).text
    project.write("bot.js", "console.log(require('fs').readFileSync(0, 'utf8'))")
    project.write("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Use to tidy.\n---\nTidy.")
    project.write(".claude-plugin/plugin.json", '{"name": "helper"}')
    project.write(".mcp.json", '{"mcpServers": {"db": {"env": {"DB_TOKEN": "hunter2"}}}}')
    project.write("broken.py", "def (")
    project("learn")
    drafted = project.read("agents/bot.yaml")
    assert all(name in drafted for name in ("node", "tidy", "helper", "db"))
    assert "hunter2" not in drafted
    project("validate")


def test_learn_names_no_file_that_git_ignores(project):
    project.write("bot.py", "def answer(q): return open('./faq.json'), open('keys.json')")
    for name, content in {"faq.json": "{}", "keys.json": "{}", ".gitignore": "keys.json"}.items():
        project.write(name, content)
    project("learn")
    drafted = project.read("agents/bot.yaml")
    assert "faq.json" in drafted and "keys.json" not in drafted


def test_nothing_is_written_where_the_project_cannot_include_it(library):
    library.write("gatewright.yaml", "kind: Project\nenv_files: &none []\ninclude: *none\n")
    assert "no alias" in library("learn", code=1).text
    assert not (library.root / "agents/bot.yaml").exists()


def test_learn_shows_what_it_found_and_the_next_command(library):
    lines = library("learn").out.splitlines()
    assert lines[0].split() == ["found", "name", "where"]
    assert ["tool", "look_up", "helpdesk/tools.py:1"] in [line.split() for line in lines]
    assert lines[-1] == "Next: gatewright brief start bot"
    assert "Every agent that can be drafted is declared." in library("learn").out
