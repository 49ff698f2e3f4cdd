"""A pool starts with one worker, and must add the others as soon as they would help."""

import pytest

AGENT = """
    import os, time
    def answer(input):
        if input % {period} == {period} - 1:
            time.sleep({seconds})
        return f"from {{os.getpid()}}"
"""


@pytest.mark.parametrize(
    ("period", "seconds", "cases"),
    [(1, 0.05, 20), (10, 0.01, 800)],
    ids=["always slow", "now and then a little slow"],
)
def test_an_agent_that_keeps_its_worker_busy_gets_more(project, period, seconds, cases):
    project.define([{"input": number, "expected": "from"} for number in range(cases)])
    project.write("agent.py", AGENT.format(period=period, seconds=seconds))
    trials = project.trials("--concurrency", 2)
    assert len({trial["answer"]["output"] for trial in trials}) == 2
