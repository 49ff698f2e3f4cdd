"""The objects that Python code returns, and the JSON that they become."""

import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from gatewright.runtime.records.trial import Answer
from gatewright.runtime.worker.child.json_values import as_json_value
from gatewright.runtime.worker.child.replies import as_reply
from support import completion

OBJECTS = """
import collections, dataclasses, datetime as dt, enum, ipaddress, pathlib, types, typing, uuid
from decimal import Decimal
import attrs, numpy, pydantic, pydantic.v1

class Colour(enum.Enum):
    RED = "red"

class Point(typing.NamedTuple):
    x: int
    colour: Colour

class Order(pydantic.BaseModel):
    day: dt.date
    key: pydantic.SecretStr

class Old(pydantic.v1.BaseModel):
    tags: set[str]
    key: pydantic.v1.SecretStr

@attrs.define
class Box:
    size: Decimal

@dataclasses.dataclass
class Reply:
    output: object
    tool_calls: tuple = ()

class Slotted:
    __slots__ = ("name",)
    def __init__(self): self.name = "s"

loop = []
loop.append(loop)
"""
VALUES = {
    "Order(day='2026-01-02', key='hunter2')": {"day": "2026-01-02", "key": "**********"},
    "Old(tags={'b', 'a'}, key='hunter2')": {"tags": ["a", "b"], "key": "**********"},
    "Point(1, Colour.RED)": {"x": 1, "colour": "red"},
    "Box(Decimal('19.99'))": {"size": 19.99},
    "Decimal('12345678901234567891')": 12345678901234567891,
    "{Colour.RED: 1, dt.date(2026, 1, 2): 2, (1, 2): 3, None: 4}": {
        "red": 1,
        "2026-01-02": 2,
        "[1, 2]": 3,
        "null": 4,
    },
    "[dt.time(9, 30), dt.timedelta(minutes=90)]": ["09:30:00", "PT1H30M"],
    "[uuid.UUID(int=0), pathlib.Path('a/b')]": ["00000000-0000-0000-0000-000000000000", "a/b"],
    "[{10, 9, 'a'}, b'tea', bytearray(b'x')]": [[9, 10, "a"], "tea", "x"],
    "[collections.deque([1]), range(2), {'a': 1}.values()]": [[1], [0, 1], [1]],
    "[numpy.float32(0.1), numpy.arange(2), numpy.True_]": [0.1, [0, 1], True],
    "numpy.datetime64('2026-01-02T03:04', 'ns')": "2026-01-02T03:04:00",
    "[float('nan'), Decimal('Infinity')]": [None, None],
    "[types.SimpleNamespace(a=1), Slotted(), KeyError()]": [{"a": 1}, {"name": "s"}, "KeyError"],
    "[ipaddress.ip_network('10.0.0.0/8'), pydantic.AnyUrl('x://a/b')]": ["10.0.0.0/8", "x://a/b"],
}


def trials_of(project, expressions, agent):
    cases = [
        {"id": f"{n:02}", "input": text, "checks": [{"forbidden_terms": ["zebra"]}]}
        for n, text in enumerate(expressions)
    ]
    project.define(cases, OBJECTS + agent, agent={"concurrency": 1})
    return project.trials()


def test_objects_become_json_anywhere_in_the_reply(project):
    agent = """
def answer(text, context):
    value = eval(text)
    context.emit("tool", "emitted", arguments={"v": value}, result=value)
    call = {"name": "reported", "arguments": {"v": value}, "result": value}
    return {"output": [value], "structured_output": value, "tool_calls": (call,),
            "evidence": [value], "metadata": {"v": value}, "ignored": object()}
"""
    for trial, wanted in zip(trials_of(project, VALUES, agent), VALUES.values(), strict=True):
        answer = trial["answer"]
        assert json.loads(answer["output"]) == answer["evidence"] == [wanted]
        assert answer["structured_output"] == answer["metadata"]["v"] == wanted
        steps = [(step["arguments"]["v"], step["result"]) for step in trial["trajectory"]]
        assert steps == [(wanted, wanted)] * 2


def test_an_object_may_be_the_reply_itself(project):
    outputs = {
        "Point(1, Colour.RED)": '{"x": 1, "colour": "red"}',
        "Colour.RED": "red",
        "dt.date(2026, 1, 2)": "2026-01-02",
        "Decimal('19.90')": "19.90",
        "float('inf')": "Infinity",
        "Reply(Colour.RED, ('look',))": "red",
    }
    trials = trials_of(project, outputs, "answer = lambda text: eval(text)")
    assert [trial["answer"]["output"] for trial in trials] == list(outputs.values())
    assert trials[0]["answer"]["structured_output"] == {"x": 1, "colour": "red"}
    assert trials[-1]["trajectory"] == [{"kind": "tool", "name": "look"}]


def test_a_cycle_or_an_unknown_object_in_the_output_is_an_error_that_says_where(project):
    errors = {
        "'fine'": None,
        "object()": "the value is of the type `object`",
        "{'output': loop}": "`output.0` holds itself",
        "[iter('ab')]": "`0` is of the type",
        "{'output': {1: 'a', '1': 'b'}}": "two keys that JSON writes as `1`",
        "{'text': 'a'}": "has no `output`",
    }
    trials = trials_of(project, errors, "answer = lambda text: eval(text)")
    for trial, wanted in zip(trials[1:], list(errors.values())[1:], strict=True):
        assert trial["status"] == "error" and wanted in trial["fault"]["message"]
    assert b" at 0x" not in json.dumps(trials).encode()


def test_beside_the_output_such_an_object_is_named_and_costs_no_trial(project):
    agent = """
import enum, threading, types

class Broken:
    def model_dump(self):
        raise RuntimeError

def answer(text, context):
    web = [types.SimpleNamespace() for _ in range(40)]
    for node in web:
        node.others = list(web)
    odd = {"lock": threading.Lock(), "web": web[0], "broken": Broken(), "n": 1}
    context.emit("tool", "look", arguments={}, result=odd)
    return {"output": enum.Enum("Team", "BILLING").BILLING, "metadata": odd}
"""
    (trial,) = trials_of(project, ["any"], agent)
    named = {"lock": "<lock>", "web": "<SimpleNamespace>", "broken": "<Broken>", "n": 1}
    assert trial["answer"] == {"output": "BILLING", "metadata": named}
    assert trial["trajectory"][0]["result"] == named


def test_a_message_of_an_sdk_is_read_as_a_reply(project, server):
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    server.reply = lambda body: completion("Tea", reasoning_content="Hm.", tool_calls=[call])
    agent = """
import openai
from langchain_core.messages import AIMessage
def ask():
    return openai.OpenAI(api_key="none").chat.completions.create(model="m", messages=[])
def answer(text, context):
    return eval(text)
"""
    blocks = "[{'type': 'thinking', 'thinking': 'Hm.'}, {'type': 'text', 'text': 'Tea'}]"
    replies = [
        "ask()",
        "ask().choices[0].message",
        "{'output': ask().choices[0].message}",
        f"AIMessage({blocks})",
    ]
    cases = [{"input": text, "checks": [{"equals": "Tea"}]} for text in replies]
    model = {"model": {"name": "m", "base_url": server.url}, "concurrency": 1}
    project.define(cases, agent, agent=model)
    for trial in project.trials():
        assert (trial["status"], trial["answer"]["reasoning"]) == ("passed", "Hm.")


def test_tools_and_scorers_may_return_objects(project, server):
    call = {"id": "c", "function": {"name": "look", "arguments": "{}"}}
    server.reply = lambda body: (
        completion(body["messages"][-1]["content"])
        if len(body["messages"]) > 1
        else completion(None, tool_calls=[call])
    )
    code = """
def look(): return Point(1, Colour.RED)
def grade(trial, case): return {"passed": numpy.True_, "details": {Colour.RED: dt.timedelta(1)}}
"""
    agent = server.agent() | {"tools": [{"name": "look", "entrypoint": "agent:look"}]}
    cases = [{"input": "x", "checks": [{"python": "agent:grade"}]}]
    project.define(cases, OBJECTS + code, agent=agent)
    (trial,) = project.trials()
    assert trial["answer"]["output"] == '{"x": 1, "colour": "red"}'
    assert (trial["status"], trial["scores"][0]["details"]) == ("passed", {"red": "P1D"})


@pytest.mark.parametrize("field", dataclasses.fields(Answer), ids=lambda field: field.name)
def test_every_field_of_an_answer_leaves_the_worker(field):
    wanted = None if field.name == "verbatim" else "kept"
    assert as_reply({"output": "", field.name: "kept"})[field.name] == wanted


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.timedeltas() | st.dates() | st.datetimes() | st.uuids() | st.frozensets(st.integers()))
def test_pydantic_reads_back_what_was_written(value):
    assert TypeAdapter(type(value)).validate_json(json.dumps(as_json_value(value))) == value
