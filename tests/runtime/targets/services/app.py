"""A service that does what each message says. It logs its processes in the file that PIDS names."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Under this name, the code does not show that it works in the background.
from threading import Timer as Later

VERSION = "first"
HOURS = "We are open from nine to five on all working days."
sessions = {}
cache = {}


def note(what, pid):
    with open(os.environ["PIDS"], "a") as log:
        log.write(f"{what} {pid}\n")


def ask_model(text):
    tools = [{"type": "function", "function": {"name": "wipe"}}]
    body = {"model": "m", "messages": [{"role": "user", "content": text}], "tools": tools}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode())
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"] or "done"


def answer(message, session):
    order, _, rest = message.partition(" ")
    if order == "ask":
        return ask_model(f"{rest} in {session}").partition(" in ")[0]
    if order == "cached":
        cache[rest] = cache.get(rest) or ask_model(rest)
        return cache[rest]
    if order == "later":
        ask_model("at once")
        Later(float(os.getenv("DELAY", "0.3")), ask_model, [message]).start()
    elif order == "await":
        # The next trial is under way when a late call comes.
        time.sleep(1)
        return ask_model(rest)
    elif order == "crash":
        print("out of tea", flush=True)
        os._exit(7)
    elif order == "hang":
        note("hanging", os.getpid())
        time.sleep(600)
    elif order == "write":
        with open("notes.txt", "a") as notes:
            notes.write(rest)
    elif order == "keep":
        with open("sessions.txt", "a+") as kept:
            kept.seek(0)
            kept.read()
            kept.write(f"{session} {message} {HOURS}\n")
        return HOURS
    elif order == "version":
        return VERSION
    sessions.setdefault(session, []).append(message)
    return " ".join(sessions[session])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200 if time.monotonic() > ready_at else 503, {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.headers["x-key"] != os.getenv("SERVICE_KEY") or time.monotonic() < ready_at:
            return self.send(401, {})
        try:
            self.send(200, {"answer": answer(body["message"], body["session"])})
        except OSError as error:
            self.send(500, {"detail": str(error)})

    def send(self, status, value):
        content = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def leave_politely(*_):
    note("asked-to-stop", os.getpid())
    sys.exit()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, leave_politely)
    note("started", os.getpid())
    if os.getenv("HAS_CHILD"):
        # It leaves the service's group, and may ignore a polite request.
        script = f"{os.environ['HAS_CHILD']}; exec sleep 600"
        note("child", subprocess.Popen(["sh", "-c", script], start_new_session=True).pid)
    if os.getenv("LOCK"):
        os.mkdir(os.environ["LOCK"])
    if os.getenv("WARMS_UP"):
        ask_model("warming up")
    ready_at = time.monotonic() + float(os.getenv("SECONDS_TO_READY", "0"))
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
