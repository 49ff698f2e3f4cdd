"""The date, and the ids and paths that a run makes, do not end a replay. All else does."""

import json
import random
import string
import time
import uuid
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from gatewright.runtime.gateway.recording.clock import RunClock
from gatewright.runtime.gateway.recording.matching import MarkedRequest, ValueMapping
from gatewright.runtime.gateway.recording.reading import read_recording
from gatewright.runtime.gateway.recording.volatile import find_volatile_values

from .replies import chat, chat_delta, events

ONE, TWO = "11111111-2222-4333-8444-555555555555", "aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee"
# These two zones are 26 hours apart, so that they never have the same date.
YESTERDAY, TODAY = {"TZ": "Etc/GMT+12"}, {"TZ": "Etc/GMT-14"}


def echo(request):
    text = request.body["messages"][-1]["content"]
    if request.body.get("stream"):
        return events(*(chat_delta(content=letter) for letter in text), "[DONE]")
    return chat(text)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_this_runs_values_are_put_back_into_the_reply(served, provider, is_streamed):
    provider.reply = echo
    agent = f"""
        import datetime, json, tempfile, time, uuid
        from client import post

        def echoed(text):
            body = {{"stream": {is_streamed}, "messages": [{{"role": "user", "content": text}}]}}
            reply = post("OPENAI_BASE_URL", "/chat/completions", body)
            if not {is_streamed}:
                return json.loads(reply)["choices"][0]["message"]["content"]
            chunks = [json.loads(line[5:]) for line in reply.split("\\n") if "delta" in line]
            return "".join(chunk["choices"][0]["delta"]["content"] for chunk in chunks)

        def answer(text, context):
            now = datetime.datetime.now()
            with tempfile.TemporaryDirectory(prefix="work-") as scratch:
                made = [now.isoformat(), f"{{now:%A, %B %d, %Y}}", time.time(), uuid.uuid4()]
                made += [f"run_{{uuid.uuid4().hex}}", f"{{scratch}}/out.txt", context.files[0]]
                said = "\\n".join(map(str, [text, *made]))
                return "same" if echoed(said) == said == echoed(said) else "changed"
    """
    served.write("note.txt", "A note.")
    served.define([{"input": "hi", "files": ["note.txt"], "expected": "same"}], agent)
    served.run("--record", env=YESTERDAY)
    (trial,) = served.trials("--mode", "replay", env=TODAY)
    assert (trial["status"], trial["source"], len(provider.received)) == ("passed", "replayed", 2)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("cases.jsonl", ONE, TWO),
        ("order.txt", "3fa2b1c4", "9d8e7f60"),
        ("agent.py", "c0ffee12", "deadbe34"),
        ("agent.py", "2024-03-01", "2024-03-02"),
        ("data.txt", "10000001", "10000002"),
        ("data.txt", "2031-01-05", "2031-01-06"),
    ],
    ids=["case", "its file", "code", "date", "number", "date from a tool"],
)
def test_any_other_value_must_match_and_the_miss_shows_it(served, file, old, new):
    agent = """
        import uuid
        from client import ask
        def answer(text, context):
            read = [context.files[0].read_text(), open("data" + ".txt").read()]
            return ask(f"{uuid.uuid4()} {text} {read} account c0ffee12 since 2024-03-01")
    """
    served.write("order.txt", "order 3fa2b1c4")
    served.write("data.txt", "10000001 due 2031-01-05")
    served.define(
        [{"id": "a", "input": f"find {ONE}", "files": ["order.txt"], "expected": "ok"}], agent
    )
    served.run("--record")
    served.edit(file, old, new)
    reason = served.run("--mode", "replay", code=2).json["unknown"]
    recorded, sent = reason.split("is now")
    assert "messages[0].content" in recorded and old in recorded and new in sent


def test_a_secret_that_a_stream_splits_is_not_recorded(served, provider):
    provider.reply = echo
    agent = """
        import os
        from client import post
        def answer(text):
            body = {"stream": True, "messages": [{"content": os.environ["SHOP_TOKEN"]}]}
            return post("OPENAI_BASE_URL", "/chat/completions", body) and "ok"
    """
    served.define([{"id": "a", "input": "hi", "expected": "ok"}], agent)
    served.run("--record", env={"SHOP_TOKEN": "canary-123456"})
    (call,) = read_recording(served.root / "recordings/bot/suite/a.0.json").calls
    chunks = [json.loads(line[5:]) for line in call.response.split("\n") if "delta" in line]
    assert "".join(chunk["choices"][0]["delta"]["content"] for chunk in chunks) == "[SHOP_TOKEN]"


def test_calls_that_are_added_to_a_recording_replay_with_the_earlier_ones(served, provider):
    provider.reply = echo
    agent = """
        import uuid
        from client import ask
        def answer(text):
            id = str(uuid.uuid4())
            return str(all(id in ask(f"{n} {id}") for n in range(1)))
    """
    served.define([{"input": "hi", "expected": "True"}], agent)
    served.run("--record")
    served.edit("agent.py", "range(1)", "range(2)")
    assert "more calls than" in served.run("--mode", "replay", code=2).json["unknown"]
    served.run("--mode", "replay", "--record")
    assert served.trials("--mode", "replay")[0]["status"] == "passed"
    assert len(provider.received) == 2


def all_fresh(text, given=()):
    return MarkedRequest(
        {"text": text}, {value.text for value in find_volatile_values(text)}, given
    )


def test_ids_map_one_to_one():
    draw = random.Random(3)
    ids = [str(uuid.UUID(int=draw.getrandbits(128))) for _ in range(6)]
    for _ in range(300):
        old, new = draw.choices(ids[:3], k=4), draw.choices(ids[3:], k=4)
        is_one_to_one = len({*old}) == len({*new}) == len({*zip(old, new, strict=True)})
        mapping = ValueMapping()
        matches = [
            mapping.match(all_fresh(" ".join(old[part])), all_fresh(" ".join(new[part])))
            for part in (slice(2), slice(2, 4))
        ]
        assert all(matches) == is_one_to_one
        if is_one_to_one:
            assert mapping.substitute(json.dumps("\n".join(old))) == json.dumps("\n".join(new))


def test_a_date_of_the_case_that_was_today_stays_as_it_is():
    recorded = all_fresh("Today is 2026-01-05. It came on 2026-01-05.", {"2026-01-05"})
    mapping = ValueMapping()
    assert mapping.match(recorded, all_fresh("Today is 2026-01-06. It came on 2026-01-05."))
    assert mapping.substitute("2026-01-05") == "2026-01-05"
    edited = all_fresh("Today is 2026-01-06. It came on 2026-01-06.", {"2026-01-06"})
    assert not ValueMapping().match(recorded, edited)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%Y%m%d", "%Y%m%d_%H%M%S", "%B %Y"),
        *("%d %B %Y", "%d-%b-%Y", "%A, %B %d, %Y at %I:%M %p", "%Y-%m-%d (%a)", "Today is %A"),
        *("%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S+00:00", "%a %b %d %H:%M:%S UTC %Y"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d_%H-%M-%S", "%Y%m%d_%H%M", "%Y-%m"),
        *("%Y-%m-%d %H:%M (%A)", "datetime(%Y, %m, %d, %H, %M, %S)", "%Y-%b-%d", "The year is %Y"),
    ],
)
def test_the_present_is_known_in_its_usual_spellings(spelling):
    clock, now = RunClock(time.time(), []), datetime.now(UTC)

    def marked(moment):
        text = moment.strftime(spelling)
        values = find_volatile_values(text)
        return text, {value.text for value in values}, clock.current_texts(values, text)

    text, values, current = marked(now)
    assert values == current
    earlier, earlier_values, earlier_current = marked(now - timedelta(days=437, minutes=317))
    assert not earlier_current
    assert ValueMapping().match(
        MarkedRequest(earlier, earlier_values, ()), MarkedRequest(text, current, ())
    )


def test_a_weekday_alone_and_the_inside_of_a_file_are_not_values_of_the_run():
    text = f"We close on {datetime.now(UTC):%A}."
    assert not RunClock(time.time(), []).current_texts(find_volatile_values(text), text)
    assert not find_volatile_values("data:image/png;base64,AAAA/3fa2b1c4+" + "Zm9v/c0ffee12/" * 9)


def test_an_id_that_the_provider_made_must_match(served, provider):
    provider.reply = lambda request: chat(f"{ONE} {TWO}")
    agent = """
        import json
        from client import ask
        def answer(text):
            ids = json.loads(ask(text))["choices"][0]["message"]["content"].split()
            return ask(f"Cancel {ids[0]}") and "ok"
    """
    served.define([{"input": "hi", "expected": "ok"}], agent)
    served.run("--record")
    served.edit("agent.py", "ids[0]", "ids[1]")
    assert TWO in served.run("--mode", "replay", code=2).json["unknown"]


@pytest.mark.parametrize(
    ("start", "letters", "length"),
    [
        ("TKT-", "0123456789ABCDEF", 8),
        ("", "0123456789abcdef", 64),
        ("req_", string.ascii_letters + string.digits, 24),
        ("", string.ascii_letters + string.digits + "-_", 22),
        ("/tmp/app/job-", string.ascii_lowercase + string.digits + "_", 8),
        ("tmp", string.ascii_lowercase + string.digits + "_", 8),
    ],
)
def test_the_usual_kinds_of_id_are_paired(start, letters, length):
    draw = random.Random(length)

    def request():
        return all_fresh(f"Look at {start}{''.join(draw.choices(letters, k=length))}, please.")

    assert sum(ValueMapping().match(request(), request()) for _ in range(200)) >= 199


@pytest.mark.parametrize(
    ("old", "new"),
    [("getCustomerOrderList", "getCustomerOrderInfo"), ("decade", "facade"), ("100000", "250000")],
)
def test_names_words_and_numbers_are_not_paired(old, new):
    assert not ValueMapping().match(all_fresh(old), all_fresh(new))


def test_an_id_in_a_file_that_is_not_text_must_match(served):
    def write_order(id):
        with zipfile.ZipFile(served.root / "order.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("order", f"{id} " * 9)

    agent = """
        import zipfile
        from client import ask
        def answer(text, context):
            return ask(zipfile.ZipFile(context.files[0]).read("order").decode())
    """
    write_order(ONE)
    served.define([{"id": "a", "input": "hi", "files": ["order.zip"], "expected": "ok"}], agent)
    served.run("--record")
    write_order(TWO)
    assert TWO in served.run("--mode", "replay", code=2).json["unknown"]


def test_the_name_of_a_model_in_dotenv_is_no_secret(served, provider):
    provider.reply = lambda request: chat("ok \ud83d")
    agent = """
        import dotenv
        from client import ask
        def answer(text):
            return ask(text, model=dotenv.dotenv_values(".env")["MODEL"])
    """
    served.write(".env", "MODEL=claude-sonnet-4-5-20250929")
    served.define([{"id": "a", "input": "hi", "expected": "ok"}], agent)
    served.run("--record")
    served.edit(".env", "sonnet", "haiku")
    assert "`model` was recorded as" in served.run("--mode", "replay", code=2).json["unknown"]

    # This is how release 0.1.0 recorded it.
    file = "recordings/bot/suite/a.0.json"
    old = json.loads(served.read(file).replace("claude-sonnet-4-5-20250929", "[MODEL]"))
    served.write(file, json.dumps({key: old[key] for key in ("format", "case", "trial", "calls")}))
    assert served.trials("--mode", "replay")[0]["status"] == "passed"
