"""What the events of Codex say.

Most of its models call tools from a script, which is all that the gateway sees. What such a script
ran is told by the events, and for a subagent by the log of its thread. Only the logs tell which
script it was.
"""

import json
import re
import shlex
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.protocols.base import UNREADABLE, tool_calls_in
from gatewright.runtime.interface.seams import Event, ToolCall
from gatewright.runtime.targets.coding.driver import Outcome, ProgramEvent, Session
from gatewright.runtime.traces.content import text_of
from gatewright.runtime.workspaces import trees

Item = dict[str, Any]

_LOGGED_CALL = re.compile(rb'"type":"(?:item_completed|custom_tool_call|function_call)"')


class _Call(NamedTuple):
    """A call that Codex has carried out."""

    step: Event
    # The names that it has if the model made it directly.
    direct_names: tuple[str, ...]


class _LoggedCall(NamedTuple):
    """A call in the log of a thread."""

    call: _Call
    thread: str
    # The index of the step during which it ended, which is the model's latest call in that thread.
    during: int | None


def thread_id(events: Sequence[ProgramEvent]) -> str | None:
    """Return the id by which the conversation is resumed."""
    return next((str(event["thread_id"]) for event in events if "thread_id" in event), None)


def outcome(events: Sequence[ProgramEvent]) -> Outcome:
    """Return the last message of a turn that was completed, or else the last error."""
    if any(event.get("type") == "turn.completed" for event in events):
        messages = [item for item in _items(events) if item.get("type") == "agent_message"]
        return Outcome(str(messages[-1].get("text") or "") if messages else "")
    errors = [str(event.get("message")) for event in events if event.get("type") == "error"]
    return Outcome(None, error=errors[-1] if errors else None)


def complete_steps(
    events: Sequence[ProgramEvent], session: Session, attempt: Attempt, first_step: int
) -> None:
    """Give the calls that the gateway saw their outcomes, and add those that scripts made."""
    steps = attempt.steps
    unclaimed = [
        index
        for index in range(first_step, len(steps))
        if steps[index].kind == "tool" and steps[index].node == attempt.node
    ]
    logged = list(_new_logged_calls(session, attempt))
    own_thread = thread_id(events)
    by_subagents = [each.call for each in logged if each.thread != own_thread]
    # The calls that the gateway did not see, by the index of the step that they follow.
    unseen: dict[int, list[Event]] = {}
    for call in [*_calls_in(_items(events)), *by_subagents]:
        during = _take_place(call, logged)
        index = next((index for index in unclaimed if _is_same(call, steps[index])), None)
        if index is not None:
            unclaimed.remove(index)
            steps[index] = _merged(call.step, steps[index])
            continue
        step = replace(call.step, node=attempt.node, observed=True)
        unseen.setdefault(len(steps) - 1 if during is None else during, []).append(step)

    # The gateway knows the steps of a workload's other members by their indexes.
    others = [index for index, step in enumerate(steps) if step.node != attempt.node]
    earliest = max([first_step - 1, *others]) + 1
    for index in sorted(unseen, reverse=True):
        place = max(index + 1, earliest)
        steps[place:place] = unseen[index]


def _take_place(call: _Call, logged: list[_LoggedCall]) -> int | None:
    """Take a call from among the logged ones, and return the step during which it ended."""
    for each in logged:
        if each.call.step.name != call.step.name:
            continue
        # The events and the logs list the changes of a patch in different forms.
        if call.step.name == "apply_patch" or each.call.step.arguments == call.step.arguments:
            logged.remove(each)
            return each.during
    return None


def _items(events: Sequence[ProgramEvent]) -> list[Item]:
    """Return each item in its last state, in the order in which they began."""
    items = [event["item"] for event in events if isinstance(event.get("item"), dict)]
    return list({item.get("id"): item for item in items}.values())


def _new_logged_calls(session: Session, attempt: Attempt) -> Iterator[_LoggedCall]:
    """Yield the calls in the logs of all threads that no earlier turn has had."""
    unpaired = {
        index: step
        for index, step in enumerate(attempt.steps)
        if step.kind == "tool" and step.node == attempt.node
    }
    during = None
    for record in _logged_records(session):
        with suppress(*UNREADABLE):
            event = record["payload"]
            if record["type"] == "response_item":
                during = _take_step(tool_calls_in([event])[0], unpaired)
            elif event["type"] == "item_completed":
                key = f"{event['item']['id']} {event.get('completed_at_ms')}"
                if key not in session.known_calls:
                    session.known_calls.add(key)
                    for call in _calls_in([event["item"]]):
                        yield _LoggedCall(call, event["thread_id"], during)


def _take_step(made: ToolCall, unpaired: dict[int, Event]) -> int | None:
    """Take the first step that is this call of the model's, and return its index."""
    for index, step in unpaired.items():
        if step.name == made.name and step.arguments == made.arguments:
            del unpaired[index]
            return index
    return None


def _logged_records(session: Session) -> Iterator[Any]:
    folder = ".codex/sessions"
    if not (trees.status_of(session.home, folder) and trees.is_real_folder(session.home / folder)):
        return
    for path, status in sorted(trees.walk(session.home / folder)):
        if not stat.S_ISREG(status.st_mode):
            continue
        with suppress(OSError), (session.home / folder / path).open("rb") as lines:
            for line in lines:
                if _LOGGED_CALL.search(line):
                    with suppress(ValueError):
                        yield json.loads(line)


def _calls_in(items: Sequence[Item]) -> Iterator[_Call]:
    for item in items:
        with suppress(*UNREADABLE):
            # The events spell it `file_change`, and the logs `FileChange`.
            kind = item["type"].replace("_", "").lower()
            if kind == "commandexecution":
                yield _command_call(item)
            elif kind == "filechange":
                yield _patch_call(item)
            elif kind == "mcptoolcall":
                yield _server_call(item)


def _command_call(item: Item) -> _Call:
    command = item["command"]
    words = shlex.split(command) if isinstance(command, str) else command
    is_in_shell = len(words) == 3 and words[1] in ("-c", "-lc")
    step = Event("tool", "exec_command", {"cmd": words[2] if is_in_shell else shlex.join(words)})
    output = item.get("aggregated_output") or ""
    if item.get("exit_code"):
        step = replace(step, error=f"Exit code {item['exit_code']}\n{output}")
    elif item.get("status") != "in_progress":
        step = replace(step, result=output)
    return _Call(step, ("exec_command", "shell", "shell_command"))


def _patch_call(item: Item) -> _Call:
    step = Event("tool", "apply_patch", {"changes": item["changes"]}, result=item.get("status"))
    if item.get("status") == "failed":
        step = replace(step, result=None, error="the patch was not applied")
    return _Call(step, ("apply_patch",))


def _server_call(item: Item) -> _Call:
    name = f"mcp__{item['server']}__{item['tool']}"
    result = text_of(item["result"].get("content")) if item.get("result") else None
    step = Event("tool", name, item.get("arguments"), result)
    if item.get("status") == "failed":
        error = (item.get("error") or {}).get("message") or result
        step = replace(step, result=None, error=error or "the call failed")
    return _Call(step, (item["tool"], name, name.replace("-", "_")))


def _is_same(call: _Call, seen: Event) -> bool:
    """Return whether the gateway has seen the model make this call directly."""
    if seen.name not in call.direct_names:
        return False
    if call.step.name == "apply_patch":
        return True
    if call.step.name != "exec_command":
        return bool((seen.arguments or {}) == (call.step.arguments or {}))
    arguments = seen.arguments if isinstance(seen.arguments, dict) else {}
    command = arguments.get("cmd") or arguments.get("command") or ""
    if isinstance(command, list):
        return call.step.arguments["cmd"] in (command[-1], shlex.join(map(str, command)))
    return bool(command == call.step.arguments["cmd"])


def _merged(told: Event, seen: Event) -> Event:
    """Return the call as the model made it, with the outcome that Codex tells."""
    name = told.name if told.name.startswith("mcp__") else seen.name
    if told.result is None and told.error is None:
        return replace(seen, name=name)
    return replace(seen, name=name, result=told.result, error=told.error)
