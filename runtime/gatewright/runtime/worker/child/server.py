"""Carry out one task at a time, and send the runner its result."""

from __future__ import annotations

import time
from functools import cache, cached_property, partial
from importlib import import_module

from gatewright.runtime.worker.child.event_loop import await_result, loop_in_use
from gatewright.runtime.worker.child.log import flush_log, report_failure
from gatewright.runtime.worker.child.replies import as_reply
from gatewright.runtime.worker.child.stragglers import Stragglers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from gatewright.runtime.interface.context import Ask
    from gatewright.runtime.worker.child.agent import LoadedAgent
    from gatewright.runtime.worker.child.channel import Channel
    from gatewright.runtime.worker.child.fakes.serving import WorkerFakes
    from gatewright.runtime.worker.wire import Wire

    # Takes a task and the way to ask the runner for something, and returns the task's result.
    _Handler = Callable[[Wire, Ask], object]

# The module and the function for each kind of task that needs no agent. See `parent.tasks`.
_HANDLERS = {
    "describe_tool": ("tools", "describe_tool"),
    "call_tool": ("tools", "call_tool"),
    "grade": ("scorers", "grade"),
    "host_attachments": ("attachments", "host_attachments"),
    "import": ("loading", "import_entry_point"),
    "check_pack_parts": ("packs", "check_parts"),
    "list_packs": ("packs", "list_packs"),
}


class TaskServer:
    """The tasks' side of a worker that has started, with an agent or without one."""

    def __init__(self, channel: Channel, agent: LoadedAgent | None, project_root: str) -> None:
        self._project_root = project_root
        self._channel = channel
        self._agent = agent
        self._stragglers = Stragglers(loop_in_use())
        self._has_faked = False

    def serve(self, task: Wire) -> bool:
        """Carry out a task and send its result. Return whether that was instant."""
        if task["task"] != "answer_all":
            return self._serve_one(task)
        requests = task["requests"]
        for index, (input, turns, trial, seed, key) in enumerate(requests):
            request = {"input": input, "turns": turns, "trial": trial, "seed": seed, "key": key}
            request["task"] = "answer"
            request["serial"] = task["serial"] + index
            if not self._serve_one(request, has_next=index + 1 < len(requests)):
                return False
        return True

    def _serve_one(self, task: Wire, *, has_next: bool = False) -> bool:
        self._channel.begin(task["serial"])
        ask = partial(self._channel.ask, task["serial"])
        if self._has_faked:
            self._fakes.remove()
        if "fakes" in task or task["task"] == "survey_tools":
            self._serve_with_fakes(task, ask)
            return False
        try:
            handler = self._handler_for(task["task"])
            started = time.perf_counter()
            value = handler(task, ask)
            if not isinstance(value, str):
                value = await_result(value)
            latency = time.perf_counter() - started
            self._channel.exit_if_forked()
            # Work that the agent has left running may yet change what it returned.
            if type(value) is not str and task["task"] == "answer":
                value = as_reply(value)
            text = self._channel.encode(value)
            self._wait_for_stragglers(ask)
            flush_log()
            return self._channel.send_value(text, latency, has_next=has_next)
        except BaseException as error:
            self._channel.exit_if_forked(error)
            self._channel.send_done(report_failure(error))
            return False

    def _handler_for(self, kind: str) -> _Handler:
        if kind == "answer" and self._agent:
            return self._agent.answer
        return _import_handler(kind)

    def _wait_for_stragglers(self, ask: Ask) -> None:
        # A tool's tasks are left running, since the wait would count as the agent's time.
        loop = loop_in_use() if self._agent else None
        if self._stragglers.find(loop):
            self._stragglers.wait(partial(ask, {"type": "answered"}))

    def _serve_with_fakes(self, task: Wire, ask: Ask) -> None:
        """Answer with the case's fakes in place, or only say which tools could be faked."""
        self._has_faked = True
        fakes = self._fakes
        case_fakes = task.pop("fakes", None)
        try:
            # The first search for a tool is slow, and is not the agent's time.
            value = fakes.survey(case_fakes["names"] if case_fakes else task["names"])
            started = time.perf_counter()
            if case_fakes:
                call_agent = partial(self._handler_for("answer"), task, ask)
                value = fakes.answer(case_fakes, ask, call_agent)
            flush_log()
            latency = time.perf_counter() - started
            self._channel.send_done({"value": value, "latency": latency, **fakes.status()})
        except BaseException as error:
            self._channel.exit_if_forked(error)
            self._channel.send_done(report_failure(error) | fakes.status())

    @cached_property
    def _fakes(self) -> WorkerFakes:
        from gatewright.runtime.worker.child.fakes.serving import WorkerFakes

        assert self._agent, "only an agent's tools are faked"
        return WorkerFakes(self._agent.declared_tools, self._project_root)


@cache
def _import_handler(kind: str) -> _Handler:
    module, function = _HANDLERS[kind]
    handler: _Handler = getattr(import_module(f"{__package__}.{module}"), function)
    return handler
