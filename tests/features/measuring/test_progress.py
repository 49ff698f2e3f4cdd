"""Progress lines, for a log that is no terminal."""

import json
import shutil

import pytest

from gatewright.commands.progress import ProgressLines
from gatewright.runtime.records.runs import Spent
from gatewright.runtime.running.progress import Standing

CASES = [{"id": text, "input": text, "expected": text} for text in ("a", "b", "hang")]
# Once there is a file `../hold`, the case `hang` waits until that is gone.
HANGING = """
import os, time
def answer(text):
    while text == "hang" and os.path.exists("../hold"):
        time.sleep(0.05)
    return {"output": text, "usage": {"input_tokens": 7, "output_tokens": 3}, "cost": 0.25}
"""
MATRIX = "matrix bot suite --vary temperature=0,1 --trials 1"


def lines_of(standings):
    """Return the lines by their seconds, given the standing at each second from the first."""
    lines = ProgressLines()
    lines.start_clock(0)
    said = {now: lines.line_if_due(standing, now) for now, standing in enumerate(standings, 1)}
    return {now: line for now, line in said.items() if line}


def test_lines_come_at_a_steady_rate_and_reused_trials_do_not_flatter_the_pace():
    spent = [Spent(tokens=1200, cost=0.5), Spent(tokens=300, cost=0.25)]
    lines = lines_of(Standing("gate a", 500 + now, 1000, False, spent) for now in range(400))
    assert list(lines)[:3] == [6, 16, 26]
    assert list(lines)[-3:] == [336, 366, 396]
    assert lines[6] == (
        "progress: gate a: 505 of 1,000 trials, 1,500 tokens, cost 0.75, about 8 min left"
    )


def test_a_sequential_test_promises_no_end_and_a_stall_is_named():
    spent = [Spent(tokens=90, cost=None)]
    lines = lines_of(Standing("gate a", min(now, 5), 12, True, spent) for now in range(30))
    assert lines[6] == (
        "progress: gate a: 5 of 12 trials planned so far, 90 tokens, "
        "about 7 s left for those, and more may follow"
    )
    assert lines[26].endswith("; no trial has ended for 20 s")


def test_no_time_is_promised_once_the_trials_are_done():
    lines = lines_of(Standing("gate a", min(now, 3), 3, False, []) for now in range(6))
    assert lines == {6: "progress: gate a: 3 of 3 trials, no cost reported, now summing up"}


def test_the_pace_of_replays_is_not_taken_for_that_of_live_trials():
    replays = [Standing("gate a", done, 1000, True, []) for done in (0, 500)]
    live = [Standing("gate a", 1000 + done, 1100, True, []) for done in range(5)]
    assert "about 97 s left" in lines_of([*replays, *live])[6]


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("gate", "gate check: 2 of 3 trials, 20 tokens, cost 0.5, "),
        *(
            pytest.param(*row, marks=pytest.mark.exhaustive)
            for row in [
                ("run bot suite", "bot on suite: 2 of 3 trials, 20 tokens"),
                ("baseline update", "baseline check: 2 of 3 trials, 20 tokens"),
                ("run bot suite --shard 1/2", "bot on suite, shard 1/2: 1 of 2 trials, 10 tokens"),
                (MATRIX, "experiment matrix: 2 of 6 trials, 20 tokens"),
            ]
        ),
    ],
)
def test_a_line_comes_while_a_trial_hangs(project, server, command, start):
    project.define(CASES, HANGING, agent={"model": server.agent()["model"]})
    project("baseline", "update")
    hold = project.write("../hold", "")
    with project.start(*command.split(), "--json") as process:
        line = process.stderr.readline()
        while line and not (line.startswith("progress") and "tokens" in line):
            line = process.stderr.readline()
        hold.unlink()
        document = json.loads(process.communicate()[0])
    assert line.startswith(f"progress: {start}")
    assert document and process.returncode == 0


@pytest.mark.exhaustive
def test_the_old_agents_trials_for_a_red_check_count_with_its_gate(project):
    hold = project.root.parent / "hold"
    project.define(CASES, HANGING.replace("../hold", str(hold)))
    project("baseline", "update")
    project.commit()
    shutil.rmtree(project.root / ".gatewright")
    project.define(CASES, "def answer(text): return 'no'")
    hold.touch()
    with project.start("gate") as process:
        lines = (line for line in process.stderr if "tokens" in line or "no trial has" in line)
        line = next(lines, "")
        hold.unlink()
        process.communicate()
    assert line.startswith("progress: gate check: 5 of 6 trials planned so far, at least 20 tokens")
