"""Refuse a run whose `tool_replies` or `tool_faults` would not take effect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gatewright.compiler.plan import Case, Target
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.python import agent_workers
from gatewright.runtime.worker.parent.tasks import SurveyTools, ToolSurvey
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest

_EVERY_TOOL = "*"
_ELSEWHERE = "a tool that another process runs, such as an MCP server, cannot be faked"


@dataclass(frozen=True)
class _WantedFake:
    """A tool that some case fakes."""

    tool: str
    # `tool_replies` or `tool_faults`.
    key: str
    # The first case that has it.
    case: str

    def __str__(self) -> str:
        tools = "every tool" if self.tool == _EVERY_TOOL else f"`{self.tool}`"
        return f"case `{self.case}` has `{self.key}` for {tools}"


@dataclass(frozen=True)
class _AgentTools:
    """What can be faked in one agent."""

    target: Target
    fakeable: frozenset[str]
    # The tools that it is known to have, whether they can be faked or not.
    known: frozenset[str]


async def require_fakeable(setup: RunSetup, cases: Sequence[Case]) -> None:
    """Import each Python agent once, and raise BadInput for every tool that cannot be faked."""
    fakes = _fakes_in(cases)
    parts = setup.target.parts
    if not (fakes and any(part.traits.runs_own_code for part in parts)):
        return
    has_workspace = any(case.workspace for case in cases)
    try:
        agents = [await _tools_of(part, setup, list(fakes), has_workspace) for part in parts]
    except (AgentError, Unavailable):
        # The trials will report why it does not import. A worker checks its fakes again.
        return
    problems = []
    for fake in fakes.values():
        target = _agent_that_misses(fake.tool, agents)
        if target:
            problems.append(_diagnostic(fake, target, agents))
    if problems:
        raise BadInput(*problems)


def _fakes_in(cases: Iterable[Case]) -> dict[str, _WantedFake]:
    fakes: dict[str, _WantedFake] = {}
    for case in cases:
        if case.fixture is None:
            continue
        for canned in case.fixture.tool_replies:
            fakes.setdefault(canned.tool, _WantedFake(canned.tool, "tool_replies", case.id))
        for fault in case.fixture.tool_faults:
            fakes.setdefault(fault.tool, _WantedFake(fault.tool, "tool_faults", case.id))
    return fakes


async def _tools_of(
    target: Target, setup: RunSetup, wanted: list[str], has_workspace: bool
) -> _AgentTools:
    declared = frozenset(tool.name for tool in target.enabled("tool"))
    if target.traits.runs_in_worker:
        survey = await _survey(setup.for_member(target), wanted, has_workspace)
        return _AgentTools(target, frozenset(survey.fakeable), declared.union(survey.known))
    if not target.traits.is_model_loop:
        return _AgentTools(target, frozenset(), declared)
    if target.enabled("mcp"):
        # What an MCP server offers is not known yet.
        return _AgentTools(target, frozenset(wanted), declared)
    fakeable = declared | {_EVERY_TOOL} if declared else declared
    return _AgentTools(target, fakeable, declared)


async def _survey(setup: RunSetup, wanted: list[str], has_workspace: bool) -> ToolSurvey:
    workers = agent_workers(setup)
    try:
        return await workers.call_outside_a_trial(SurveyTools(wanted), has_workspace)
    finally:
        await workers.close()


def _agent_that_misses(tool: str, agents: list[_AgentTools]) -> Target | None:
    """Return the first agent that might run this tool for real."""
    is_faked_somewhere = any(tool in agent.fakeable for agent in agents)
    for agent in agents:
        if tool in agent.fakeable or not agent.target.traits.runs_own_code:
            continue
        # Where it is one member's tool, another matters only if it has a tool of that name too.
        if not is_faked_somewhere or tool in agent.known:
            return agent.target
    return None


def _diagnostic(fake: _WantedFake, target: Target, agents: list[_AgentTools]) -> Diagnostic:
    if not target.traits.runs_in_worker:
        message = f"{fake}, but `{target.id}` is a `{target.settings.adapter}` agent"
        hint = f"its own tools would run for real; fake them in its code, and remove `{fake.key}`"
        return Diagnostic(Code.BAD_VALUE, message, hint)
    message = f"{fake}, but no code for that was found once `{target.id}` was imported"
    if any(tool.name == fake.tool and tool.entrypoint for tool in target.enabled("tool")):
        hint = f"its `entrypoint` must be Python code that the agent itself imports; {_ELSEWHERE}"
        return Diagnostic(Code.DANGLING_REFERENCE, message, hint)
    example = '`tools: [{name: NAME, entrypoint: "module:function"}]`'
    hint = f"name the function that the agent calls, as in {example}; {_ELSEWHERE}"
    other_tools = {name for agent in agents for name in agent.known} - {fake.tool}
    near = closest(fake.tool, other_tools)
    if near:
        hint = f"did you mean `{near}`? If not, {hint}"
    return Diagnostic(Code.DANGLING_REFERENCE, message, hint)
