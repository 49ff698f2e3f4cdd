"""The reports of what `learn` found, what it left out, and what to do next."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.features.learning.choosing import AgentChoice
from gatewright.features.learning.findings import FoundItem, Inventory, LeftOut
from gatewright.output.blocks import Blank, Block, Heading, Line, Table
from gatewright.output.text import excerpt, shown_path
from gatewright.spec.diagnostics import Code, Diagnostic, counted

_MOST_OF_A_KIND = 30
_MOST_REASONS = 10
_MOST_NAMES = 5
_NAME_CHARACTERS = 80
_REASON_CHARACTERS = 400
_WHERE_AGENTS_RUN = "`gatewright doctor` says in which Python environment each agent runs."
_HOW_TO_BE_FOUND = (
    "assign a framework's agent to a top-level name, or write `def answer(question): ...`, "
    "in a module that imports from this folder"
)


def inventory_blocks(inventory: Inventory) -> Iterator[Block]:
    """Yield a table of what was found, with the first few items of each kind."""
    rows = []
    for kind, items in inventory.by_kind().items():
        for item in items[:_MOST_OF_A_KIND]:
            rows.append(
                (kind.removesuffix("s"), excerpt(item.name, _NAME_CHARACTERS), _place(item))
            )
    if rows:
        yield Table(("found", "name", "where"), rows, indent=0)
        yield Blank()


def left_out_blocks(left_out: Sequence[LeftOut]) -> Iterator[Block]:
    """Yield each reason once, after the names that it applies to."""
    if not left_out:
        return
    items_by_explanation: dict[str, list[FoundItem]] = defaultdict(list)
    for entry in left_out:
        items_by_explanation[f"{entry.reason}; {entry.advice}"].append(entry.item)
    groups = list(items_by_explanation.items())

    yield Heading("Not drafted")
    for explanation, items in groups[:_MOST_REASONS]:
        yield Line(_listed_with_places(items), indent=2)
        yield Line(excerpt(explanation, _REASON_CHARACTERS), indent=4)
    if len(groups) > _MOST_REASONS:
        yield Line(f"and {counted(len(groups) - _MOST_REASONS, 'other reason')}", indent=2)
    yield Blank()


def no_agent_diagnostic(left_out: Sequence[LeftOut]) -> Diagnostic:
    """Say why there is no draft, by the nearest miss if there is one."""
    message = "found no agent's entry point"
    if not left_out:
        return Diagnostic(Code.EMPTY_SELECTION, message, _HOW_TO_BE_FOUND)
    nearest = left_out[0]
    message += f"; as for `{nearest.item.name}` ({_place(nearest.item)}), {nearest.reason}"
    return Diagnostic(Code.EMPTY_SELECTION, message, nearest.advice)


def next_step_blocks(choice: AgentChoice, first_root: Path) -> Iterator[Block]:
    """Yield the notes on each agent, and the next command. `learn` began in `first_root`."""
    if not (choice.agents or choice.coding):
        yield Line("Every agent that can be drafted is declared.")
        return
    for agent in choice.agents:
        for note in agent.notes:
            yield Line(f"{agent.id}: {note}")
        if agent.secrets:
            yield Line(f"{agent.id}: A live run needs {', '.join(sorted(agent.secrets))}.")
    if any(agent.item.file.suffix == ".py" for agent in choice.agents):
        yield Line(_WHERE_AGENTS_RUN)
    if choice.remaining:
        yield Line(f"Run `gatewright learn` again for {counted(choice.remaining, 'more agent')}.")
    yield from map(Line, choice.coding.notes(choice.plan))
    commands = choice.coding.next_commands() or [f"gatewright brief start {_agent_ids(choice)[0]}"]
    if choice.plan.root != first_root:
        folder = shown_path(choice.plan.root)
        yield Line(f"The project is in {folder}, since its agents run from there.")
        commands[0] = f"cd {shlex.quote(folder)} && {commands[0]}"
    yield Blank()
    for command in commands:
        yield Line(f"Next: {command}")


def choice_json(choice: AgentChoice, files: Sequence[str]) -> dict[str, object]:
    """Return the document of `learn`. `files` are those that it wrote."""
    found = {}
    for kind, items in choice.survey.inventory.by_kind().items():
        found[kind] = [_item_json(item) for item in items]
    left_out = [
        _item_json(entry.item) | {"why": entry.reason, "advice": entry.advice}
        for entry in choice.left_out
    ]
    return {
        "project": shown_path(choice.plan.root),
        "agents": _agent_ids(choice),
        "evals": [eval.id for eval in choice.coding.evals],
        "written": files,
        "notes": {agent.id: agent.notes for agent in choice.agents if agent.notes},
        "found": found,
        "left_out": left_out,
    }


def _agent_ids(choice: AgentChoice) -> list[str]:
    return [*(agent.id for agent in choice.agents), *choice.coding.agents.values()]


def _item_json(item: FoundItem) -> dict[str, object]:
    return {"name": item.name, "file": shown_path(item.file), "line": item.line}


def _listed_with_places(items: Sequence[FoundItem]) -> str:
    names = [f"{item.name} ({_place(item)})" for item in items[:_MOST_NAMES]]
    if len(items) > _MOST_NAMES:
        names.append(f"and {len(items) - _MOST_NAMES:,} more")
    return ", ".join(names)


def _place(item: FoundItem) -> str:
    return f"{shown_path(item.file)}:{item.line}"
