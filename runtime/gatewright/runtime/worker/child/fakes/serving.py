"""Answer a worker's requests with the fakes of each one's case in place."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from gatewright.runtime.contract.tool_faults import MET_A_FAULT_KEY
from gatewright.runtime.interface.context import Ask
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.worker.child.event_loop import await_result
from gatewright.runtime.worker.child.fakes.installing import TrialFakes
from gatewright.runtime.worker.child.fakes.leftovers import LeftoverWork
from gatewright.runtime.worker.child.fakes.locating import ToolFinder
from gatewright.runtime.worker.child.fakes.project_files import ProjectFiles
from gatewright.runtime.worker.child.fakes.tool_functions import ToolFunction
from gatewright.runtime.worker.child.json_values import as_json_or_name
from gatewright.runtime.worker.child.replies import as_reply
from gatewright.runtime.worker.wire import Wire


class WorkerFakes:
    """One worker's fakes. They stay until its next request, for the sake of late calls."""

    def __init__(self, declared_tools: dict[str, str], project_root: str) -> None:
        project = ProjectFiles(project_root)
        self._finder = ToolFinder(declared_tools, project)
        self._leftovers = LeftoverWork(project)
        self._installed = ExitStack()
        self._entered_tools: set[str] = set()

    def survey(self, names: list[str]) -> Wire:
        """Return which of these tools can be faked, and what other tools there are."""
        return {
            "found": [name for name in names if self._finder.find(name)],
            "known": sorted({tool.name for tool in self._finder.known_tools}),
        }

    def answer(self, case_fakes: Wire, ask: Ask, call_agent: Callable[[], object]) -> Wire:
        """Install a case's fakes, call the agent, and return its reply."""
        fakes = TrialFakes(
            deciding_arguments=case_fakes["replied"],
            faults=case_fakes["faults"],
            ask_for_reply=partial(_ask_for_reply, ask),
        )
        self._entered_tools = fakes.entered_tools
        functions = self._find_functions(case_fakes["names"], case_fakes["must_find_all"])
        self._leftovers.start_trial()
        self._installed.enter_context(fakes.installed(functions))

        reply = _reply_of(call_agent, fakes)
        if not fakes.faults:
            return reply
        if "output" not in reply and "role" in reply:
            # This is a model's message, whose keys are not those of a reply.
            reply = {"output": reply}
        metadata = reply.get("metadata") or {}
        return {**reply, "metadata": {**metadata, MET_A_FAULT_KEY: fakes.met_a_fault}}

    def status(self) -> Wire:
        """Return what the runner must know once a request has been answered or has failed.

        A worker is spent if the agent could still call a tool, as its fakes must then stay.
        """
        return {"spent": self._leftovers.is_running(), "entered": sorted(self._entered_tools)}

    def remove(self) -> None:
        """Give the tools their own code back."""
        self._installed.close()

    def _find_functions(self, names: list[str], must_find_all: bool) -> list[ToolFunction]:
        """Return the functions of these tools. One of the names may be `*`."""
        functions = []
        for name in names:
            tool_functions = self._finder.find(name)
            if must_find_all and not tool_functions:
                reason = f"the tool `{name}` was not found, so it cannot be faked"
                raise Unavailable(reason, permanent=True)
            functions += tool_functions
        return functions


def _ask_for_reply(ask: Ask, tool: str, arguments: dict[str, Any]) -> Any:
    as_json = {name: as_json_or_name(value) for name, value in arguments.items()}
    return ask({"type": "tool", "name": tool, "arguments": as_json})


def _reply_of(call_agent: Callable[[], object], fakes: TrialFakes) -> Wire:
    try:
        value = as_reply(await_result(call_agent()))
    except Unavailable as outage:
        if not fakes.met_a_fault:
            raise
        # The case's fault caused the outage, and to say so is a sound answer.
        value = f"Unavailable: {outage}"
    return value if isinstance(value, dict) else {"output": value}
