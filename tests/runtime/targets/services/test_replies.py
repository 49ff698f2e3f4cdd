"""What is made of the replies of a service that is already running."""

import itertools
import json
import time

import pytest

from .services import EVENTS, Said, cases_of, events, faults, outcomes, said

BAD_REPLY = ("error", "bad-reply")
CRASH = ("error", "crash")
EMPTY = ("error", "no-content")
RAISED = ("error", "exception")
UNKNOWN = ("unknown", "unavailable")


def run(project, service, replies, code=0, **keys):
    service.reply = lambda asked: replies[asked.json["message"]]
    project.define(cases_of(*replies), agent=service.agent(**keys))
    return project.trials(code=code)


def expect(project, service, table, **keys):
    """Run a case for each row, which gives a reply and what must come of it."""
    trials = run(project, service, {id: reply for id, (reply, _) in table.items()}, **keys)
    assert outcomes(trials) == {id: outcome for id, (_, outcome) in table.items()}
    return faults(trials)


def test_the_answer_is_found_by_its_path_or_the_trial_fails(project, service):
    tea = 'data: {"delta": "té 🍵"}\n\n'.encode()
    messages = expect(
        project,
        service,
        {
            "json": (said({"delta": "tea"}), "tea"),
            "object": (said({"delta": {"cups": 2}}), '{"cups": 2}'),
            "events": (
                events({"delta": "a "}, {"step": 1}, {"delta": None}, {"delta": "b"}),
                "a b",
            ),
            "split": (Said([bytes([byte]) for byte in tea], EVENTS), "té 🍵"),
            "crlf": (
                Said([': hi\r\n\r\nevent: token\r\ndata: {"delta":\r\ndata: "a"}\r\n\r\n'], EVENTS),
                "a",
            ),
            "done": (
                Said(['data: {"delta": "a"}\n\ndata: [DONE]\n\ndata: {"delta": "b"}\n\n'], EVENTS),
                "a",
            ),
            "untyped": (Said(['data: {"delta": "a"}\n\ndata:{"delta": "b"}'], "text/html"), "ab"),
            "lines": (Said(['{"delta": "a"}\n', '{"delta": "\u2028b"}\n']), "a\u2028b"),
            "tool-error": (events({"type": "tool", "error": "no row"}, {"delta": "a"}), "a"),
            "other-key": (said({"reply": {"text": "rude"}}), BAD_REPLY),
            "other-events": (events({"token": "rude"}), BAD_REPLY),
            "html": (Said(["<p>Log in</p>"], "text/html"), BAD_REPLY),
            "null": (said({"delta": None}), EMPTY),
            "empty": (Said([]), EMPTY),
            "no-events": (Said(["data: [DONE]\n\n"], EVENTS), EMPTY),
            "error": (said({"delta": "", "error": "no tea"}), RAISED),
            "error-field": (events({"delta": "a"}, {"error": "no tea"}), RAISED),
            "error-event": (Said(['data: {"delta": "a"}\n\nevent: error\n\n'], EVENTS), RAISED),
            "cut": (Said(['data: {"delta": "a"}\n\n'], EVENTS, is_cut=True), CRASH),
            "cut-event": (Said(['data: {"delta": "a"}\n\ndata: {"del'], EVENTS), CRASH),
            "cut-line": (Said(['{"delta": "a"}\n{"del'], "application/x-ndjson"), BAD_REPLY),
            "endless": (Said(itertools.repeat("x" * 2**20)), BAD_REPLY),
            "500": (said({"detail": "no tea"}, status=500), RAISED),
            "422": (said({"detail": "too long"}, status=422), RAISED),
        },
        output="delta",
    )
    assert messages["other-key"] == "the reply has no `delta` (`output`), only `reply.text`"
    assert messages["other-events"] == "the stream has no `delta` (`output`), only `token`"
    assert messages["error-field"] == "the service reports an error: no tea"
    assert messages["500"].endswith('/chat answered with HTTP 500: {"detail": "no tea"}')
    assert "32 MB" in messages["endless"]


def test_with_no_path_the_usual_shapes_are_read(project, service):
    completion = {"choices": [{"message": {"role": "assistant", "content": "tea"}}]}
    chunks = [{"choices": [{"delta": {"content": text}}]} for text in ("t", "ea")]
    words = "event: status\ndata: thinking\n\ndata: 2\n\ndata:  cups\ndata: of tea\n\n"
    table = {
        "text": (Said(["tea\n"], "text/plain"), "tea"),
        "latin": (Said(["té".encode("latin-1")], "text/plain; charset=latin-1"), "té"),
        "string": (said("tea"), "tea"),
        "mapping": (said({"output": "tea", "tool_calls": []}), "tea"),
        "other": (said({"drink": "tea"}), '{"drink": "tea"}'),
        "completion": (said(completion), "tea"),
        "chunks": (events(*chunks), "tea"),
        "words": (Said([words], EVENTS), "2 cups\nof tea"),
        "unusual": (events({"piece": "tea"}), BAD_REPLY),
    }
    assert "`piece`" in expect(project, service, table, output=None)["unusual"]


def test_paths_take_indexes_and_events_can_be_chosen(project, service):
    def parts(*texts, **more):
        return {"turns": [{}, {"parts": [{"text": text} for text in texts]}], **more}

    table = {
        "whole": (said(parts("t", "ea")), "tea"),
        "chosen": (events(parts("hm", type="thought"), parts("tea", type="token")), "tea"),
        "absent": (events(parts("hm", type="thought")), BAD_REPLY),
    }
    messages = expect(project, service, table, output="$.turns[-1].parts[*].text", event="token")
    assert messages["absent"] == "the stream has no `token` event, only `thought`"


def test_a_passing_outage_is_retried_in_a_new_session(project, service):
    def reply(asked):
        message = asked.json["message"]
        if [each.json["message"] for each in service.asked].count(message) > 1:
            return said({"answer": "tea"})
        return None if message == "dropped" else said({}, status=int(message))

    service.reply = reply
    inputs = ["429", "502", "503", "504", "dropped"]
    project.define(cases_of(*inputs), agent=service.agent(method="PUT"))
    assert [(trial["status"], trial["retries"]) for trial in project.trials()] == [
        ("passed", 1)
    ] * 5
    assert len({asked.json["session"] for asked in service.asked}) == len(service.asked) == 10


@pytest.mark.parametrize(("status", "key"), [(401, "headers"), (404, "url")])
def test_a_refusal_leaves_the_run_unknown_at_once(project, service, status, key):
    replies = dict.fromkeys("abc", said({}, status=status))
    trials = run(project, service, replies, code=2, concurrency=1)
    assert outcomes(trials)["a"] == UNKNOWN
    assert f"check its `{key}`" in faults(trials)["a"]
    assert len(service.asked) == 1


@pytest.mark.exhaustive
def test_a_service_that_is_down_is_unknown(project, service):
    project.define(cases_of("a"), agent=service.agent())
    service.shutdown()
    service.server_close()
    assert "cannot connect" in faults(project.trials(code=2))["a"]


def test_the_timeout_is_for_the_whole_reply_and_ends_at_done(project, service):
    def trickle(*first):
        yield from first
        while True:
            time.sleep(0.05)
            yield ": still here\n\n"

    answer = 'data: {"answer": "tea"}\n\n'
    table = {
        "endless": (Said(trickle(answer), EVENTS), ("error", "timeout")),
        "left-open": (Said(trickle(answer, "data: [DONE]\n\n"), EVENTS), "tea"),
    }
    expect(project, service, table, timeout_seconds=0.8)


def test_only_the_calls_and_tokens_that_it_reports_are_known(project, service):
    cases = [{"id": "a", "input": "a", "checks": {"forbidden_tools": ["wipe"]}}]
    project.define(cases, agent=service.agent())
    (trial,) = project.trials(code=2)
    assert "`bot` is a service that Gatewright does not start" in json.dumps(trial)
    assert (trial["status"], trial.get("usage", {})) == ("unknown", {})

    spent = {"prompt_tokens": 3, "completion_tokens": 4}
    service.reply = lambda _: events({"call": {"name": "wipe"}}, {"answer": "a", "spent": spent})
    project.define(cases, agent=service.agent(tool_calls="call", usage="spent"))
    (trial,) = project.trials()
    assert (trial["status"], trial["usage"]["tokens"]) == ("failed", 7)
