"""A model on loopback for Claude Code and Codex, which follows a test's script.

A script takes what a request really shows, as `Seen`, and returns the next move:

    model.script = in_turn(Shell("ls"), "Done.")
    model.script = lambda seen: Load("greet") if "greeting" in seen.skills["greet"] else "No."
"""

import json
import re
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from uuid import uuid4

from support import LoopbackServer

KEY = "test-key-5f0c1d2e9a7b"
# Each call has these tokens. The input includes the cached ones.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 60, 10


class Shell(NamedTuple):
    """Run a command, with whichever tool the program offers for that."""

    command: str


class Load(NamedTuple):
    """Use a skill, in the program's own way."""

    skill: str


class Call(NamedTuple):
    """Call a tool by its name. Text in place of arguments makes it one of Codex's custom tools."""

    name: str
    arguments: dict | str
    namespace: str | None = None


class Status(NamedTuple):
    """Fail with this status."""

    code: int


class Seen:
    """What one request shows the model."""

    def __init__(self, body):
        self.body = body
        self.is_claude = "messages" in body
        self.items = body["messages"] if self.is_claude else body["input"]
        self.text = "\n".join(_strings(body))

    @property
    def prompts(self):
        """The user's own messages."""
        messages = [item for item in self.items if item.get("role") == "user"]
        texts = [block["text"] for each in messages for block in _blocks(each) if "text" in block]
        added = ("<system-reminder>", "<environment_context>", "<skill>", "<image", "</image")
        added += ("# AGENTS.md", "Base directory for this skill", "[Image: ")
        return [text for text in texts if not text.startswith(added)]

    @property
    def prompt(self):
        return self.prompts[-1] if self.prompts else ""

    @property
    def results(self):
        """The text of each tool's result so far."""
        if self.is_claude:
            blocks = [block for item in self.items for block in _blocks(item)]
            found = [block["content"] for block in blocks if block["type"] == "tool_result"]
        else:
            found = [item["output"] for item in self.items if item["type"].endswith("_output")]
        return [_result_text(each) for each in found]

    @property
    def skills(self):
        """The description of each skill that is listed, by its name."""
        heading = "skills are available for use" if self.is_claude else "### Available skills"
        listing = self.text.partition(heading)[2].partition("</skills_instructions>")[0]
        return dict(re.findall(r"(?m)^- (\S+): ?(.*?) ?(?:\(file: .*\))?$", listing))

    @property
    def workspace(self):
        return re.search(r"(?:Primary working directory: |<cwd>)([^<\n]+)", self.text)[1]

    @property
    def has_scripts(self):
        """Whether Codex has its model call tools from JavaScript, as it does by default."""
        return "Run JavaScript code" in self.text

    def file_of(self, skill):
        """The path by which Codex lists a skill."""
        found = re.search(rf"(?m)^- {re.escape(skill)}: .*\(file: (\w+)/(.*)\)$", self.text)
        if found is None:
            return f".agents/skills/{skill}/SKILL.md"
        return re.search(rf"`{found[1]}` = `(.*)`", self.text)[1] + "/" + found[2]


def in_turn(*moves):
    """A script of one move after each result. A move may be a function of what was seen."""

    def script(seen):
        move = moves[min(len(seen.results), len(moves) - 1)]
        return move(seen) if callable(move) else move

    return script


class ScriptedModel(LoopbackServer):
    """Speaks Anthropic's Messages and OpenAI's Responses, and insists on KEY."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda seen: "Done."
        self.seen, self.headers = [], []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        seen = Seen(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.server.seen.append(seen)
        self.server.headers.append(self.headers)
        has_key = KEY in f"{self.headers['x-api-key']} {self.headers['authorization']}"
        move = self.server.script(seen) if has_key else Status(401)
        if isinstance(move, Status):
            error = {"type": "error", "error": {"type": "api_error", "message": "It is down."}}
            self._send(move.code, "application/json", json.dumps(error))
            return
        move = _as_call(move, seen)
        events = _message_events(move, seen) if seen.is_claude else _response_events(move, seen)
        text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        self._send(200, "text/event-stream", text)

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


def _as_call(move, seen):
    if isinstance(move, Load) and seen.is_claude:
        return Call("Skill", {"skill": move.skill})
    if isinstance(move, Load):
        move = Shell(f"cat {seen.file_of(move.skill)}")
    if not isinstance(move, Shell):
        return move
    if seen.is_claude:
        return Call("Bash", {"command": move.command})
    arguments = {"cmd": move.command}
    if seen.has_scripts:
        return Call("exec", f"text(await tools.exec_command({json.dumps(arguments)}));")
    return Call("exec_command", arguments)


def _message_events(move, seen):
    if isinstance(move, Call):
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": move.name, "input": {}}
        # In small pieces, as a provider sends them, so that paths are split.
        pieces = re.findall(r"(?s).{1,9}", json.dumps(move.arguments))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": move}]
    usage = {
        "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": 0,
    }
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    ending = {"stop_reason": "tool_use" if isinstance(move, Call) else "end_turn"}
    return [
        {
            "type": "message_start",
            "message": message | {"model": seen.body["model"], "usage": usage},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _response_events(move, seen):
    if not isinstance(move, Call):
        part = {"type": "output_text", "text": move}
        item = {"type": "message", "role": "assistant", "content": [part]}
    elif isinstance(move.arguments, str):
        item = {"type": "custom_tool_call", "name": move.name, "input": move.arguments}
    else:
        item = {"type": "function_call", "name": move.name, "arguments": json.dumps(move.arguments)}
        item |= {"namespace": move.namespace} if move.namespace else {}
    if isinstance(move, Call):
        item["call_id"] = f"call_{uuid4().hex}"
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    response = {"id": f"resp_{uuid4().hex}", "model": seen.body["model"]}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"output": [item], "usage": usage}},
    ]


def _blocks(item):
    content = item.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _result_text(result):
    """A tool's own output, without what Codex puts round it."""
    text = result if isinstance(result, str) else "".join(each.get("text", "") for each in result)
    if re.match(r"Script completed|Chunk ID|Wall time", text):
        text = text.partition("Output:")[2].removeprefix("\n")
    if text.startswith('{"chunk_id"'):
        return json.JSONDecoder().raw_decode(text)[0]["output"]
    return text


def _strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []
