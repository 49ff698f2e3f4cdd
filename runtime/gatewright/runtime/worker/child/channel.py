"""The worker's end of its conversation with the runner. `worker.wire` describes the messages."""

from __future__ import annotations

import itertools
import json
import os
import signal
import sys
import threading
from json.encoder import encode_basestring

from gatewright.runtime.worker.child.json_values import as_json_value
from gatewright.runtime.worker.child.log import (
    flush_log,
    redirect_prints,
    report_failure,
    take_has_printed,
)
from gatewright.runtime.worker.wire import Wire, outage_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# Too short to have called a model or any other service.
_INSTANT_SECONDS = 0.001
_INSTANT_CHARACTERS = 4096
# The runner refuses deep nesting, and must not do so in the middle of a burst.
_INSTANT_CONTAINERS = 50


class Channel:
    """The standard streams, moved to where the agent's own reads and prints cannot reach."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        self._descriptors = [self._input.fileno(), self._output.fileno()]
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        redirect_prints()

        self._writing = threading.Lock()
        self._encode_json = json.JSONEncoder(ensure_ascii=False).encode
        self._question_ids = itertools.count()
        # One thread at a time reads for all, and leaves each message here under its id.
        self._arrived: dict[int | None, Wire] = {}
        self._arrival = threading.Condition()
        self._is_reading = False

        # That of the open task.
        self.serial = 0
        self._has_asked = False
        # The traceback of an import that failed in the open task, and that a framework caught.
        self.failed_import: str | None = None
        self._process_id = os.getpid()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disconnect)

    def exit_if_forked(self, error: BaseException | None = None) -> None:
        """End a fork that has come back from the user's code, as the end of a script would."""
        if os.getpid() == self._process_id:
            return
        status = 0
        if isinstance(error, SystemExit):
            status = error.code if isinstance(error.code, int) else int(error.code is not None)
        elif error:
            report_failure(error)
            status = 1
        flush_log()
        os._exit(status)

    def receive_tasks(self) -> list[Wire]:
        """Wait for the next burst of tasks."""
        tasks: list[Wire] = self._receive(None)["tasks"]
        return tasks

    def send_done(self, outcome: Wire) -> None:
        """End the open task with this value, error or outage."""
        self.exit_if_forked()
        if self.failed_import:
            outcome = {"failed_import": self.failed_import} | outcome
            self.failed_import = None
        self._write(self.encode({"type": "done", "serial": self.serial, **outcome}))

    def encode(self, value: object) -> str:
        """Return a value as JSON. Text is encoded far faster alone than inside a mapping."""
        if type(value) is str:
            return encode_basestring(value)
        return self._encode_json(as_json_value(value))

    def begin(self, serial: int) -> None:
        """Open the task with this serial number."""
        self.serial = serial
        self._has_asked = False

    def send_value(self, text: str, latency: float, *, has_next: bool = False) -> bool:
        """End the open task with a value's JSON. Return whether it was quick, short and silent.

        If the task `has_next` requests, such a value goes as an early answer, and leaves it open.
        """
        is_instant = (
            not take_has_printed()
            and latency < _INSTANT_SECONDS
            and len(text) < _INSTANT_CHARACTERS
            and (text[0] == '"' or text.count("[") + text.count("{") < _INSTANT_CONTAINERS)
            and not (has_next and (self._has_asked or self.failed_import))
        )
        if is_instant and has_next:
            self._write(f"[{self.serial},{text},{latency:.6f}]")
            return True
        mark = ',"instant":true' if is_instant else ""
        fields = f'"serial":{self.serial},"value":{text},"latency":{latency:.6f}{mark}'
        if self.failed_import:
            fields += f',"failed_import":{self.encode(self.failed_import)}'
            self.failed_import = None
        self._write(f'{{"type":"done",{fields}}}')
        return is_instant

    def ask(self, serial: int, question: Wire) -> Any:
        """Ask the runner for something within the task of this serial number, from any thread."""
        if os.getpid() != self._process_id:
            raise RuntimeError("a forked process cannot use the context of its parent's trial")
        self._has_asked = True
        question_id = next(self._question_ids)
        self._write(self.encode(question | {"id": question_id, "serial": serial}))
        reply = self._receive(question_id)
        outage = outage_of(reply)
        if outage:
            raise outage
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply.get("result")

    def _disconnect(self) -> None:
        """Take the runner's pipes from a fork, which must neither answer nor read a task."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in self._descriptors:
            os.dup2(nowhere, descriptor, inheritable=False)
        os.close(nowhere)
        # The fork may close them, and give their numbers to other files before it forks again.
        self._descriptors = []

    def _write(self, line: str) -> None:
        content = line.encode(errors="replace") + b"\n"
        with self._writing:
            self._output.write(content)
            self._output.flush()

    def _receive(self, wanted_id: int | None) -> Wire:
        """Return the reply with this id, or for None the next burst."""
        while True:
            with self._arrival:
                self._arrival.wait_for(lambda: wanted_id in self._arrived or not self._is_reading)
                if wanted_id in self._arrived:
                    return self._arrived.pop(wanted_id)
                self._is_reading = True
            try:
                line = self._input.readline()
                if not line:
                    _quit()
                message = json.loads(line.decode())
                self._arrived[message.get("id")] = message
            finally:
                with self._arrival:
                    self._is_reading = False
                    self._arrival.notify_all()


def _quit() -> NoReturn:
    """End this process and all that it started, since the runner is gone."""
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(0)
