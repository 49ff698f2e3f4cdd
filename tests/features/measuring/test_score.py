"""`gatewright score` of trace files, with no project."""

import pytest

from support import public_data


@pytest.mark.parametrize(
    "content",
    ["", "[]", "3", '{"a": 1}', '[{"role": "assistant", "tool_calls": 3}]', "{", '{"spans": []}'],
)
def test_a_file_with_no_trace_is_refused(project, content):
    project.write("t.json", content.encode())
    assert "t.json:1:" in project("score", "t.json", code=1).err


def test_every_public_trace_is_read_with_no_project(project):
    files = sorted(public_data("traces").rglob("*.json"))
    run = project("score", *files, "--json").json
    assert (
        run["summary"]["passes"] == len(files) == 4 and sum(run["behaviour"]["tools"].values()) == 8
    )
