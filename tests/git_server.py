"""A private git host on loopback, with Git LFS. Each repository has a token of its own."""

import base64
import json
import os
import subprocess
from http.server import BaseHTTPRequestHandler

from support import LoopbackServer, Project


def basic(token):
    return "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()


class GitServer(LoopbackServer):
    def __init__(self, folder):
        super().__init__(_Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tokens = {}
        self.lfs_objects = {}

    def create(self, name, token):
        """Make an empty repository, and return its URL."""
        bare = Project(self.folder / f"{name}.git")
        bare.git("init", "-q", "--bare", "--initial-branch=main")
        bare.git("config", "http.receivepack", "true")
        self.tokens[bare.root.name] = token
        return f"{self.url}/{bare.root.name}"

    def logged_in(self):
        """Return the variables with which git may use every repository."""
        env = {"GIT_CONFIG_COUNT": str(len(self.tokens))}
        for number, (name, token) in enumerate(self.tokens.items()):
            env[f"GIT_CONFIG_KEY_{number}"] = f"http.{self.url}/{name}.extraheader"
            env[f"GIT_CONFIG_VALUE_{number}"] = f"Authorization: {basic(token)}"
        return env


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        _, name, path = self.path.split("/", 2)
        if "authorization" not in self.headers:
            self._reply(401, b"", {"WWW-Authenticate": "Basic"})
        elif self.headers["authorization"] != basic(self.server.tokens[name]):
            self._reply(404, b"", {})
        elif path.startswith("info/lfs/"):
            self._serve_lfs(name, path.removeprefix("info/lfs/"), body)
        else:
            self._serve_git(body)

    def _serve_lfs(self, name, path, body):
        objects = self.server.lfs_objects
        if path == "objects/batch":
            request = json.loads(body)
            for wanted in request["objects"]:
                href = f"{self.server.url}/{name}/info/lfs/{wanted['oid']}"
                wanted["actions"] = {request["operation"]: {"href": href}}
            content = json.dumps({"objects": request["objects"]}).encode()
            self._reply(200, content, {"Content-Type": "application/vnd.git-lfs+json"})
        elif self.command == "PUT":
            objects[path] = body
            self._reply(200, b"", {})
        else:
            self._reply(200 if path in objects else 404, objects.get(path, b""), {})

    def _serve_git(self, body):
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        self._reply(200, content, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    def _reply(self, status, content, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = _serve

    def log_message(self, *arguments):
        pass
