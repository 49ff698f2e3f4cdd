"""The items that a conversation is shown as, and the words for what its calls spent."""

from dataclasses import dataclass
from typing import Literal

from gatewright.output.figures import format_number
from gatewright.runtime.interface.seams import Event, Usage
from gatewright.runtime.records.chat_entries import value_text
from gatewright.runtime.records.conversation import Entry, tools_in
from gatewright.runtime.records.step_numbers import step_numbers
from gatewright.runtime.records.trial import NO_USAGE, Trial
from gatewright.runtime.scoring.marked_steps import marked_steps
from gatewright.spec.diagnostics import counted

# A `turn` is the heading of a dialogue's turn or of a workload's node. A `cut` stands for items
# that are left out.
ItemKind = Literal[
    "system", "tools", "user", "assistant", "reasoning", "model", "call", "handoff", "turn", "cut"
]
_NAMED_TOOLS = 8


@dataclass(slots=True)
class Item:
    """One message, model call, step or heading."""

    kind: ItemKind
    title: str
    # Of a tool call, its arguments.
    text: str = ""
    # A few words beside the title, such as tokens and time.
    note: str | None = None
    # The number by which reasons name it.
    step: int | None = None
    result: str | None = None
    # What is wrong with it.
    mark: str | None = None


def entry_item(entry: Entry) -> Item:
    """Return the item for an entry that is no step of the trial."""
    match entry.role:
        case "user" | "assistant" | "reasoning":
            return Item(entry.role, entry.role, entry.text)
        case "call":
            return Item("call", entry.tool or "tool", entry.text)
        case "result":
            return Item("call", entry.tool or "tool", result=entry.text)
        case "tools":
            return _tools_item(entry.text)
        case _:
            return Item("system", "system prompt", entry.text)


def step_items(trial: Trial) -> dict[int, Item]:
    """Return the tool calls and hand-offs of a trial, by their index in its trajectory."""
    if not trial.trajectory:
        return {}
    numbers = step_numbers(trial)
    marks = marked_steps(trial)
    return {
        index: _step_item(step, numbers.get(index), marks.get(index))
        for index, step in enumerate(trial.trajectory)
        if step.kind != "model"
    }


def model_item(
    name: str, usage: Usage | None, seconds: float | None, node: str | None, error: str | None
) -> Item:
    """Return the line about one model call."""
    facts = [f"in {node}"] if node else []
    facts += _spending(usage or NO_USAGE, seconds)
    return Item("model", name, note=" · ".join(facts) or None, mark=error)


def describe_spending(trial: Trial) -> str:
    """Return a trial's model calls, tokens, cost and time, as far as they are known."""
    if trial.conversation:
        calls = len(trial.conversation.calls)
    else:
        calls = sum(step.kind == "model" for step in trial.trajectory or ())
    facts = [counted(calls, "model call")] if calls else []
    if calls and trial.source != "live":
        facts[0] += f" ({trial.source})"
    return " · ".join(facts + _spending(trial.usage, trial.latency))


def _step_item(step: Event, number: int | None, mark: str | None) -> Item:
    item = Item("call", step.name, step=number, mark=mark)
    if step.kind == "delegate":
        item.kind = "handoff"
        item.title = f"hand-off to {step.name}"
    elif step.node:
        item.note = f"in {step.node}"
    if step.arguments is not None:
        item.text = value_text(step.arguments)
    if step.result is not None:
        item.result = value_text(step.result)
    elif step.error and step.error != mark:
        item.result = f"error: {step.error}"
    return item


def _tools_item(text: str) -> Item:
    tools = tools_in(text)
    names = [str(tool.name) for tool in tools[:_NAMED_TOOLS]]
    if len(tools) > _NAMED_TOOLS:
        names.append(f"and {len(tools) - _NAMED_TOOLS:,} more")
    return Item("tools", "tools offered", text, note=", ".join(names))


def _spending(usage: Usage, seconds: float | None) -> list[str]:
    facts = []
    if usage.input_tokens is not None and usage.output_tokens is not None:
        total = usage.tokens or usage.input_tokens + usage.output_tokens
        parts = f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"
        facts.append(f"{counted(total, 'token')} ({parts})")
    elif usage.tokens is not None:
        facts.append(counted(usage.tokens, "token"))
    if usage.cost:
        facts.append(f"${format_number(usage.cost)}")
    if seconds is not None:
        facts.append(f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms")
    return facts
