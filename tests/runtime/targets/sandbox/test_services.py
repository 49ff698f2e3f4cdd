from confining import needs_bubblewrap

pytestmark = needs_bubblewrap

SERVICE = """
import json, os, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["content-length"])))["text"]
        if text == "crash":
            os._exit(7)
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        said = json.load(urllib.request.urlopen(url, body.encode()))["choices"][0]["message"]
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        reply = f"{said['content']} {os.path.exists('cases.jsonl')}"
        self.wfile.write(json.dumps({"reply": reply}).encode())

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def test_a_started_service_is_confined_and_still_answers(project, server):
    project.write("service.py", SERVICE)
    agent = {
        "adapter": "http",
        "start": ["python", "service.py"],
        "url": "http://127.0.0.1:{port}/chat",
        "body": {"text": "{input}"},
        "output": "reply",
        "sandbox": "bubblewrap",
    }
    cases = [{"id": text, "input": text, "expected": text} for text in ("a", "b", "crash")]
    project.define(cases, agent=agent)
    first, second, crashed = project.trials(env={"OPENAI_BASE_URL": server.url})
    assert [first["answer"]["output"], second["answer"]["output"]] == ["a False", "b False"]
    assert crashed["status"] == "error"
    assert "exited with status 7" in crashed["fault"]["message"]
