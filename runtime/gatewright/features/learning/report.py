"""Reports of what `learn` found, what it left out, and what to do next."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.features.learning.choosing import Choice
from gatewright.features.learning.findings import Found, Inventory, LeftOut
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import line, table
from gatewright.output.text import excerpt, shown_path
from gatewright.spec.diagnostics import Code, Diagnostic, counted

_MOST_OF_A_KIND = 30
_MOST_REASONS = 10
_MOST_NAMES = 5
_HOW_TO_BE_FOUND = (
    "assign a framework's agent to a top-level name, or write `def answer(question): ...`, "
    "in a module that imports from this folder"
)


def inventory_lines(inventory: Inventory) -> Iterator[Block]:
    rows = [
        (kind.removesuffix("s"), excerpt(each.name, 80), _place(each))
        for kind, every in vars(inventory).items()
        for each in every[:_MOST_OF_A_KIND]
    ]
    if rows:
        yield from table([("found", "name", "where"), *rows], indent="")
        yield Blank()


def left_out_lines(left_out: Sequence[LeftOut]) -> Iterator[Block]:
    """Give each reason once, after the names that it applies to."""
    groups: dict[tuple[str, str], list[Found]] = {}
    for each in left_out:
        groups.setdefault((each.why, each.advice), []).append(each.found)
    if not groups:
        return
    yield line(("Not drafted", "bold"))
    for (why, advice), every in [*groups.items()][:_MOST_REASONS]:
        names = [f"{each.name} ({_place(each)})" for each in every[:_MOST_NAMES]]
        if every[_MOST_NAMES:]:
            names.append(f"and {len(every) - _MOST_NAMES:,} more")
        yield line("  ", ", ".join(names))
        yield line("    ", excerpt(f"{why}; {advice}", 400))
    if len(groups) > _MOST_REASONS:
        yield line(f"  and {counted(len(groups) - _MOST_REASONS, 'other reason')}")
    yield Blank()


def nothing_found(left_out: Sequence[LeftOut]) -> Diagnostic:
    """Say why there is no draft, by the nearest miss if there is one."""
    message = "found no agent's entry point"
    if not left_out:
        return Diagnostic(Code.EMPTY_SELECTION, message, _HOW_TO_BE_FOUND)
    nearest = left_out[0]
    message += f"; as for `{nearest.found.name}` ({_place(nearest.found)}), {nearest.why}"
    return Diagnostic(Code.EMPTY_SELECTION, message, nearest.advice)


def next_step_lines(choice: Choice, start: Path) -> Iterator[Block]:
    """`start` is the folder in which `learn` looked first."""
    if not choice.agents:
        yield line("Every agent that can be drafted is declared.")
        return
    for agent in choice.agents:
        yield from (line(f"{agent.id}: {note}") for note in agent.notes)
        if agent.secrets:
            yield line(f"{agent.id}: A live run needs {', '.join(sorted(agent.secrets))}.")
    if choice.more:
        yield line(f"Run `gatewright learn` again for {counted(choice.more, 'more agent')}.")
    command = f"gatewright brief start {choice.agents[0].id}"
    if choice.plan.root != start:
        folder = shown_path(choice.plan.root)
        yield line(f"The project is in {folder}, since its agents run from there.")
        command = f"cd {shlex.quote(folder)} && {command}"
    yield Blank()
    yield line(f"Next: {command}")


def learnt_json(choice: Choice, files: Sequence[str]) -> dict[str, object]:
    inventory = vars(choice.survey.inventory)
    return {
        "project": shown_path(choice.plan.root),
        "agents": [agent.id for agent in choice.agents],
        "written": files,
        "notes": {agent.id: agent.notes for agent in choice.agents if agent.notes},
        "found": {kind: [*map(_found_json, every)] for kind, every in inventory.items()},
        "left_out": [
            _found_json(each.found) | {"why": each.why, "advice": each.advice}
            for each in choice.left_out
        ],
    }


def _found_json(found: Found) -> dict[str, object]:
    return {"name": found.name, "file": shown_path(found.file), "line": found.line}


def _place(found: Found) -> str:
    return f"{shown_path(found.file)}:{found.line}"
