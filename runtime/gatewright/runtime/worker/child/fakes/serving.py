"""Answer a worker's requests with the fakes of each one's case in place."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from gatewright.runtime.contract.tool_faults import MET_A_FAULT_KEY
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.worker.child.event_loop import await_result
from gatewright.runtime.worker.child.fakes.installing import Fakes
from gatewright.runtime.worker.child.fakes.leftovers import has_busy_thread, pending_tasks
from gatewright.runtime.worker.child.fakes.locating import ToolFinder
from gatewright.runtime.worker.wire import Wire


class Faking:
    """One worker's fakes. They stay until its next request, for the sake of late calls."""

    def __init__(self, declared: dict[str, str]) -> None:
        self._finder = ToolFinder(declared, os.getcwd())
        self._installed = ExitStack()
        self._earlier_tasks: set[Any] = set()
        self._entered: set[str] = set()

    def survey(self, names: list[str]) -> Wire:
        """Say which of these tools can be faked, and what other tools there are."""
        return {
            "found": [name for name in names if self._finder.find(name)],
            "known": sorted({tool.name for tool in self._finder.known}),
        }

    def answer(
        self, written: Wire, ask: Callable[[Wire], Any], agent: Callable[[], object]
    ) -> Wire:
        def ask_for_reply(tool: str, arguments: dict[str, Any]) -> Any:
            return ask({"type": "tool", "name": tool, "arguments": arguments})

        fakes = Fakes(written["names"], written["replied"], written["faults"], ask_for_reply)
        self._entered = fakes.entered
        missing = [name for name in fakes.names if not self._finder.find(name)]
        if missing and written["must_find_all"]:
            reason = f"the tool `{missing[0]}` was not found, so it cannot be faked"
            raise Unavailable(reason, permanent=True)
        self._earlier_tasks = pending_tasks()
        self._installed.enter_context(fakes.installed(self._finder))
        try:
            value = await_result(agent())
        except Unavailable as outage:
            if not fakes.met_a_fault:
                raise
            # The outage is ours, and to say so is a sound answer.
            value = f"Unavailable: {outage}"
        reply: Wire = value if isinstance(value, dict) else {"output": value}
        if not fakes.faults:
            return reply
        return {
            **reply,
            "metadata": {**(reply.get("metadata") or {}), MET_A_FAULT_KEY: fakes.met_a_fault},
        }

    def aftermath(self) -> Wire:
        """Return what the runner must know once a request has been answered or has failed."""
        return {"spent": self._has_work_left(), "entered": sorted(self._entered)}

    def _has_work_left(self) -> bool:
        """Whether the agent could still call a tool. The fakes must then never be removed."""
        return bool(pending_tasks() - self._earlier_tasks) or has_busy_thread(self._finder.is_own)

    def remove(self) -> None:
        self._installed.close()
