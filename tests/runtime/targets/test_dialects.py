"""Requests that Gatewright builds, against servers that refuse what real providers refuse."""

import base64
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread

from gatewright.compiler.resolving.resolve import load_plan
from gatewright.features.authoring.writer import Invented
from gatewright.features.diagnosis.patches import Edits
from gatewright.runtime.gateway.compatibility.tool_names import aliases_for
from gatewright.runtime.running.consulting import ask_writer
from support import completion

from .documents import pdf

ALLOWED_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
YES = json.dumps({"reason": "Because.", "pass": True})
KEY = {"ANTHROPIC_API_KEY": "made-up", "GEMINI_API_KEY": "made-up", "OPENAI_API_KEY": "made-up"}


def refusal(message, status=400):
    return status, {"error": {"message": message, "type": "invalid_request_error"}}, {}


def call(name, id="c1", **extra):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}, **extra}


def turns(body, role):
    return [message for message in body["messages"] if message["role"] == role]


def define_weather(project, server, inputs, **case):
    replies = [{"tool": "weather", "reply": "rain"}]
    cases = [
        {"id": each, "input": each, "expected": "rain", "tool_replies": replies, **case}
        for each in inputs
    ]
    project.define(cases, agent=server.agent() | {"tools": ["weather"]})


def statuses(trials):
    return {trial["status"] for trial in trials}


SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
THOUGHTS = {
    "deepseek": {"reasoning_content": "Look it up."},
    "empty": {"reasoning_content": ""},
    "openrouter": {"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln"}]},
    "gemini": {**SIGNED, "tool_calls": [call("weather", **SIGNED)]},
}


def thinker(body):
    """Calls a tool twice under one id, and insists on getting each turn back as it was."""
    thought = THOUGHTS[turns(body, "user")[0]["content"]]
    written = [{"tool_calls": [call("weather")], **thought} for _ in range(2)]
    if thought.get("reasoning_content"):
        written[1]["reasoning_content"] = "Look again."
    earlier = turns(body, "assistant")
    for sent, own in zip(earlier, written, strict=False):
        if sent != {"role": "assistant", "content": None, **own}:
            return refusal("The turn was changed.")
    return completion("rain") if len(earlier) == 2 else completion(None, **written[len(earlier)])


def test_reasoning_goes_back_with_its_own_turn_and_is_no_part_of_a_recording(project, server):
    server.reply = thinker
    define_weather(project, server, THOUGHTS)
    assert statuses(project.trials("--record")) == {"passed"}
    assert len(server.requests) == 3 * len(THOUGHTS)

    name = "recordings/bot/suite/deepseek.0.json"
    recording = json.loads(project.read(name))
    assert "reasoning_content" not in json.dumps([each["request"] for each in recording["calls"]])
    # The first turn is now replayed, and the provider still gets its reasoning.
    project.write(name, json.dumps(recording | {"calls": recording["calls"][:1]}))
    assert statuses(project.trials("--mode", "replay", "--record")) == {"passed"}
    assert len(server.requests) == 3 * len(THOUGHTS) + 2


def test_reasoning_lasts_through_a_dialogue_that_opens_with_written_turns(project, server):
    def deepseek(body):
        if any("reasoning_content" not in turn for turn in turns(body, "assistant")):
            return refusal("The `reasoning_content` in the thinking mode must be passed back.")
        thought = f"At {len(body['messages'])}."
        if body["messages"][-1]["role"] == "user":
            return completion(None, tool_calls=[call("weather")], reasoning_content=thought)
        return completion("rain", reasoning_content=thought)

    server.reply = deepseek
    written = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    path = [
        {"role": "user", "content": "today"},
        {"role": "assistant", "expected": "rain"},
        {"role": "user", "content": "tomorrow"},
        {"role": "assistant", "expected": "rain"},
    ]
    dialogue = {"paths": [{"path_id": "both", "turns": path}]}
    define_weather(project, server, ["today"], turns=written, dialogue=dialogue)
    assert statuses(project.trials()) == {"passed"}
    thoughts = [turn["reasoning_content"] for turn in turns(server.requests[-1], "assistant")]
    assert thoughts == ["", "At 3.", "At 5.", "At 7."]


def test_a_server_that_will_not_take_reasoning_back_gets_none(project, server):
    def reply(body):
        if "reasoning_content" in json.dumps(body):
            return refusal("'messages.1' : property 'reasoning_content' is unsupported")
        if turns(body, "tool"):
            return completion("rain")
        return completion(None, tool_calls=[call("weather")], reasoning_content="Hm.")

    server.reply = reply
    define_weather(project, server, ["a"])
    assert statuses(project.trials()) == {"passed"}


def test_a_token_limit_is_renamed_once_for_the_agent_the_judge_and_the_user(project, server):
    def azure(body):
        if "max_tokens" in body:
            return refusal(
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )
        assert body["max_completion_tokens"] == 50
        return completion(YES if body["model"] == "judge" else "parcel found")

    def model(name):
        return server.agent(name=name, max_tokens=50)["model"]

    server.reply = azure
    dialogue = {"goal": "Find it", "success_criteria": ["found"], "max_turns": 1}
    cases = [{"id": id, "dialogue": dialogue, "rubric": f"Is {id}"} for id in ("kind", "brief")]
    helpers = {"judge": {"model": model("judge")}, "user": {"model": model("user")}}
    project.define(cases, agent=server.agent(max_tokens=50) | {"concurrency": 1}, eval=helpers)
    assert statuses(project.trials("--record")) == {"passed"}
    refused = [body["model"] for body in server.requests if "max_tokens" in body]
    assert (refused.count("m"), refused.count("user"), "judge" in refused) == (1, 1, True)

    # Either case replays alone, though only one of them met the refusal.
    server.requests.clear()
    for id in ("kind", "brief"):
        assert statuses(project.trials("--mode", "replay", "--case", id)) == {"passed"}
    assert not server.requests


def test_the_model_client_is_fitted_and_an_agents_own_client_is_not(project, server):
    code = """
        import json, os, urllib.request
        def answer(text, context):
            if text == "given":
                return context.model.complete("Hi").content
            body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 5}
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            headers = {"content-type": "application/json"}
            request = urllib.request.Request(url, json.dumps(body).encode(), headers)
            return urllib.request.urlopen(request).read().decode()
    """
    unsupported = refusal("Unsupported parameter: 'max_tokens'")
    server.reply = lambda body: unsupported if "max_tokens" in body else completion("fine")
    cases = [{"id": id, "input": id, "expected": "fine"} for id in ("given", "own")]
    project.define(cases, code, agent={"model": server.agent(max_tokens=50)["model"]})
    given, own = project.trials(code=None)
    assert given["status"] == "passed" and "400" in own["fault"]["message"]


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 50. This model supports at most 10 completion tokens.",
        "This model's maximum context length is 8 tokens. Shorten the messages or functions.",
        "Invalid schema for response_format 'mine'.",
    ],
)
def test_a_refusal_of_what_the_user_wrote_stands(project, server, message):
    server.reply = lambda body: refusal(message)
    own = {"response_format": {"type": "json_schema", "json_schema": {"name": "mine"}}}
    agent = server.agent(max_tokens=50, parameters=own) | {"tools": ["files.read"]}
    project.define([{"input": "x", "expected": "x"}], agent=agent)
    (trial,) = project.trials(code=None)
    assert trial["status"] == "error" and message in trial["fault"]["message"]
    assert len(server.requests) == 1


def anthropic_format(format):
    if format["type"] != "json_schema":
        return "response_format.type: Input should be 'json_schema'"
    if "strict" not in format["json_schema"]:
        return "response_format.json_schema.strict: Field required"
    schema = json.dumps(format["json_schema"]["schema"])
    if schema.count('"type": "object"') != schema.count('"additionalProperties": false'):
        return "response_format.json_schema.schema: 'additionalProperties' must be set to false"
    if '"maxLength"' in schema:
        return "response_format.json_schema.schema: property 'maxLength' is not supported"


def deepseek_format(format):
    if format["type"] != "json_object":
        return "This response_format type is unavailable now"


FORMATS = {
    "openai": (lambda format: None, "json_schema"),
    "anthropic": (anthropic_format, "json_schema"),
    "deepseek": (deepseek_format, "json_object"),
    "neither": (lambda format: "Unknown field: response_format", None),
}


def structured(objection, replies):
    """Gives the reply whose first key it was told of, in the format or in the prompt."""

    def reply(body):
        format, told = body.get("response_format"), json.dumps(body["messages"])
        if format and (message := objection(format)):
            return refusal(message)
        if format and format["type"] == "json_object" and "json" not in told:
            return refusal("Prompt must contain the word 'json' to use 'response_format'.")
        told += json.dumps(format)
        return completion(json.dumps(next(each for each in replies if [*each][0] in told)))

    return reply


@pytest.mark.parametrize("provider", FORMATS)
def test_the_judge_and_the_writer_get_the_strongest_format_there_is(project, server, provider):
    objection, strongest = FORMATS[provider]
    case = {"expected": "four", "input": "2 + 2?"}
    edits = {"edits": [{"file": "a", "old": "b", "new": "c"}]}
    server.reply = structured(objection, [json.loads(YES), edits, case])
    helper = {"model": server.agent()["model"]}
    project.define([{"input": "x", "rubric": "Is fine"}], "answer = str", eval={"judge": helper})
    head = json.dumps({"kind": "Project", "writer": helper})
    project.write("gatewright.yaml", f"{head}\n---\n{project.read('gatewright.yaml')}")

    def last_format():
        return server.requests[-1].get("response_format", {}).get("type")

    assert statuses(project.trials()) == {"passed"} and last_format() == strongest
    plan = load_plan(project.root, project.root)
    for shape, wanted in ((Invented, case), (Edits, edits)):
        assert ask_writer(plan, [("Write.", "Now.")], shape, "live") == [shape(**wanted)]
        assert last_format() == strongest
    if provider == "openai":
        assert len(server.requests) == 3
        assert "strict" not in server.requests[-1]["response_format"]["json_schema"]


LONG = "x" * 70
TOOL_NAMES = ["files.read", "files_read", "files/read", "mail.send", f"{LONG}a", f"{LONG}b"]


def calling_each_tool(is_strict):
    def reply(body):
        names = [tool["function"]["name"] for tool in body["tools"]]
        called = [c["function"]["name"] for m in turns(body, "assistant") for c in m["tool_calls"]]
        if is_strict and not all(map(ALLOWED_NAME.fullmatch, names + called)):
            return refusal("Invalid 'tools[0].function.name': string does not match pattern.")
        if called:
            return completion(" ".join(message["content"] for message in turns(body, "tool")))
        return completion(None, tool_calls=[call(name, id=name) for name in names])

    return reply


@pytest.mark.parametrize(
    ("model", "is_strict", "requests"),
    [({}, True, 3), ({"provider": "openai"}, True, 2), ({}, False, 2)],
)
def test_only_the_provider_sees_a_tools_alias(project, server, model, is_strict, requests):
    server.reply = calling_each_tool(is_strict)
    replies = [{"tool": name, "reply": str(n)} for n, name in enumerate(TOOL_NAMES)]
    case = {"input": "x", "tool_replies": replies, "checks": {"forbidden_tools": "mail.send"}}
    project.define([case], agent=server.agent(**model) | {"tools": TOOL_NAMES})
    for flags in (["--record"], ["--mode", "replay"]):
        (trial,) = project.trials(*flags, env=KEY)
        assert (trial["answer"]["output"], trial["status"]) == ("0 1 2 3 4 5", "failed")
        assert [s["name"] for s in trial["trajectory"] if s["kind"] == "tool"] == TOOL_NAMES
    assert len(server.requests) == requests
    offered = [tool["function"]["name"] for tool in server.requests[-1]["tools"]]
    assert offered[1:4:2] == ["files_read", "mail_send" if is_strict else "mail.send"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.builds(str.__add__, st.sampled_from(["a", LONG]), st.text("a._é", max_size=3))))
def test_aliases_are_allowed_and_distinct(names):
    aliases = aliases_for({*names}, taken=())
    given_to_model = {aliases.get(name, name) for name in names}
    assert len(given_to_model) == len({*names})
    assert all(map(ALLOWED_NAME.fullmatch, given_to_model))
    assert not any(map(ALLOWED_NAME.fullmatch, aliases))


def parts_of(body):
    return turns(body, "user")[0]["content"][1:]


def refusing_files(answer):
    def reply(body):
        has_file = any(part["type"] == "file" for part in parts_of(body))
        return answer if has_file and answer else completion("read")

    return reply


def shown(part):
    if part["type"] == "text":
        return part["text"]
    url = part["file"]["file_data"] if part["type"] == "file" else part["image_url"]["url"]
    return f"{part['type']} {url.partition(';')[0]}"


GOOGLE_REFUSAL = 400, [{"error": {"code": 400, "message": "Invalid content part type: file"}}], {}
PART_REFUSAL = refusal("messages.0.content.1: Input tag 'file' does not match any expected tag")
FIRST, SECOND = "File bill.pdf, page 1:\nTotal: 42 EUR", "File bill.pdf, page 2:\n"
PICTURE = "image_url data:image/png"


@pytest.mark.parametrize(
    ("model", "answer", "wanted"),
    [
        ({}, None, ["file data:application/pdf"]),
        ({}, GOOGLE_REFUSAL, ["image_url data:application/pdf"]),
        ({"provider": "google"}, None, ["image_url data:application/pdf"]),
        ({"provider": "anthropic"}, None, [FIRST, PICTURE, SECOND, PICTURE]),
        ({"name": "claude-x"}, None, [FIRST, PICTURE, SECOND, PICTURE]),
        ({}, refusal("unsupported content[].type"), [FIRST, SECOND, PICTURE]),
    ],
)
def test_a_pdf_reaches_the_model(project, server, model, answer, wanted):
    server.reply = refusing_files(answer)
    project.write("bill.pdf", pdf("Total: 42 EUR", None))
    case = {"input": "x", "expected": "read", "files": "bill.pdf"}
    project.define([case], agent=server.agent(**model))
    assert statuses(project.trials(env=KEY)) == {"passed"}
    assert len(server.requests) == (2 if answer else 1)
    parts = parts_of(server.requests[-1])
    assert [shown(part) for part in parts] == wanted
    if wanted[-1] == PICTURE:
        png = base64.b64decode(parts[-1]["image_url"]["url"].partition(",")[2])
        pixels = imread(io.BytesIO(png))
        assert (pixels[0, 0].tolist(), pixels[-1, 0].tolist()) == ([1, 1, 1], [1, 0, 0])


def test_one_refused_pdf_changes_no_other_and_a_damaged_one_is_unknown(project, server):
    def reply(body):
        (part,) = parts_of(body)
        is_refused = part["type"] == "file" and part["file"]["filename"] != "c.pdf"
        return refusal("Could not process PDF") if is_refused else completion(part["type"])

    server.reply = reply
    project.write("a.pdf", b"%PDF-1.4 damaged")
    project.write("b.pdf", pdf("Odd"))
    project.write("c.pdf", pdf("Fine"))
    cases = [{"id": id, "input": "x", "expected": "file", "files": f"{id}.pdf"} for id in "abc"]
    project.define(cases, agent=server.agent() | {"concurrency": 1})
    damaged, odd, fine = project.trials(code=2)
    assert damaged["status"] == "unknown" and "`a.pdf`" in damaged["fault"]["message"]
    assert (odd["answer"]["output"], fine["answer"]["output"]) == ("text", "file")
