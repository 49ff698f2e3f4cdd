"""Refuse a run whose `tool_replies` or `tool_faults` would not take effect."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gatewright.compiler.plan import Case, Target
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.running.helpers import NO_SEAMS
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.base import AgentError, Call, Request
from gatewright.runtime.targets.python import PythonAdapter
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest

_EVERY_TOOL = "*"
_ELSEWHERE = "a tool that another process runs, such as an MCP server, cannot be faked"


@dataclass(frozen=True)
class _WantedFake:
    tool: str
    # `tool_replies` or `tool_faults`.
    key: str
    # The first case that has it.
    case: str


@dataclass(frozen=True)
class _Reach:
    """What can be faked in one agent."""

    target: Target
    found: frozenset[str]
    # The tools that it is known to have, whether they can be faked or not.
    known: frozenset[str]


def require_fakeable(setup: RunSetup, cases: Iterable[Case]) -> None:
    """Import each Python agent once, and raise BadInput for every tool that cannot be faked."""
    fakes = _fakes_in(cases)
    parts = setup.target.parts
    if not fakes or all(not part.traits.runs_own_code for part in parts):
        return
    names = [fake.tool for fake in fakes]
    try:
        reaches = [_reach(setup, part, names) for part in parts]
    except (AgentError, Unavailable):
        # The trials will report why it does not import. A worker checks its fakes again.
        return
    if problems := [problem for fake in fakes if (problem := _problem(fake, reaches))]:
        raise BadInput(*problems)


def _fakes_in(cases: Iterable[Case]) -> list[_WantedFake]:
    fakes: dict[str, _WantedFake] = {}
    for case in cases:
        if case.setting is None:
            continue
        for canned in case.setting.tool_replies:
            fakes.setdefault(canned.tool, _WantedFake(canned.tool, "tool_replies", case.id))
        for fault in case.setting.tool_faults:
            fakes.setdefault(fault.tool, _WantedFake(fault.tool, "tool_faults", case.id))
    return list(fakes.values())


def _reach(setup: RunSetup, target: Target, names: list[str]) -> _Reach:
    declared = frozenset(tool.name for tool in target.enabled("tool"))
    if target.traits.runs_in_worker:
        alone = replace(setup.for_member(target), concurrency=1)
        found, known = asyncio.run(_survey(alone, names))
        return _Reach(target, frozenset(found), declared.union(known))
    if not target.traits.is_model_loop:
        return _Reach(target, frozenset(), declared)
    # What an MCP server offers is not known yet.
    found = names if target.enabled("mcp") else [*declared, *([_EVERY_TOOL] if declared else [])]
    return _Reach(target, frozenset(found), declared)


async def _survey(setup: RunSetup, names: list[str]) -> tuple[list[str], list[str]]:
    adapter = PythonAdapter(setup)
    try:
        call = Call(Request(None, [], 0, 0), Stopwatch(), lambda: NO_SEAMS)
        survey = await adapter.survey_tools(names, call)
    finally:
        await adapter.close()
    return survey["found"], survey["known"]


def _problem(fake: _WantedFake, reaches: list[_Reach]) -> Diagnostic | None:
    missed = [
        reach
        for reach in reaches
        if fake.tool not in reach.found and reach.target.traits.runs_own_code
    ]
    if any(fake.tool in reach.found for reach in reaches):
        # It is one member's tool. Another matters only if it has a tool of that name too.
        missed = [reach for reach in missed if fake.tool in reach.known]
    if not missed:
        return None
    target = missed[0].target
    what = "every tool" if fake.tool == _EVERY_TOOL else f"`{fake.tool}`"
    opening = f"case `{fake.case}` has `{fake.key}` for {what}"
    if not target.traits.runs_in_worker:
        message = f"{opening}, but `{target.id}` is a `{target.settings.adapter}` agent"
        hint = f"its own tools would run for real; fake them in its code, and remove `{fake.key}`"
        return Diagnostic(Code.BAD_VALUE, message, hint)
    message = f"{opening}, but no code for that was found once `{target.id}` was imported"
    if any(tool.name == fake.tool and tool.entrypoint for tool in target.enabled("tool")):
        hint = f"its `entrypoint` must be Python code that the agent itself imports; {_ELSEWHERE}"
        return Diagnostic(Code.DANGLING_REFERENCE, message, hint)
    example = '`tools: [{name: NAME, entrypoint: "module:function"}]`'
    hint = f"name the function that the agent calls, as in {example}; {_ELSEWHERE}"
    others = {name for reach in reaches for name in reach.known} - {fake.tool}
    if near := closest(fake.tool, others):
        hint = f"did you mean `{near}`? If not, {hint}"
    return Diagnostic(Code.DANGLING_REFERENCE, message, hint)
