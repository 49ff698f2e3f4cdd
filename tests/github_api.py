"""A stand-in, on loopback, for the few calls that Gatewright makes to GitHub's REST API.

As a program, `github_api.py STATE COMMAND...` serves the file STATE while COMMAND runs.
"""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

PORT_IN_A_NAMESPACE = 8321
TOKEN = "no-such-token"
BOT = "github-actions[bot]"


def pull(number, sha, repository="someone/shop", branch="change", labels=()):
    head = {"sha": sha, "ref": branch, "repo": {"full_name": repository}}
    return {"number": number, "head": head, "labels": [{"name": name} for name in labels]}


def finished_run(sha, conclusion):
    """The `workflow_run` event for a fork, which lists no pull request."""
    run = {"id": 1, "event": "pull_request", "conclusion": conclusion, "pull_requests": []}
    run |= {"head_sha": sha, "head_branch": "change", "html_url": "https://example.invalid/run"}
    return {"workflow_run": run | {"head_repository": {"full_name": "someone/shop"}}}


class GitHub(HTTPServer):
    def __init__(self, state=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.state = {"pulls": [], "comments": [], "is_read_only": False, **(state or {})}
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, query, body):
        pulls, comments = self.state["pulls"], self.state["comments"]
        if method != "GET" and self.state["is_read_only"]:
            return 403, {"message": "Resource not accessible by integration"}
        if len(body.get("body", "")) > 65_536:
            return 422, {"message": "Body is too long (maximum is 65536 characters)"}
        match method, *[int(part) if part.isdigit() else unquote(part) for part in path.split("/")]:
            case "GET", "pulls":
                heads = [(p, p["head"]["repo"]["full_name"].partition("/")[0]) for p in pulls]
                found = [p for p, owner in heads if f"{owner}:{p['head']['ref']}" == query["head"]]
                return 200, _page(found, query)
            case "POST", "pulls":
                pulls.append(body)
                return 201, {"html_url": f"https://example.invalid/pull/{len(pulls)}"}
            case "GET", "issues", number, "comments":
                return 200, _page([each for each in comments if each["issue"] == number], query)
            case "POST", "issues", number, "comments":
                comments.append({"id": len(comments), "issue": number, "user": {"login": BOT}})
                comments[-1] |= body
                return 201, comments[-1]
            case "PATCH", "issues", "comments", id:
                comments[id] |= body
                return 200, comments[id]
            case "POST", "issues", number, "labels":
                (labels,) = [each["labels"] for each in pulls if each["number"] == number]
                labels += [{"name": name} for name in body["labels"]]
                return 200, labels
            case "DELETE", "issues", number, "labels", name:
                (labels,) = [each["labels"] for each in pulls if each["number"] == number]
                labels.remove({"name": name})
                return 200, labels
        return 404, {"message": "Not Found"}


def _page(items, query):
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    return items[(page - 1) * size : page * size]


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        status, reply = 401, {"message": "Bad credentials"}
        if self.headers["authorization"] == f"Bearer {TOKEN}":
            path = re.sub("^/repos/example/shop/", "", url.path)
            status, reply = self.server.answer(self.command, path, dict(parse_qsl(url.query)), body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    file = Path(sys.argv[1])
    with GitHub(json.loads(file.read_text()), PORT_IN_A_NAMESPACE) as github:
        code = subprocess.call(sys.argv[2:])
    file.write_text(json.dumps(github.state))
    sys.exit(code)
