"""Decide which agents of a repository to draft, and keep the reason for each that is not."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.compiler.resolving.resolve import empty_plan, load_plan
from gatewright.features.learning.coding_agents import CodingFindings, choose_coding_agents
from gatewright.features.learning.findings import FoundAgent, FoundItem, LeftOut, needs_own_project
from gatewright.features.learning.libraries import calls_models
from gatewright.features.learning.node.describing import describe_node_program
from gatewright.features.learning.node.programs import NodeCode, choose_node_programs
from gatewright.features.learning.python_agents.describing import (
    describe_entry_point,
    describe_script,
)
from gatewright.features.learning.python_agents.entry_points import choose_entry_points
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.scripts import (
    describe_shell_script,
    python_scripts,
    shell_scripts,
)
from gatewright.features.learning.services.describing import (
    describe_service,
    find_services,
    obstacle_to_starting,
)
from gatewright.features.learning.surveying import Survey, survey_folder

# Describing an agent walks all its code, so this bound also keeps the time linear.
_MOST_AGENTS = 5
_EXAMPLE_FOLDERS = {"examples", "example", "samples", "demos", "scripts"}
_ROUTE_TO_AGENT = re.compile(r"chat|ask|answer|agent|message|query|reply|complet")


@dataclass
class AgentChoice:
    """The agents to draft in one project."""

    plan: Plan
    survey: Survey
    program: Program
    agents: list[FoundAgent]
    left_out: list[LeftOut]
    # How many more agents there are than one run drafts.
    remaining: int
    coding: CodingFindings


@dataclass(frozen=True)
class _Draftable:
    """An agent that can be drafted, and the work of describing it."""

    item: FoundItem
    describe: Callable[[], FoundAgent]


def choose_agents(plan: Plan) -> AgentChoice:
    """Choose for the project, or for the one folder below it that all agents run from."""
    choice = _choose_in_project(plan)
    if choice.agents or choice.coding or (plan.root / ROOT_MANIFEST).exists():
        return choice
    folders = {entry.project_folder for entry in choice.left_out if entry.project_folder}
    if len(folders) != 1:
        return choice
    folder = folders.pop()
    has_project = (folder / ROOT_MANIFEST).is_file()
    return _choose_in_project(load_plan(folder) if has_project else empty_plan(folder))


def _choose_in_project(plan: Plan) -> AgentChoice:
    root = plan.root
    survey = survey_folder(root)
    program = Program(root, survey.python_scans)
    python = choose_entry_points(plan, survey, program)
    node_agents, node_left_out = _node_agents(survey)
    left_out = python.left_out + node_left_out

    draftables = [
        _Draftable(candidate.item, partial(describe_entry_point, candidate, root, program))
        for candidate in python.chosen
    ]
    # Each of these is a whole file.
    file_agents = [
        *_python_script_agents(survey, program, python.entry_files),
        *node_agents,
        *_shell_script_agents(survey),
        *_markdown_agents(survey),
    ]
    declared_files = _declared_files(plan)
    for draftable in file_agents:
        other_project = survey.other_projects.get(draftable.item.file)
        if other_project:
            left_out.append(needs_own_project(draftable.item, other_project, root))
        elif draftable.item.file not in declared_files:
            draftables.append(draftable)
    has_agent = bool(draftables or plan.targets)
    services, services_left_out = _service_agents(survey, program, plan, has_agent)
    draftables += services
    left_out += services_left_out
    others = [each.item for each in draftables] + [each.item for each in left_out]
    coding = choose_coding_agents(plan, survey, others)
    draftables = [each for each in draftables if not coding.is_part(each.item)]
    left_out = [each for each in left_out if not coding.is_part(each.item)] + coding.left_out
    draftables.sort(key=lambda draftable: _is_example(draftable.item.file, root))

    agents = [draftable.describe() for draftable in draftables[:_MOST_AGENTS]]
    if not (agents or coding or plan.targets):
        explained = {entry.item for entry in services_left_out}
        left_out += [entry for entry in _web_routes(program) if entry.item not in explained]
    remaining = len(draftables) - len(agents)
    return AgentChoice(plan, survey, program, agents, left_out, remaining, coding)


def _service_agents(
    survey: Survey, program: Program, plan: Plan, has_agent: bool
) -> tuple[list[_Draftable], list[LeftOut]]:
    """Return the web apps to draft. One that shows no model is taken only for want of an agent."""
    services = [target for target in plan.targets.values() if target.settings.service]
    declared_files = {file for target in services for file in target.entry_files}
    draftables = []
    left_out = []
    for service in find_services(program):
        is_declared = service.app.file in program.imported_by(declared_files & program.scans.keys())
        if is_declared or (has_agent and not service.reaches_model):
            continue
        obstacle = obstacle_to_starting(service, survey, program)
        if obstacle:
            left_out.append(obstacle)
        else:
            describe = partial(describe_service, service, survey.root, program)
            draftables.append(_Draftable(service.item, describe))
    return draftables, left_out


def _node_agents(survey: Survey) -> tuple[list[_Draftable], list[LeftOut]]:
    code = NodeCode(survey)
    programs, left_out = choose_node_programs(code, survey)
    draftables = [
        _Draftable(program.item, partial(describe_node_program, program, survey.root, code))
        for program in programs
    ]
    return draftables, left_out


def _python_script_agents(
    survey: Survey, program: Program, entry_files: set[Path]
) -> list[_Draftable]:
    """Add the scripts to the inventory, and return those that do not just wrap an entry point."""
    scripts = python_scripts(program)
    survey.inventory.commands += scripts
    wrappers = program.importing(entry_files)
    return [
        _Draftable(script, partial(describe_script, script, survey.root, program))
        for script in scripts
        if script.file not in wrappers
    ]


def _shell_script_agents(survey: Survey) -> list[_Draftable]:
    """Add the scripts to the inventory, and return them."""
    scripts = shell_scripts(survey.shell_scripts)
    survey.inventory.commands += scripts
    return [
        _Draftable(script, partial(describe_shell_script, script, survey.root))
        for script in scripts
    ]


def _markdown_agents(survey: Survey) -> list[_Draftable]:
    return [
        _Draftable(definition, partial(FoundAgent, definition, definition.name))
        for definition in survey.inventory.definitions
    ]


def _declared_files(plan: Plan) -> set[Path]:
    """Return the files that the project's targets start at, or name in their commands."""
    files: set[Path] = set()
    for target in plan.targets.values():
        files.update(target.entry_files)
        files.update(plan.root / word for word in target.settings.command)
        if target.definition:
            files.add(target.definition)
    return files


def _is_example(file: Path, root: Path) -> bool:
    return not _EXAMPLE_FOLDERS.isdisjoint(file.relative_to(root).parts)


def _web_routes(program: Program) -> Iterator[LeftOut]:
    """Yield the web routes that an agent may be behind, or all if none looks like it."""
    routes = []
    for scan in program.scans.values():
        routes += scan.routes
    files_with_model = program.importing_library(calls_models)
    named_like_agents = [route for route in routes if _ROUTE_TO_AGENT.search(route.name)]
    near_models = [route for route in routes if route.file in files_with_model]

    reason = "it is a web route, which only its server can call"
    advice = "declare an Agent with `adapter: http`, or move its work into `def answer(question)`"
    for route in named_like_agents or near_models or routes:
        yield LeftOut(route, reason, advice)
