"""Choose the entry points among a repository's Python objects and functions."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.modules import import_roots, module_files
from gatewright.features.learning.findings import LeftOut, needs_own_project
from gatewright.features.learning.graphs import reachable, roots
from gatewright.features.learning.libraries import PYDANTIC_AI, is_framework
from gatewright.features.learning.python_agents.candidates import HOW_TO_DECLARE, Candidate
from gatewright.features.learning.python_agents.contexts import context_to_supply
from gatewright.features.learning.python_agents.functions import function_candidates
from gatewright.features.learning.python_agents.hidden_agents import find_hidden_agents
from gatewright.features.learning.python_agents.objects import agents_by_name, object_candidates
from gatewright.features.learning.python_agents.served_graphs import read_served_names
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.returns import UNREADABLE
from gatewright.features.learning.python_code.values import AgentObject, ValueInferrer
from gatewright.features.learning.surveying import Survey

_CHECKER_NAME = re.compile(r"guardrail|judge|evaluator|grader|checker|verifier")


@dataclass
class PythonChoice:
    """The entry points to draft, the likeliest first, and what was passed over."""

    chosen: list[Candidate] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    # The files of all entry points, including those that are declared or cannot be imported.
    entry_files: set[Path] = field(default_factory=set)


@dataclass(frozen=True)
class _CandidateSearch:
    """All that could be an entry point, before any is chosen."""

    objects: list[Candidate]
    functions: list[Candidate]
    # The code that makes each agent which no top-level name holds.
    hidden: list[TopLevelName]
    left_out: list[LeftOut]


def choose_entry_points(plan: Plan, survey: Survey, program: Program) -> PythonChoice:
    """Choose the candidates that no other candidate, and no declared agent, is built on.

    All the candidates are added to the survey's inventory.
    """
    declared: list[TopLevelName] = []
    for target in plan.targets.values():
        declared += _start_of(target, plan.root, program)
    search = _find_candidates(survey, program, declared)
    survey.inventory.objects += [candidate.item for candidate in search.objects]
    survey.inventory.functions += [candidate.item for candidate in search.functions]

    independent, parts = _separate_parts(search, declared, program)
    choice = PythonChoice(entry_files={definition.file for definition in declared})
    for candidate in independent:
        _consider(candidate, choice, survey, program)
    # Those that run as they are come before those that must be given a context.
    choice.chosen.sort(key=lambda candidate: context_to_supply(candidate, program) is not None)
    choice.left_out += search.left_out
    choice.left_out += parts
    return choice


def _start_of(target: Target, root: Path, program: Program) -> Iterator[TopLevelName]:
    """Yield the code at which a declared target starts: its entry point, or else its scripts."""
    module, _, name = (target.settings.entrypoint or "").partition(":")
    file = None
    if module:
        _, file = module_files(module, import_roots(root))
    if file and file in program.scans:
        definition = program.resolve(tuple(name.split(".")), file).definition
        if definition:
            yield definition
        return
    for script in target.entry_files:
        if script in program.scans:
            yield program.namespace(script).script


def _find_candidates(
    survey: Survey, program: Program, declared: Sequence[TopLevelName]
) -> _CandidateSearch:
    inferrer = ValueInferrer(program)
    framework_code = program.definitions_in(sorted(program.importing_library(is_framework)))
    agents = agents_by_name(framework_code, inferrer)
    served = read_served_names(survey.langgraph_files, program, inferrer)
    objects = object_candidates(agents, served.graphs, framework_code, program)
    functions, helpers = function_candidates(objects, program, inferrer)

    definitions = [candidate.definition for candidate in objects + functions]
    candidate_code = set(reachable([*declared, *definitions], program.uses))
    hidden = find_hidden_agents(framework_code, served.not_graphs, candidate_code, inferrer)
    left_out = served.left_out + helpers + hidden.left_out
    return _CandidateSearch(objects, functions, hidden.definitions, left_out)


def _separate_parts(
    search: _CandidateSearch, declared: Collection[TopLevelName], program: Program
) -> tuple[list[Candidate], list[LeftOut]]:
    """Return the candidates that stand alone, and the objects that are a part of another agent.

    Declared agents and their parts are in neither list, and nor are functions that are parts.
    """
    candidates = {
        candidate.definition: candidate for candidate in search.objects + search.functions
    }
    root_of = roots([*declared, *candidates, *search.hidden], program.uses)
    has_agent_to_check = bool(search.hidden) or not all(map(_is_a_checker, search.objects))

    independent = []
    parts = []
    for definition, candidate in candidates.items():
        root = root_of[definition]
        if definition in declared:
            continue
        if root is not definition and not candidate.served:
            if candidate.agent and root not in declared:
                advice = "to gate it by itself, declare it as the `entrypoint` of an Agent"
                parts.append(LeftOut(candidate.item, f"it is a part of `{root.name}`", advice))
        elif has_agent_to_check and _is_a_checker(candidate):
            reason = "it is named like a check on another agent"
            parts.append(LeftOut(candidate.item, reason, HOW_TO_DECLARE))
        else:
            independent.append(candidate)
    return independent, parts


def _is_a_checker(candidate: Candidate) -> bool:
    """Tell whether this is an agent object that is named like a check on another agent."""
    if not candidate.agent or candidate.served:
        return False
    return bool(_CHECKER_NAME.search(candidate.item.name))


def _consider(candidate: Candidate, choice: PythonChoice, survey: Survey, program: Program) -> None:
    """Add the candidate to those that are chosen or to those that are left out, or pass over it."""
    file = candidate.definition.file
    scan = program.scans[file]
    if not candidate.agent and file in choice.entry_files:
        return  # A file's likeliest entry point stands for all its functions.
    if candidate.returns in UNREADABLE:
        # A script that reads its input is drafted as a command.
        if not scan.reads_input:
            unreadable = UNREADABLE[candidate.returns]
            choice.left_out.append(LeftOut(candidate.item, unreadable.reason, unreadable.advice))
        return
    if scan.reads_on_import:
        reason = "importing its module waits for input"
        advice = 'put that code under `if __name__ == "__main__":`'
        choice.left_out.append(LeftOut(candidate.item, reason, advice))
        return
    choice.entry_files.add(file)
    obstacle = _obstacle(candidate, survey, program)
    if obstacle:
        choice.left_out.append(obstacle)
    else:
        choice.chosen.append(candidate)


def _obstacle(candidate: Candidate, survey: Survey, program: Program) -> LeftOut | None:
    """Return the reason why a manifest for the candidate would not run, if there is one."""
    item = candidate.item
    if candidate.agent and _lacks_a_model(candidate.agent):
        return LeftOut(item, "it has no model of its own", "give it one: `Agent(MODEL, ...)`")
    folder = survey.other_projects.get(item.file) or program.import_folder(item.file)
    if folder != survey.root:
        return needs_own_project(item, folder, survey.root)
    if program.layout.module_name(item.file) is None:
        advice = "move it to a module whose name has only letters, digits and `_`"
        return LeftOut(item, f"`{item.file.name}` cannot be imported by its name", advice)
    return None


def _lacks_a_model(agent: AgentObject) -> bool:
    """Tell whether this is an agent of pydantic-ai that expects to get its model with each run."""
    if agent.framework is not PYDANTIC_AI or agent.call is None or agent.call.args:
        return False
    # A keyword without a name is `**settings`, which may hold the model.
    return not any(keyword.arg in ("model", None) for keyword in agent.call.keywords)
