"""The files of recordings: what goes in comes out, repeats stand once, and damage is named."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from gatewright.runtime.gateway.protocols.event_stream import stream_data
from gatewright.runtime.gateway.recording import pieces
from gatewright.runtime.gateway.recording.pieces import drop_unused_pieces
from gatewright.runtime.gateway.recording.reading import (
    DamagedRecording,
    read_recording,
    recording_fingerprint,
)
from gatewright.runtime.gateway.recording.stored_calls import FORMAT, RecordedCall, Recording
from gatewright.runtime.gateway.recording.storing import write_recording
from support import CHECKOUT

from .replies import chat, chat_delta, events

RULES = [f"Rule {n}: an order of more than {n * 37} euros needs a second look." for n in range(200)]
PROMPT = "\n".join(RULES)
TOOLS = [{"name": f"tool_{n}", "description": f"Do task number {n} well."} for n in range(30)]


def message(role, content):
    return {"role": role, "content": content}


def call(request, response=None, **fields):
    response = chat("ok") if response is None else response
    return RecordedCall(path="/chat/completions", request=request, response=response, **fields)


def asking(system, question="Hello?", **fields):
    return call({"messages": [message("system", system), message("user", question)]}, **fields)


def write(folder, *calls, case="a", case_texts=()):
    """Write a recording, and check that it reads back the same."""
    recording = Recording(format=FORMAT, case=case, trial=0, variables=[], calls=list(calls))
    file = folder / f"{case}.0.json"
    write_recording(file, recording, case_texts)
    assert spelled(read_recording(file)) == spelled(recording)
    return file


def spelled(recording):
    """Return it as JSON, in which 1 is not true."""
    return json.dumps(recording.model_dump(), sort_keys=True)


def all_text(folder):
    return "".join(file.read_text() for file in folder.rglob("*.json"))


class RandomTrial:
    """Draws calls that repeat each other in many ways, from texts and keys that are awkward."""

    KEYS = ("$piece", "$$copy", "$join", "$texts", "$values", "$ref", "a/b", "~1", "", "0", "to")
    WORDS = ("tea. ", "\n", "\r\n", "é😀", '"', "\\n", "2026-01-05", "data: ", "x" * 90, "\u2028")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.seen = [""]

    def text(self):
        start = self.random.choice(self.seen) if self.random.random() < 0.3 else ""
        words = self.random.choices(self.WORDS, k=self.random.choice([0, 1, 3, 30, 200]))
        return (start if isinstance(start, str) else "") + "".join(words)

    def value(self, depth=0):
        kind = self.random.randrange(6 if depth < 3 else 3)
        size = self.random.randrange(5)
        if kind == 0:
            value = self.random.choice([None, True, 1, 1.0, 0, False, -0.0, 10**30])
        elif kind == 1:
            value = self.text()
        elif kind == 2:
            value = self.random.choice(self.seen)
        elif kind == 3:
            value = {key: self.value(depth + 1) for key in self.random.sample(self.KEYS, size)}
        else:
            value = [self.value(depth + 1) for _ in range(size)]
        if len(repr(value)) < 20_000:
            self.seen.append(value)
        return value

    def stream(self):
        spelling = {
            "separators": self.random.choice([(",", ":"), (", ", ": ")]),
            "ensure_ascii": self.random.random() < 0.5,
        }
        end = self.random.choice(["\n", "\r\n"])
        lines = [": ping"]
        for number in range(self.random.randrange(12)):
            data = {"n": number, "delta": self.text(), "more": self.random.choice([[], [{}], 1])}
            data = self.random.choice([data, data, data, {"whole": self.value()}])
            name = self.random.choice(["", f"id: {number}{end}"])
            lines.append(f"{name}data: {json.dumps(data, **spelling)}")
        return "".join(line + end * 2 for line in [*lines, "data: [DONE]"])

    def calls(self):
        messages = []
        for _ in range(self.random.randrange(1, 6)):
            messages = messages[self.random.randrange(2) :] + [self.value() for _ in range(3)]
            request = {"messages": messages, "tools": self.value(), "$copy": self.value()}
            response = self.stream() if self.random.random() < 0.5 else {"a": self.value()}
            yield call(request, response, fresh=["2026-01-05"] * self.random.choice([0, 1, 20]))


@pytest.mark.parametrize(
    "seeds", [range(20), pytest.param(range(20, 200), marks=pytest.mark.exhaustive)]
)
def test_any_calls_read_back_the_same(tmp_path, seeds):
    schema = json.loads((CHECKOUT / "schemas/recording.json").read_text())
    validator = jsonschema.validators.validator_for(schema)(schema)
    for seed in seeds:
        file = write(tmp_path, *RandomTrial(seed).calls(), case_texts=["tea", "x" * 20])
        validator.validate(json.loads(file.read_text()))
        drop_unused_pieces(tmp_path)
        assert read_recording(file).calls


@pytest.mark.parametrize("joint", ["\n", " "])
@pytest.mark.parametrize("form", ["{}\n\nToday is {day}.", "It is {day}. {}", "{} Customer: {id}"])
def test_a_prompt_tools_and_examples_stand_once_in_a_folder(tmp_path, form, joint):
    examples = [message(role, f"Example {n}.") for n in range(9) for role in ("user", "assistant")]
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 5000}}
    for number in range(1, 9):
        id = f"q{number}"
        day = f"2026-01-0{number}"
        system = message("system", form.format(joint.join(RULES), day=day, id=id))
        messages = [system, *examples, message("user", [image, {"text": id}])]
        asked = call({"tools": TOOLS, "messages": messages}, fresh=[day])
        file = write(tmp_path, asked, case=id, case_texts=[id])
        assert file.stat().st_size < 2000
    text = all_text(tmp_path)
    assert {text.count(each) for each in [*RULES, "tool_7", "QUJD" * 5000]} == {1}
    assert text.count("Example 3.") == 2


def test_a_later_calls_examples_and_the_tools_in_a_message_are_shared_too(tmp_path):
    opening = [{"role": "developer", "tools": TOOLS}, *(message("user", rule) for rule in RULES)]
    for id in "ab":
        asked = message("user", id * 200)
        write(tmp_path, call({"input": [asked]}), call({"input": [*opening, asked]}), case=id)
    assert {all_text(tmp_path).count(each) for each in [*RULES, "tool_7"]} == {1}


def test_a_prompt_with_an_unknown_ending_is_mostly_shared(tmp_path):
    for number in range(10):
        write(tmp_path, asking(f"{PROMPT}\nFound: document {number}."), case=f"c{number}")
    text = all_text(tmp_path)
    assert {text.count(rule) for rule in RULES[:150]} == {1}


@pytest.mark.parametrize("history", ["messages", "clock", "window", "one text"])
def test_a_growing_history_stands_once(tmp_path, history):
    def size(turns):
        folder = tmp_path / str(turns)
        messages = []
        calls = []
        for turn in range(turns):
            messages += [message("user", f"Question {turn}?")]
            sent = {
                "messages": messages,
                "clock": [message("system", f"It is 10:{turn}."), *messages],
                "window": messages[-15:],
                "one text": [message("user", "\n".join(each["content"] for each in messages))],
            }[history]
            answer = f"Answer {turn}. " + "It depends. " * 30
            ids = [f"{number:032}" for number in range(turn)]
            calls.append(call({"messages": list(sent)}, chat(answer), fresh=ids))
            messages += [message("assistant", answer)]
        write(folder, *calls)
        text = all_text(folder)
        assert (
            text.count("Answer 0.")
            == text.count("Answer 5.")
            == (2 if history == "one text" else 1)
        )
        return len(text)

    assert size(60) < 2.2 * size(30)


def test_an_edit_to_a_prompt_changes_one_line_of_one_piece(tmp_path):
    def lines(folder, prompt):
        write(folder, asking(prompt))
        return {line.rstrip(",") for line in all_text(folder).splitlines() if "Rule" in line}

    before = lines(tmp_path / "before", PROMPT)
    after = lines(tmp_path / "after", PROMPT.replace("Rule 90:", "Rule 90, new:"))
    assert [line.strip()[:8] for line in before - after] == ['"Rule 90']
    assert [line.strip()[:8] for line in after - before] == ['"Rule 90']


def test_a_streamed_answer_stands_once_and_whole(tmp_path):
    words = [f"word{number} " for number in range(500)]
    answer = "".join(words)
    deltas = [chat_delta(content=word) | {"n": number} for number, word in enumerate(words)]
    stream = "".join(events(*deltas, {"text": answer, "instructions": PROMPT}, "[DONE]"))
    first = call({"instructions": PROMPT, "input": "Hello?"}, stream)
    file = write(tmp_path, first, call({"input": [message("assistant", answer)]}))
    assert answer in file.read_text()
    assert file.stat().st_size < 2.5 * len(answer)
    assert all_text(tmp_path).count("word499") == all_text(tmp_path).count(RULES[7]) == 1


def test_a_padded_stream_keeps_its_data(tmp_path):
    stream = 'data: {"t":"\\u003c"  }  \n\ndata: {"t":"\\ud83d"}\n\ndata: {"t":"\\ude00"}\n\n'
    recording = Recording(format=FORMAT, case="a", trial=0, calls=[call({}, stream)])
    write_recording(tmp_path / "a.0.json", recording)
    (read,) = read_recording(tmp_path / "a.0.json").calls
    assert [json.loads(data)["t"] for data in stream_data(read.response)] == list("<\ud83d\ude00")


def test_a_windows_checkout_and_a_formatter_change_nothing(tmp_path):
    messages = [message("system", PROMPT), message("user", "Hello?")]
    file = write(tmp_path, call({"messages": messages}), call({"messages": messages * 2}))
    before = recording_fingerprint(file), read_recording(file)
    for each in tmp_path.rglob("*.json"):
        text = json.dumps(json.loads(each.read_text()), indent=4, sort_keys=True)
        each.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert (recording_fingerprint(file), read_recording(file)) == before

    write(tmp_path, call({"messages": [message("system", PROMPT + "!"), messages[1]]}))
    assert recording_fingerprint(file) != before[0]


def link_in_place_of(path):
    moved = shutil.move(path, path.parent.parent / "moved")
    path.symlink_to(moved)


def with_calls(*requests):
    calls = [{"path": "/", "request": request, "response": None} for request in requests]
    return json.dumps({"format": FORMAT, "case": "a", "trial": 0, "calls": calls})


DOUBLING = [{"a": {"$join": [{"$copy": f"/calls/{n}/request/a"}] * 2}} for n in range(60)]
NESTING = [{"a": [{"$copy": f"/calls/{n}/request/a"}] * 2} for n in range(60)]
ENDLESS_STREAM = {"spaces": True, "ascii": True, "$stream": [{"count": 10**12, "data": {}}]}
DAMAGED_PIECES = {
    "is missing": lambda piece: piece.unlink(),
    "was edited": lambda piece: piece.write_text(piece.read_text().replace("euros", "pesos")),
    "was edited;": lambda piece: piece.write_text(json.dumps({"$piece": piece.stem})),
    "json is a link": link_in_place_of,
    "_pieces is a link": lambda piece: link_in_place_of(piece.parent),
    "Git LFS": lambda piece: piece.write_text("version https://git-lfs.github.com/spec/v1\n"),
    "merge conflict": lambda piece: piece.write_text("<<<<<<< HEAD\n1\n=======\n2\n>>>>>>> b\n"),
    "is not JSON": lambda piece: piece.write_bytes(b"\xff"),
}
DAMAGED_RECORDINGS = [
    ("no piece's name", with_calls({"a": {"$piece": "../../baselines/check"}})),
    ("no earlier call has", with_calls({"a": {"$copy": "/calls/0/request/a"}})),
    ("into itself", with_calls({"a": {"$copy": "/calls/0"}})),
    (
        "copies more",
        with_calls({"a": "b"}, {"a": {"$copy": "/calls/0/request/a", "from": 0, "to": 2}}),
    ),
    ("more than 500 MB", with_calls({"a": "x"}, *NESTING)),
    ("more than 500 MB", with_calls({}).replace("null", json.dumps(ENDLESS_STREAM))),
    ("not the form", with_calls({"a": {"$join": ["text", []]}})),
    ("not the form", with_calls([])),
    ("not the form", "[" * 100_000),
    ("not the form", "[]"),
    ("upgrade Gatewright", with_calls({}).replace(f'"format": {FORMAT}', '"format": 99')),
    pytest.param("500 MB", with_calls({"a": "x"}, *DOUBLING), marks=pytest.mark.exhaustive),
]


@pytest.mark.parametrize("problem", DAMAGED_PIECES)
def test_a_damaged_piece_is_named_and_mended_by_recording_again(tmp_path, problem):
    folder = tmp_path / "suite"
    file = write(folder, asking(PROMPT))
    (piece,) = (each for each in folder.glob("_pieces/*") if RULES[50] in each.read_text())
    DAMAGED_PIECES[problem](piece)
    for read in (read_recording, recording_fingerprint):
        with pytest.raises(DamagedRecording, match=f"a.0.json: .*{problem}"):
            read(file)
    write(folder, asking(PROMPT))


@pytest.mark.parametrize(("problem", "text"), DAMAGED_RECORDINGS, ids=lambda each: each[:20])
def test_a_damaged_recording_is_named(tmp_path, problem, text):
    (tmp_path / "a.0.json").write_text(text)
    with pytest.raises(DamagedRecording, match=problem):
        read_recording(tmp_path / "a.0.json")


def test_only_pieces_that_nothing_needs_are_dropped(tmp_path):
    kept = write(tmp_path, asking(PROMPT))
    conflicted = write(tmp_path, asking(PROMPT.upper()), case="b")
    conflicted.write_text("<<<<<<< HEAD\n" + conflicted.read_text())
    (tmp_path / "_pieces/notes.json").write_text("{}")
    needed = set(tmp_path.rglob("*.json"))
    write(tmp_path / "judge", asking(PROMPT)).unlink()
    pointer = write(tmp_path, asking(PROMPT.lower()), case="c")
    pointer.write_text("version https://git-lfs.github.com/spec/v1\n")

    drop_unused_pieces(tmp_path)
    assert RULES[0].lower() in all_text(tmp_path)

    pointer.unlink()
    drop_unused_pieces(tmp_path)
    assert set(tmp_path.rglob("*.json")) == needed
    assert read_recording(kept).calls == [asking(PROMPT)]


def test_pieces_that_another_run_comes_to_need_are_not_lost(tmp_path, monkeypatch):
    write(tmp_path, asking(PROMPT)).unlink()
    search = pieces._names_in_use

    def search_and_then_record(*arguments, **options):
        names = search(*arguments, **options)
        monkeypatch.undo()
        write(tmp_path, asking(PROMPT), case="b")
        return names

    monkeypatch.setattr(pieces, "_names_in_use", search_and_then_record)
    drop_unused_pieces(tmp_path)
    assert read_recording(tmp_path / "b.0.json").calls == [asking(PROMPT)]


def test_threads_may_write_the_same_pieces_at_once(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        files = list(pool.map(lambda n: write(tmp_path, asking(PROMPT), case=f"c{n}"), range(8)))
    assert len(files) == 8
    assert all_text(tmp_path).count(RULES[0]) == 1
    assert list(tmp_path.rglob("*.tmp")) == []
