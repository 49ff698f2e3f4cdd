"""Decide which agents of a repository to draft, and keep the reason for each that is not."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.compiler.resolving.resolve import load_plan, no_project
from gatewright.features.learning.candidates import MODEL_URL
from gatewright.features.learning.findings import Found, FoundAgent, LeftOut, needs_own_project
from gatewright.features.learning.functions import AGENT_FILE
from gatewright.features.learning.libraries import calls_models
from gatewright.features.learning.node_agents import NodeCode
from gatewright.features.learning.program import SCRIPT, Program
from gatewright.features.learning.python_agents import (
    choose_python,
    describe_candidate,
    describe_code,
    file_id,
)
from gatewright.features.learning.surveying import Survey, read_text, survey

# Describing an agent walks all its code, so this bound also keeps the time linear.
_MOST_AGENTS = 5
_EXAMPLE_FOLDERS = {"examples", "example", "samples", "demos", "scripts"}
_SHELL_READS_INPUT = re.compile(r"/dev/stdin|\$\(cat\)")
_ROUTE_TO_AGENT = re.compile(r"chat|ask|answer|agent|message|query|reply|complet")


@dataclass
class Choice:
    """The agents to draft in one project."""

    plan: Plan
    survey: Survey
    program: Program
    agents: list[FoundAgent]
    left_out: list[LeftOut]
    # How many more agents there are than one run drafts.
    more: int


@dataclass(frozen=True)
class _ChosenEntry:
    """An agent that can be drafted, and the work of describing it."""

    found: Found
    describe: Callable[[], FoundAgent]


def choose_agents(plan: Plan) -> Choice:
    """Choose for the project, or for the one folder below it that all agents run from."""
    choice = _choose(plan)
    homes = {each.home for each in choice.left_out if each.home}
    if choice.agents or len(homes) != 1 or (plan.root / ROOT_MANIFEST).exists():
        return choice
    (home,) = homes
    return _choose(load_plan(home) if (home / ROOT_MANIFEST).is_file() else no_project(home))


def _choose(plan: Plan) -> Choice:
    found = survey(plan.root)
    program = Program(plan.root, found.python)
    python = choose_python(plan, found, program)
    node = NodeCode(found)
    node_programs, left_out = node.choose()
    left_out = [*python.left_out, *left_out]

    entries = [
        _ChosenEntry(each.found, partial(describe_candidate, each, found, program))
        for each in python.chosen
    ]
    others = [
        *_python_scripts(found, program, python.entry_files),
        *(_ChosenEntry(each.found, partial(node.describe, each)) for each in node_programs),
        *_shell_scripts(found),
        *(
            _ChosenEntry(each, partial(FoundAgent, each, each.name))
            for each in found.inventory.definitions
        ),
    ]
    declared = {
        file for each in plan.targets.values() for file in (*each.entry_files, each.definition)
    }
    declared |= {
        plan.root / word for each in plan.targets.values() for word in each.settings.command
    }
    for each in others:
        if home := found.other_projects.get(each.found.file):
            left_out.append(needs_own_project(each.found, home, plan.root))
        elif each.found.file not in declared:
            entries.append(each)
    entries.sort(key=lambda each: _is_example(each.found.file, plan.root))

    agents = [each.describe() for each in entries[:_MOST_AGENTS]]
    if not (agents or plan.targets):
        left_out += _routes(found, program)
    return Choice(plan, found, program, agents, left_out, len(entries) - len(agents))


def _is_example(file: Path, root: Path) -> bool:
    return not _EXAMPLE_FOLDERS.isdisjoint(file.relative_to(root).parts)


def _using_models(program: Program) -> set[Path]:
    files = (file for file in program.scans if any(map(calls_models, program.libraries(file))))
    return {*program.importing(files)}


def _python_scripts(
    found: Survey, program: Program, entry_files: set[Path]
) -> Iterator[_ChosenEntry]:
    """Yield the scripts that read their input, except those that only wrap an entry point."""
    with_model = _using_models(program)
    wrappers = {*program.importing(entry_files)}

    def describe(script: Found) -> FoundAgent:
        start = program.namespace(script.file).definitions[SCRIPT]
        agent = describe_code(script, start, None, found, program)
        agent.command = ["python", script.file.relative_to(found.root).as_posix()]
        return agent

    for file, scan in program.scans.items():
        if scan.reads_input and (file in with_model or _is_like_an_agent(file)):
            script = Found(file.stem, file)
            found.inventory.commands.append(script)
            if file not in wrappers:
                yield _ChosenEntry(script, partial(describe, script))


def _shell_scripts(found: Survey) -> Iterator[_ChosenEntry]:
    for file in found.shell_scripts:
        text = read_text(file)
        if _SHELL_READS_INPUT.search(text) and _is_like_an_agent(file):
            script = Found(file.stem, file)
            found.inventory.commands.append(script)
            shell = "bash" if re.match(r"#!.*bash", text) else "sh"
            command = [shell, file.relative_to(found.root).as_posix()]
            describe = partial(FoundAgent, script, file_id(file), command=command, code=[file])
            yield _ChosenEntry(script, describe)


def _is_like_an_agent(script: Path) -> bool:
    return bool(AGENT_FILE.search(file_id(script)) or MODEL_URL.search(read_text(script)))


def _routes(found: Survey, program: Program) -> Iterator[LeftOut]:
    """Yield the web routes that an agent may be behind, or all if none looks like it."""
    with_model = _using_models(program)
    routes = [each for scan in found.python.values() for each in scan.routes]
    likely = [each for each in routes if _ROUTE_TO_AGENT.search(each.name)]
    why = "it is a web route, which only its server can call"
    advice = "move its work into `def answer(question)`, and have the route call that"
    for each in likely or [each for each in routes if each.file in with_model] or routes:
        yield LeftOut(each, why, advice)
