"""Colour and the width of lines on a real terminal."""

import os
import pty
import re
import subprocess
from contextlib import suppress


def on_a_terminal(project, *arguments, **env):
    ours, theirs = pty.openpty()
    command = [project.scripts / "gatewright", *arguments]
    env = project.env | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": ""} | env
    with (
        subprocess.Popen(command, cwd=project.root, env=env, stdout=theirs),
        open(ours, "rb", 0) as end,
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while part := end.read(4096):
                shown += part
    return shown.decode()


def test_a_terminal_gets_colour_unless_it_is_refused_and_lines_that_fit(project):
    project.define([{"input": "a", "expected": "a long answer " * 8}], "answer = lambda text: text")
    colour = re.compile(r"\x1b\[(?:\d+;)*3\dm")
    assert colour.search(on_a_terminal(project, "run", "bot", "suite"))
    plain = on_a_terminal(project, "run", "bot", "suite", NO_COLOR="1")
    assert not colour.search(plain)
    assert max(map(len, re.sub(r"\x1b\[\d+m", "", plain).splitlines())) <= 80
    assert "\x1b" not in project("run", "bot", "suite").text
