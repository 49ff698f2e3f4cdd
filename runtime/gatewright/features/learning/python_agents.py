"""Choose the entry points among a repository's Python candidates, and describe each."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.modules import import_roots, module_files
from gatewright.features.learning.candidates import Candidate, Gatherer
from gatewright.features.learning.findings import (
    Found,
    FoundAgent,
    FoundTool,
    LeftOut,
    needs_own_project,
)
from gatewright.features.learning.graphs import reachable, roots
from gatewright.features.learning.instances import kept_between_calls
from gatewright.features.learning.keys import model_keys, run_on_import
from gatewright.features.learning.libraries import ADK, AGENTS_SDK, PYDANTIC_AI, KnownFramework
from gatewright.features.learning.program import SCRIPT, Program, TopLevelName
from gatewright.features.learning.results import UNREADABLE, Returns
from gatewright.features.learning.states import state_keys
from gatewright.features.learning.surveying import Survey
from gatewright.features.learning.syntax import keyword, last_name
from gatewright.features.learning.tools import tools_of

# Names that would tell one agent from no other.
_COMMON_NAMES = re.compile(r"|root|agents?|graph|app|main|workflow|src|__\w+__")
_CHECKS_OTHERS = re.compile(r"guardrail|judge|evaluator|grader|checker|verifier")
_READS_ENV_FILE = {"dotenv", "pydantic_settings"}


@dataclass
class PythonChoice:
    """The entry points to draft, the likeliest first, and what was passed over."""

    chosen: list[Candidate]
    left_out: list[LeftOut]
    # The files of all entry points, including those that are declared or cannot be imported.
    entry_files: set[Path]


def choose_python(plan: Plan, survey: Survey, program: Program) -> PythonChoice:
    """Choose the candidates that no other candidate, and no declared agent, is built on."""
    gatherer = Gatherer(survey, program)
    objects = gatherer.objects()
    functions = gatherer.functions(objects)
    survey.inventory.objects += [each.found for each in objects]
    survey.inventory.functions += [each.found for each in functions]

    declared = dict.fromkeys(_declared(plan, program))
    candidates = {each.definition: each for each in (*objects, *functions)}
    hidden = gatherer.hidden_agents({*reachable([*declared, *candidates], program.uses)})
    root_of = roots([*declared, *candidates, *hidden], program.uses)

    choice = PythonChoice([], [], {each.file for each in declared})
    parts: list[LeftOut] = []
    has_other_objects = bool(hidden) or not all(map(_is_a_checker, objects))
    for definition, each in candidates.items():
        root = root_of[definition]
        if definition in declared or (not each.agent and definition.file in choice.entry_files):
            continue
        if root is not definition and not each.served:
            if each.agent and root not in declared:
                advice = "to gate it by itself, declare it as the `entrypoint` of an Agent"
                parts.append(LeftOut(each.found, f"it is a part of `{root.name}`", advice))
            continue
        if each.agent and has_other_objects and _is_a_checker(each):
            advice = "if it is the agent, declare it as the `entrypoint` of an Agent"
            parts.append(LeftOut(each.found, "it is named like a check on another agent", advice))
            continue
        if each.returns in UNREADABLE:
            # A script that reads its input is drafted as a command.
            if not program.scans[definition.file].reads_input:
                choice.left_out.append(LeftOut(each.found, *UNREADABLE[each.returns]))
            continue
        if program.scans[definition.file].reads_on_import:
            why = "importing its module waits for input"
            advice = 'put that code under `if __name__ == "__main__":`'
            choice.left_out.append(LeftOut(each.found, why, advice))
            continue
        choice.entry_files.add(definition.file)
        if obstacle := _obstacle(each, survey, program):
            choice.left_out.append(obstacle)
        else:
            choice.chosen.append(each)
    choice.chosen.sort(key=lambda each: _context_needed(each, program) is not None)
    choice.left_out += [*gatherer.left_out, *parts]
    return choice


def _is_a_checker(candidate: Candidate) -> bool:
    return not candidate.served and bool(_CHECKS_OTHERS.search(candidate.found.name))


def _declared(plan: Plan, program: Program) -> Iterator[TopLevelName]:
    """Yield the code at which the project's targets start."""
    for target in plan.targets.values():
        module, _, name = (target.settings.entrypoint or "").partition(":")
        file = module_files(module, import_roots(plan.root))[1] if module else None
        if file and file in program.scans:
            if definition := program.resolve((*name.split("."),), file).definition:
                yield definition
        else:
            scripts = (each for each in target.entry_files if each in program.scans)
            yield from (program.namespace(each).definitions[SCRIPT] for each in scripts)


def _obstacle(candidate: Candidate, survey: Survey, program: Program) -> LeftOut | None:
    """Return the reason why a manifest for the candidate would not run, if there is one."""
    found = candidate.found
    agent = candidate.agent
    if agent and agent.framework is PYDANTIC_AI and agent.call:
        gives_model = agent.call.args or any(e.arg in ("model", None) for e in agent.call.keywords)
        if not gives_model:
            return LeftOut(found, "it has no model of its own", "give it one: `Agent(MODEL, ...)`")
    home = survey.other_projects.get(found.file) or program.home(found.file)
    if home != survey.root:
        return needs_own_project(found, home, survey.root)
    if program.layout.module_name(found.file) is None:
        advice = "move it to a module whose name has only letters, digits and `_`"
        return LeftOut(found, f"`{found.file.name}` cannot be imported by its name", advice)
    return None


def describe_candidate(candidate: Candidate, survey: Survey, program: Program) -> FoundAgent:
    definition = candidate.definition
    framework = candidate.agent.framework if candidate.agent else None
    agent = describe_code(candidate.found, definition, framework, survey, program)
    agent.entrypoint = f"{program.layout.module_name(definition.file)}:{candidate.found.name}"
    if candidate.agent:
        agent.id = _object_id(candidate, survey.root)
    if candidate.served and candidate.served.env_file:
        agent.env_files.append(candidate.served.env_file)
    if needed := _context_needed(candidate, program):
        agent.notes.append(
            f"It takes a `{needed}`: give its fields under `framework.context`, "
            "or a function that makes it as `framework.context_factory`."
        )
    if candidate.agent and candidate.agent.builder:
        keys = state_keys(candidate.agent.builder, definition, program)
        agent.framework = keys.settings
        agent.notes += keys.notes
    if candidate.returns is Returns.UNKNOWN:
        agent.notes.append("Check that it returns text, or a mapping with `output`.")
    if candidate.kind and (kept := kept_between_calls(candidate.kind)):
        agent.notes.append(
            f"`{definition.name}` keeps `{'`, `'.join(kept)}` from one trial to the next, so cases "
            f"can affect each other. To part them, point `entrypoint` at a function that makes "
            f"a new `{candidate.kind.name}` for each input."
        )
    return agent


def describe_code(
    found: Found,
    start: TopLevelName,
    framework: KnownFramework | None,
    survey: Survey,
    program: Program,
) -> FoundAgent:
    """Describe the agent whose code starts at a definition, all but how it is called."""
    files = program.imported_by([start.file])
    code = reachable([start], program.uses)
    on_import = [
        definition
        for file in files
        for definition in program.namespace(file).definitions.values()
        if run_on_import(definition)
    ]
    agent = FoundAgent(found, file_id(start.file), code=files)
    agent.tools = _tools(code, files, framework, program)
    agent.secrets = {each.name for file in files for each in program.scans[file].secrets}
    agent.secrets |= model_keys(code, on_import, framework, program)
    # ADK's commands load the file for the agent.
    if framework is ADK or any(program.libraries(file) & _READS_ENV_FILE for file in files):
        folders = [each for each in start.file.parents if each.is_relative_to(survey.root)]
        present = [each / ".env" for each in folders if (each / ".env").is_file()]
        agent.env_files = present[:1]
    return agent


def file_id(file: Path) -> str:
    return file.parent.name if file.stem.startswith("__") else file.stem


def _tools(
    code: Sequence[TopLevelName],
    files: Sequence[Path],
    framework: KnownFramework | None,
    program: Program,
) -> list[FoundTool]:
    offered = tools_of(code, program)
    if framework:
        return offered
    # An agent with a loop of its own may find its tools in any way.
    scans = [program.scans[file] for file in files]
    functions = {(each.name, each.file) for each in code} | {
        (each.found.name, each.found.file) for scan in scans for each in scan.functions
    }
    described = [
        FoundTool(each, each.name if (each.name, each.file) in functions else None)
        for scan in scans
        for each in scan.tool_schemas
    ]
    return [*offered, *(tool for scan in scans for tool in scan.tools), *described]


def _object_id(candidate: Candidate, root: Path) -> str:
    file = candidate.found.file
    names = [
        candidate.served.name if candidate.served else "",
        candidate.found.name.removesuffix("_agent"),
        file.stem,
        *reversed(file.parent.relative_to(root).parts),
    ]
    return next((name for name in names if not _COMMON_NAMES.fullmatch(name)), file_id(file))


def _context_needed(candidate: Candidate, program: Program) -> str | None:
    """Return the type of the agent's context, unless a call without arguments makes one."""
    agent = candidate.agent
    if agent is None or agent.call is None:
        return None
    kind = keyword(agent.call, "deps_type", "context_schema")
    if agent.framework is AGENTS_SDK and isinstance(agent.call.func, ast.Subscript):
        kind = agent.call.func.slice
    if kind is None or last_name(kind) in ("", "Any", "object", "NoneType"):
        return None
    definition = program.resolve_in(kind, candidate.definition).definition
    if definition and any(map(_has_defaults, definition.values)):
        return None
    return last_name(kind)


def _has_defaults(node: ast.AST) -> bool:
    """Tell whether this is a dataclass or a pydantic model in which every field has a value."""
    if not isinstance(node, ast.ClassDef):
        return False
    marks = {*map(last_name, [*node.bases, *node.decorator_list])}
    fields = (each for each in node.body if isinstance(each, ast.AnnAssign))
    return marks in ({"dataclass"}, {"BaseModel"}) and all(each.value for each in fields)
