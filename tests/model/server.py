"""A small real model behind llama-server, on loopback. By hand: `.ci/nox -s model-server`."""

import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
PROGRAM = TOOLS / "llama" / "bin" / "llama-server"
WEIGHTS = TOOLS / "model.gguf"
MODEL = "smollm2-135m"
HOST = "127.0.0.1"
OPTIONS = [
    *("--model", WEIGHTS, "--alias", MODEL, "--ctx-size", "2048", "--threads", "1"),
    *("--host", HOST, "--offline", "--no-ui", "--no-slots"),
    # Batching and prompt reuse change the rounding, and with it some answers at temperature 0.
    *("--parallel", "1", "--no-cache-prompt", "--cache-ram", "0"),
]


@contextmanager
def serve(port=0, options=()):
    """Yield the base URL of a server that is ready. Port 0 means any free one."""
    for needed in (PROGRAM, WEIGHTS):
        if not needed.exists():
            raise FileNotFoundError(f"{needed} is missing: run `.ci/nox -s model`")
    # For a chosen port too: another server there would answer the health check.
    with socket.create_server((HOST, port)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile() as log:
        # No inherited variables: LLAMA_ARG_* ones would add options.
        command = [PROGRAM, *OPTIONS, *options, "--port", str(port)]
        process = subprocess.Popen(
            command, env={}, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            if not _becomes_ready(process, port):
                log.seek(0)
                raise RuntimeError(f"llama-server did not start:\n{log.read().decode()}")
            yield f"http://{HOST}:{port}/v1"
        finally:
            process.kill()
            process.wait()


def _becomes_ready(process, port):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return True
        time.sleep(0.1)
    return False


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serve(*map(int, sys.argv[1:2])) as url:
        print(f'model: {{name: {MODEL}, base_url: "{url}"}}', flush=True)
        signal.pause()
