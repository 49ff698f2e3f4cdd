"""A provider on loopback that gives scripted replies, and a client for agents to call it with."""

import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from support import LoopbackServer

from .replies import chat

# Saved as `client.py` beside an agent. Like an SDK, it reads its URL when it is imported.
CLIENT = '''
    import json, os, urllib.error, urllib.request

    URLS = dict(os.environ)

    def opened(variable, path, body, headers=None, timeout=None):
        url = URLS.get(variable, variable).rstrip("/") + path
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"content-type": "application/json", **(headers or {})}
        request = urllib.request.Request(url, content, headers)
        return urllib.request.urlopen(request, timeout=timeout)

    def post(*request, **options):
        """Return the text of the reply, or the status and the text of an error."""
        try:
            return opened(*request, **options).read().decode()
        except urllib.error.HTTPError as error:
            return f"{error.code} {error.read().decode()}"

    def ask(text, variable="OPENAI_BASE_URL", model="m", system=None, **options):
        messages = [{"role": "system", "content": system}] if system else []
        body = {"model": model, "messages": [*messages, {"role": "user", "content": text}]}
        path = "/v1/messages" if "ANTHROPIC" in variable else "/chat/completions"
        return post(variable, path, body, **options)
'''
# An agent whose input lists the calls to make.
SCRIPTED = """
    from client import post
    def answer(calls):
        return "\\n".join(post(*call) for call in calls)
"""


@dataclass
class Received:
    path: str
    headers: dict
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)


@dataclass
class Failure:
    status: int
    body: object = field(default_factory=dict)
    # So that retries take no time.
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})


class Provider(LoopbackServer):
    """`reply` takes a Received. It gives a JSON object, a Failure, or the parts of a stream."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []
        self.reply = lambda request: chat("ok")

    def in_turn(self, *replies):
        waiting = iter(replies)
        self.reply = lambda request: next(waiting)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, content)
        self.server.received.append(request)
        reply = self.server.reply(request)
        if isinstance(reply, Failure):
            self._send(reply.status, reply.body, reply.headers)
        elif isinstance(reply, dict):
            self._send(200, reply, {"x-request-id": "request-1"})
        else:
            self._stream(reply)

    do_GET = do_POST

    def _send(self, status, body, headers):
        content = json.dumps(body).encode()
        self._start(status, "application/json", {"content-length": len(content), **headers})
        self.wfile.write(content)

    def _stream(self, parts):
        self._start(200, "text/event-stream", {"transfer-encoding": "chunked"})
        for part in parts:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part.encode()), part.encode()))
        self.wfile.write(b"0\r\n\r\n")

    def _start(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"content-type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass
