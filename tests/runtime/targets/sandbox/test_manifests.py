import pytest

COMMAND = {"adapter": "command", "command": ["cat"]}
SERVICE = {"adapter": "http", "url": "http://127.0.0.1:9/chat"}


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ({"sandbox": True}, "an agent of the `python` adapter cannot be confined"),
        (SERVICE | {"sandbox": "bubblewrap"}, "does not start cannot be confined"),
        (COMMAND | {"sandbox": {"hosts": ["https://api.example.com"]}}, "a host with no scheme"),
        (COMMAND | {"sandbox": {"hosts": ["localhost:5432"]}}, "list its port under `ports`"),
        (COMMAND | {"sandbox": {"read": ["$HOME/data"]}}, "this is not a path"),
    ],
)
def test_a_sandbox_that_cannot_be_had_is_an_error(project, agent, message):
    project.define([{"input": "a", "expected": "a"}], "answer = str", agent=agent)
    assert message in project("validate", code=1).text


def test_any_agent_may_say_that_it_has_none(project):
    project.define([{"input": "a", "expected": "a"}], "answer = str", agent={"sandbox": "none"})
    assert project.run().cases.popitem()[1]["passes"] == 1
