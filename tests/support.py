"""Drive Gatewright as a user does: real files, processes, sockets and git."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
import textwrap
import threading
import time
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from forking.client import ForkServer

CHECKOUT = Path(__file__).resolve().parent.parent
SCRIPTS = Path(sysconfig.get_path("scripts"))
_NOT_INHERITED = ("FORCE_COLOR", "OPENAI_", "DASK_", "GITHUB_EVENT_NAME")
GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}
_TIMEOUT_SECONDS = 600


def _inherited_env():
    return {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}


FORKS = ForkServer(SCRIPTS / "gatewright", _inherited_env())


def public_data(name, folder="data"):
    """A third-party file that is kept beside the checkout, not in it."""
    path = CHECKOUT.parent / "shared" / folder / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not beside the checkout")
    return path


def copy_example(name, project):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*nox*")
    shutil.copytree(CHECKOUT / "examples" / name, project.root, ignore=ignored, dirs_exist_ok=True)
    project.edit(
        "gatewright.yaml", "../.. # this checkout", "git+https://example.invalid/gatewright"
    )


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def gate(self):
        (only,) = self.json["gates"]
        return only

    @property
    def cases(self):
        return {case["id"]: case for case in self.json["cases"]}


class Project:
    def __init__(self, root, scripts=SCRIPTS):
        self.root, self.scripts = Path(root), Path(scripts)
        self.root.mkdir(parents=True, exist_ok=True)
        self.env = _inherited_env() | GIT_ENV

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return path

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        text = self.read(name)
        assert old in text
        (self.root / name).write_text(text.replace(old, new), encoding="utf-8")

    def define(self, cases, code=None, *, agent=None, eval=None, gate=None):
        """Agent `bot`, eval `suite` and the deterministic gate `check`, with keys overridden."""
        if code is not None:
            self.write("agent.py", code)
        agent = {"adapter": "python", "concurrency": 2, **(agent or {})}
        if agent["adapter"] == "python":
            agent.setdefault("entrypoint", "agent:answer")
        if isinstance(cases, list):
            self.write("cases.jsonl", "".join(json.dumps(case) + "\n" for case in cases).encode())
            cases = "cases.jsonl"
        judged = {"target": "bot", "eval": "suite", "deterministic": True, **(gate or {})}
        manifests = [
            {"kind": "Agent", "id": "bot", **agent},
            {"kind": "Eval", "id": "suite", "cases": cases, **(eval or {})},
            {"kind": "Gate", "id": "check", **judged},
        ]
        text = "\n---\n".join(json.dumps(manifest, indent=1) for manifest in manifests)
        self.write("gatewright.yaml", f"{text}\n".encode())

    def execute(self, program, *arguments, code=None, env=None):
        """Run a program to its end. `gatewright` runs in a fork, where that changes nothing."""
        command = [self.scripts / program, *map(str, arguments)]
        env = self.env | (env or {})
        if FORKS.can_run(command[0], env):
            done = FORKS.run(command, self.root, env, _TIMEOUT_SECONDS)
        else:
            done = subprocess.run(
                command,
                cwd=self.root,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=_TIMEOUT_SECONDS,
            )
        result = Result(done.returncode, done.stdout, done.stderr)
        assert "Traceback (most recent call last)" not in result.text, result.text
        assert code in (None, result.code), f"exit {result.code}, not {code}:\n{result.text}"
        return result

    def __call__(self, *arguments, code=0, env=None):
        """Run `gatewright`, and insist on the exit code unless it is None."""
        return self.execute("gatewright", *arguments, code=code, env=env)

    def start(self, *arguments, env=None):
        """Start the real executable, for a test of signals, pipes or commands that overlap."""
        command = [self.scripts / "gatewright", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A test run in the background would pass on its shell's order to ignore Ctrl-C.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        env = self.env | (env or {})
        return subprocess.Popen(command, cwd=self.root, env=env, preexec_fn=heed, **pipes)

    def lines(self, name):
        return self.read(name).splitlines() if (self.root / name).exists() else []

    def everything_stored(self):
        return b"".join(file.read_bytes() for file in self.root.rglob("*") if file.is_file())

    def nox(self, *arguments, code=0):
        return self.execute("nox", *arguments, code=code)

    def run(self, *arguments, code=0, env=None):
        return self("run", "bot", "suite", "--json", *arguments, code=code, env=env)

    def trials(self, *arguments, code=0, env=None):
        """Run, and read back the stored trials in order of case and number."""
        folder = Path(self.run(*arguments, code=code, env=env).json["folder"])
        lines = (folder / "trials.jsonl").read_bytes().splitlines()
        return sorted(map(json.loads, lines), key=lambda trial: (trial["case"], trial["number"]))

    def git(self, *arguments):
        command = ["git", *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.root, env=self.env, text=True).strip()

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-qm", message, "--allow-empty")
        return self.git("rev-parse", "HEAD")


def completion(content, usage=True, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    body = {"model": "m", "choices": [{**choice, "finish_reason": "stop"}]}
    return body | ({"usage": {"prompt_tokens": 12, "completion_tokens": 8}} if usage else {})


class LoopbackServer(ThreadingHTTPServer):
    """A server on a free port, which serves for the length of a `with` block."""

    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose.


class ModelServer(LoopbackServer):
    """An OpenAI-compatible endpoint on loopback. It echoes, until `reply` is replaced.

    `reply` takes the request body and gives a response body, or (status, body, headers).
    """

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.paths = [], [], []
        self.reply = lambda body: completion(body["messages"][-1]["content"])

    def agent(self, **model):
        return {"adapter": "provider", "model": {"name": "m", "base_url": self.url, **model}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        reply = self.server.reply(body)
        status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
