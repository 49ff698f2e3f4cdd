"""Services on the standard library: one that is running, and one for Gatewright to start."""

import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from support import LoopbackServer

APP = Path(__file__).with_name("app.py").read_text()
BODY = {"session": "{session}", "message": "{input}"}
STARTED = {
    "adapter": "http",
    "start": ["python", "app.py"],
    "url": "http://127.0.0.1:{port}/chat",
    "body": BODY,
    "output": "answer",
}
EVENTS = "text/event-stream"


@dataclass
class Asked:
    method: str
    path: str
    headers: object
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


@dataclass
class Said:
    """A reply. Each of its `parts` is a chunk of its own."""

    parts: list
    type: str = "application/json"
    status: int = 200
    headers: dict = field(default_factory=dict)
    is_cut: bool = False


def said(value, **more):
    return Said([json.dumps(value)], **more)


def events(*values):
    return Said([f"data: {json.dumps(value)}\n\n" for value in values], EVENTS)


class RunningService(LoopbackServer):
    """It echoes the message as `answer`, until `reply` is replaced."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asked = []
        self.reply = lambda asked: said({"answer": asked.json["message"]})

    def agent(self, **keys):
        usual = {"adapter": "http", "url": f"{self.url}/chat", "body": BODY, "output": "answer"}
        return {key: value for key, value in (usual | keys).items() if value is not None}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"] or 0))
        asked = Asked(self.command, self.path, self.headers, content)
        self.server.asked.append(asked)
        reply = self.server.reply(asked)
        self.close_connection = True
        if reply is None:
            return
        self.send_response(reply.status)
        headers = {"content-type": reply.type, "transfer-encoding": "chunked", **reply.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for part in reply.parts:
            data = part.encode() if isinstance(part, str) else part
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if not reply.is_cut:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_PUT = do_POST

    def log_message(self, *arguments):
        pass


def cases_of(*inputs, **keys):
    """A case for each input, which is also its id. It passes unless the answer is rude."""
    checks = {"forbidden_terms": ["rude"]}
    return [{"id": text, "input": text, "checks": checks, **keys} for text in inputs]


def dialogue(*lines):
    """A case in which the user says these lines, and the last reply must hold all of them."""
    turns = []
    for line in lines:
        turns += [{"role": "user", "content": line}, {"role": "assistant", "expected": line}]
    path = {"path_id": "only", "turns": turns}
    return {"id": "talk", "dialogue": {"goal": "Talk", "paths": [path]}}


def outcomes(trials):
    """By case: the answer, or else the trial's status and the kind of its fault."""
    return {
        trial["case"]: trial["answer"]["output"]
        if "answer" in trial
        else (trial["status"], trial["fault"]["kind"])
        for trial in trials
    }


def faults(trials):
    return {trial["case"]: trial["fault"]["message"] for trial in trials if "fault" in trial}
