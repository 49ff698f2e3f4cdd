"""What a service is sent: case text as data, secrets, sessions and turns."""

import json
from urllib.parse import parse_qs, unquote

import pytest

from .services import RunningService, Said, cases_of, dialogue, faults, outcomes, said

KEY = "k3y/of+the-service-0123"
TRICKY = 'a "b"\\ {session} ${SERVICE_KEY} {input}\r\nX-Evil: 1 ../é?x=1&y#z'
TURNS = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "fine"}]


def with_inputs(*inputs):
    return [{"id": f"c{n}", "input": value, "expected": "tea"} for n, value in enumerate(inputs)]


def test_a_cases_text_stays_data_wherever_it_goes(project, service):
    service.reply = lambda asked: said({"answer": f"tea, {asked.headers['authorization']}"})
    agent = service.agent(
        url=f"{service.url}/é/{{input}}/ask?q={{input}}&key=${{SERVICE_KEY}}",
        headers={"Authorization": "Bearer ${SERVICE_KEY}", "X-Text": "{input}"},
        body={"whole": "{input}", "within": ["say {input} {now}"], "n": 1},
        concurrency=1,
    )
    project.define(with_inputs(TRICKY, "..", {"cups": [2, None]}), agent=agent)
    # No proxy is used for loopback.
    trials = project.trials(env={"SERVICE_KEY": KEY, "http_proxy": f"{service.url}0"})
    assert [trial["status"] for trial in trials] == ["passed"] * 3

    tricky, dots, value = service.asked
    path, query = tricky.path.split("?")
    assert list(map(unquote, path.split("/"))) == ["", "é", TRICKY, "ask"]
    assert parse_qs(query) == {"q": [TRICKY], "key": [KEY]}
    assert tricky.json == {"whole": TRICKY, "within": [f"say {TRICKY} {{now}}"], "n": 1}
    assert (unquote(tricky.headers["x-text"]), tricky.headers["x-evil"]) == (TRICKY, None)
    assert tricky.headers["authorization"] == f"Bearer {KEY}"
    assert dots.path.startswith("/%C3%A9/%2E%2E/ask")
    assert value.json["whole"] == {"cups": [2, None]}
    assert b"of+the-service" not in project.everything_stored()

    assert "`SERVICE_KEY` must be set" in faults(project.trials(code=2))["c0"]
    project("compile")
    assert "secrets.SERVICE_KEY" in project.read(".github/workflows/gatewright.yml")


FORM = {"Content-Type": "application/x-www-form-urlencoded"}
BODIES = {
    "none": ({"body": None}, "a&b", "text/plain; charset=utf-8", b"a&b"),
    "form": ({"body": {"q": "{input}"}, "headers": FORM}, "a&b", FORM["Content-Type"], b"q=a%26b"),
    "json-text": (
        {"body": '{"q": "{input.a[0]}"}'},
        {"a": ['"']},
        "application/json",
        rb'{"q": "\""}',
    ),
}


@pytest.mark.parametrize(("keys", "input", "kind", "content"), BODIES.values(), ids=BODIES)
def test_other_bodies(project, service, keys, input, kind, content):
    service.reply = lambda _: said({"answer": "tea"})
    project.define(with_inputs(input), agent=service.agent(**keys))
    project.run()
    (asked,) = service.asked
    assert (asked.method, asked.headers["content-type"], asked.content) == ("POST", kind, content)


def test_with_no_body_it_tries_get_and_then_post(project, service):
    service.reply = lambda asked: said(
        {"answer": "tea"}, status=405 if asked.method == "GET" else 200
    )
    project.define(
        with_inputs("a"), agent=service.agent(url=f"{service.url}?q={{input}}", body=None)
    )
    assert outcomes(project.trials()) == {"c0": "tea"}
    assert [(each.method, each.path) for each in service.asked] == [
        ("GET", "/?q=a"),
        ("POST", "/?q=a"),
    ]


def test_a_redirect_is_followed_only_within_the_server(project, service):
    def redirect(place):
        moved = Said([], status=307, headers={"location": place})
        service.reply = lambda asked: moved if asked.path == "/chat" else said({"answer": "tea"})

    project.define(with_inputs("a"), agent=service.agent(headers={"X-Key": "${SERVICE_KEY}"}))
    project.env["SERVICE_KEY"] = KEY
    redirect("/chat/")
    assert outcomes(project.trials()) == {"c0": "tea"}
    assert service.asked[1].json["message"] == "a"
    with RunningService() as other:
        redirect(f"{other.url}/chat")
        assert "is not followed" in faults(project.trials(code=2))["c0"]
        assert other.asked == []


def test_each_trial_has_a_session_and_gets_each_turn_once(project, service):
    cases = [dialogue("one", "two"), *cases_of("three", turns=TURNS)]
    project.define(cases, agent=service.agent(concurrency=4))
    assert [trial["status"] for trial in project.trials("--trials", "2")] == ["passed"] * 4
    sessions = {}
    for asked in service.asked:
        sessions.setdefault(asked.json["session"], []).append(asked.json["message"])
    assert sorted(sessions.values()) == [["one", "three"]] * 2 + [["one", "two"]] * 2


def test_a_stateless_service_gets_the_conversation(project, service):
    service.reply = lambda asked: said({"answer": asked.json["messages"][-1]["content"]})
    system = {"role": "system", "content": "Be brief."}
    body = {"messages": [system, "{messages}"], "history": "{turns}"}
    project.define(cases_of("two", turns=TURNS), agent=service.agent(body=body))
    project.run()
    messages = [system, *TURNS, {"role": "user", "content": "two"}]
    assert [asked.json for asked in service.asked] == [{"messages": messages, "history": TURNS}]


ISSUERS = {
    "its-own-field": ({}, lambda id: {"session": id}, [None, "s1", None, "s3"]),
    "a-path": (
        {"session": "thread.id"},
        lambda id: {"thread": {"id": id}},
        [None, "s1", None, "s3"],
    ),
    "a-request": (
        {"session": "id", "session_url": "/threads"},
        lambda id: {"id": id},
        ["s1", "s2", "s4", "s5"],
    ),
}


@pytest.mark.parametrize(("keys", "issue", "expected"), ISSUERS.values(), ids=ISSUERS)
def test_the_service_may_issue_the_id_and_cookies(project, service, keys, issue, expected):
    def reply(asked):
        id = f"s{len(service.asked)}"
        answer = {"answer": asked.json.get("message"), **issue(id)}
        return said(answer, headers={"set-cookie": f"sid={id}/=; Path=/"})

    service.reply = reply
    project.define([dialogue("one", "two")], agent=service.agent(concurrency=1, **keys))
    project.run("--trials", "2")
    chats = [asked for asked in service.asked if asked.path == "/chat"]
    ids = [asked.json.get("session", "") for asked in chats]
    assert [id if id.startswith("s") else None for id in ids] == expected
    assert [asked.headers["cookie"] for asked in chats] == [id and f"sid={id}/=" for id in expected]


MISTAKES = {
    "no `{port}` without `start`": {"url": "http://127.0.0.1:{port}/chat"},
    "a case may not choose the server": {"url": "http://{input}/chat"},
    "this URL leads elsewhere": {"url": "https://example.invalid/chat", "start": ["serve"]},
    "leaves out the input": {"body": {"message": "hello"}},
    "did you mean `session`?": {"body": {"message": "{input}", "id": "{session_id}"}},
    "write `{input}`": {"body": {"message": "{{input}}"}},
    "YAML reads braces as a mapping": {"body": {"message": {"input": None}}},
    "this text is not JSON": {"body": '{"message": {input}}'},
    "cannot send a body as `text/xml`": {"headers": {"Content-Type": "text/xml"}},
    "cannot send the header": {"headers": {"X-A": "a\nb"}},
    "a secret is written in the manifest": {"headers": {"X-Api-Key": KEY}},
    "write `${NAME}`, with braces": {"headers": {"Authorization": "Bearer $KEY"}},
    "`ready` does nothing without `start`": {"ready": "/health"},
    "write a path such as": {"output": "a..b"},
}


def test_mistakes_in_a_manifest_are_named(project, service):
    sound = {"headers": {"X-Token": "{session}"}, "url": "${BASE_URL}/chat?token={session}"}
    agents = [*MISTAKES.values(), sound]
    manifests = [
        {"kind": "Agent", "id": f"a{line}", **service.agent(**keys)}
        for line, keys in enumerate(agents)
    ]
    project.write("gatewright.yaml", "\n---\n".join(map(json.dumps, manifests)))
    result = project("validate", "--json", code=1)
    found = [f"{each['message']} {each['hint']}" for each in result.json["diagnostics"]]
    assert len(found) == len(MISTAKES), found
    for text, wanted in zip(found, MISTAKES, strict=True):
        assert wanted in text
    assert KEY not in result.text
