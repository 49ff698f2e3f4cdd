"""The help, the options that every command has, and completion in the shell."""

import pytest
from typer.main import get_command

from gatewright.cli.tree import command_tree


def test_help_has_the_daily_commands_first_and_one_line_for_each(project):
    lines = project("--help").out.partition("Every day:\n")[2].splitlines()
    assert lines[0].split()[0] == "gate"
    assert not [line for line in lines if len(line) > 80 or line.startswith("   ")]


def test_every_command_takes_json_and_explains_its_options():
    for name, top in get_command(command_tree()).commands.items():
        for command in getattr(top, "commands", {name: top}).values():
            options = [each for each in command.params if each.param_type_name == "option"]
            assert name == "ci" or ["--json"] in [each.opts for each in options], command.name
            assert [each.opts for each in options if not each.help] == [], command.name


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ga", "gate"), ("gate ", "refunds"), ("run s", "support"), ("gate --ju", "--junit")],
)
def test_the_shell_completes_commands_options_and_ids(project, typed, offered):
    project("init")
    words = {"COMP_WORDS": f"gatewright {typed}", "COMP_CWORD": str(typed.count(" ") + 1)}
    assert project(env={"_GATEWRIGHT_COMPLETE": "complete_bash", **words}).out.split() == [offered]
