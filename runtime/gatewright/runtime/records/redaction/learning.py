"""The secrets that come to light only while an agent runs.

The gateway sees the keys that it sends. The hooks in its process report each variable that it sets
and each file of settings that it opens, through a named pipe, so that no value touches a disk.
"""

import atexit
import json
import os
import select
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.repository.paths import find_repository
from gatewright.runtime.records.redaction.secret import Secret, is_distinctive
from gatewright.runtime.records.redaction.sources import KnownSecrets

_PIPE_BYTES = 2**16


class LearnedSecrets:
    """What this process has learned so far. It only grows."""

    def __init__(self) -> None:
        self._secrets: list[Secret] = []
        self._keys: set[str] = set()
        self._pipe: int | None = None
        self._pipe_path: str | None = None
        self._unfinished_line = b""
        self._new_reports: list[bytes] = []
        self._old_reports: set[bytes] = set()
        self._lock = threading.Lock()

    def add_key(self, key: str) -> None:
        """Note a key that an agent sent to a model, unless it is a stand-in such as `ollama`."""
        if key not in self._keys and is_distinctive(key):
            self._keys.add(key)
            self._secrets.append(Secret("secret", key))

    def pipe_path(self) -> str | None:
        """Return the pipe that hooks report to, or None on a system that has no such pipes."""
        if self._pipe is None and hasattr(os, "mkfifo"):
            with suppress(OSError):
                self._open_pipe()
        return self._pipe_path

    def so_far(self) -> list[Secret]:
        """Return the secrets in the order in which they were learned, with all that is reported."""
        if self._pipe is not None:
            with self._lock:
                # Asking is quicker than a read that fails, and this is done for every trial.
                if self._unread.poll(0):
                    self._read_pipe(self._pipe)
                while self._new_reports:
                    self._learn_from(self._new_reports.pop())
        return self._secrets

    def _open_pipe(self) -> None:
        folder = tempfile.mkdtemp(prefix="gatewright-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        path = os.path.join(folder, "reports")
        os.mkfifo(path, 0o600)
        # Open for writing too, it does not end when an agent closes it.
        pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._unread = select.poll()
        self._unread.register(pipe, select.POLLIN)
        self._pipe = pipe
        self._pipe_path = path
        threading.Thread(target=self._keep_reading, args=[self._pipe], daemon=True).start()

    def _keep_reading(self, pipe: int) -> None:
        """Empty the pipe as it fills, so that no agent ever waits to write."""
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        while waiting.poll():
            with self._lock:
                self._read_pipe(pipe)

    def _read_pipe(self, pipe: int) -> None:
        while True:
            try:
                content = os.read(pipe, _PIPE_BYTES)
            except BlockingIOError:
                return
            *lines, self._unfinished_line = (self._unfinished_line + content).split(b"\n")
            self._new_reports += [line for line in lines if line not in self._old_reports]
            self._old_reports.update(lines)

    def _learn_from(self, line: bytes) -> None:
        known = KnownSecrets()
        # Long reports of two processes may have been mixed up.
        with suppress(ValueError):
            match json.loads(line):
                case {"variable": str(name), "value": str(value)}:
                    known.add_variables({name: value})
                case {"file": str(file), "root": str(root)}:
                    known.add_private_files([Path(file)], find_repository(Path(root)))
        self._secrets += known.secrets


learned = LearnedSecrets()
