"""Gather the Python objects and functions that could be an agent's entry point."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path

from gatewright.compiler.repository.modules import import_roots, module_files
from gatewright.features.learning.findings import Found, LeftOut
from gatewright.features.learning.functions import AGENT_FILE, Signature
from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.instances import answering_method
from gatewright.features.learning.libraries import (
    CHAIN,
    LANGGRAPH,
    calls_models,
    is_framework,
    package_of,
)
from gatewright.features.learning.objects import AgentObject, Builder, Evaluator, Instance, Maker
from gatewright.features.learning.program import Program, TopLevelName
from gatewright.features.learning.results import UNREADABLE, Returns
from gatewright.features.learning.surveying import Survey, as_mapping, read_json
from gatewright.features.learning.syntax import Function, keyword, last_name, parameters, text_of

MODEL_URL = re.compile(r"/chat/completions|/v1/(messages|responses)|:generateContent|/api/chat\b")
_LEADS = re.compile(r"triage|root|main|supervis|orchestr|rout|coordinat|manager")
_RUNS = {"run", "run_sync", "run_streamed", "run_demo_loop"}
_HOW_TO_EXPOSE = "assign the agent to a name at the top level of a module"


@dataclass(frozen=True)
class Served:
    """A graph as `langgraph.json` names it."""

    name: str
    env_file: Path | None


@dataclass(frozen=True)
class Candidate:
    """An agent object, or else a function or a method. `found` has its name in its module."""

    definition: TopLevelName
    found: Found
    agent: AgentObject | None = None
    served: Served | None = None
    returns: Returns | None = None
    # The class of the object, if this is a method.
    kind: ast.ClassDef | None = None


class Gatherer:
    """Finds the candidates of a program, and keeps the reasons against the near misses."""

    def __init__(self, survey: Survey, program: Program) -> None:
        self._survey = survey
        self._program = program
        self._evaluator = Evaluator(program)
        self.left_out: list[LeftOut] = []
        # What `langgraph.json` names that is no graph, such as a function that makes one.
        self._served_makers: list[TopLevelName] = []
        importers = [f for f in program.scans if any(map(is_framework, program.libraries(f)))]
        self._near_frameworks = [
            definition
            for file in sorted(program.importing(importers))
            for definition in program.namespace(file).definitions.values()
        ]

    def objects(self) -> list[Candidate]:
        """Return the agent objects, those first where a conversation most likely starts."""
        found: dict[TopLevelName, Candidate] = {}
        for definition in self._near_frameworks:
            if isinstance(value := self._evaluator.value_of(definition), AgentObject):
                found[definition] = Candidate(definition, definition.found, value)
        for definition, served in self._served_graphs():
            agent = found[definition].agent if definition in found else AgentObject(LANGGRAPH)
            found[definition] = Candidate(definition, definition.found, agent, served)
        started = {*self._started()}

        def rank(each: Candidate) -> tuple[int, ...]:
            name = each.definition.name
            others = sum(used in found for used in {*self._program.uses(each.definition)})
            return (
                each.served is not None,
                name == "root_agent",
                each.definition in started,
                bool(_LEADS.search(name)),
                others,
                each.definition.line,
            )

        return sorted(found.values(), key=rank, reverse=True)

    def functions(self, objects: Sequence[Candidate]) -> list[Candidate]:
        """Return the functions and methods that answer a user, the likeliest first."""
        methods = dict(self._methods())
        signatures = dict(self._signatures()) | {e: each for e, (_, each) in methods.items()}
        code = reachable(signatures, self._program.uses)
        users: dict[TopLevelName, list[TopLevelName]] = defaultdict(list)
        for definition in code:
            for used in self._program.uses(definition):
                users[used].append(definition)
        # The function around a chain knows what its prompt takes, so that one is always kept.
        whole = (e.definition for e in objects if e.agent and e.agent.framework is not CHAIN)
        with_agent = {*reachable(whole, users.__getitem__)}
        with_model = {*reachable(filter(self._calls_a_model, code), users.__getitem__)}

        found = []
        for definition, each in signatures.items():
            has_model = definition in with_model
            is_doubtful = definition in methods or each.returns in (Returns.PRINTED, Returns.STREAM)
            if is_doubtful and not has_model:
                continue
            if definition in with_agent and each.returns is not Returns.TEXT:
                continue  # The object that it calls gives an answer that Gatewright can read.
            if each.is_named_like_an_agent() or (has_model and each.is_an_agent_with_a_model()):
                found.append(definition)
            elif has_model and not is_doubtful:
                why = "it calls a model, but is named like a helper"
                advice = "if it is the agent, declare it as the `entrypoint` of an Agent"
                self.left_out.append(LeftOut(each.found, why, advice))

        # What only prints or repacks the answer of an agent must not stand in that agent's way.
        unreadable = {each for each in found if signatures[each].returns in UNREADABLE}
        inner = [e for e in found if e not in unreadable and signatures[e].parameter != "messages"]
        inner += [each.definition for each in objects]
        wrappers = unreadable.intersection(reachable(inner, users.__getitem__))
        found = [each for each in found if each not in wrappers]

        def candidate(definition: TopLevelName) -> Candidate:
            each = signatures[definition]
            if definition not in methods:
                return Candidate(definition, each.found, returns=each.returns)
            named = each.found._replace(name=f"{definition.name}.{each.found.name}")
            return Candidate(definition, named, returns=each.returns, kind=methods[definition][0])

        def rank(definition: TopLevelName) -> tuple[bool, ...]:
            each = signatures[definition]
            is_in_agent = bool(AGENT_FILE.search(definition.file.stem))
            return definition in with_model, each.is_named_like_an_agent(), is_in_agent

        found.sort(key=rank, reverse=True)
        return [*map(candidate, found)]

    def _signatures(self) -> Iterator[tuple[TopLevelName, Signature]]:
        for file, scan in self._program.scans.items():
            for each in scan.functions:
                if each.is_named_like_an_agent() or each.takes_text():
                    yield self._program.namespace(file).definitions[each.found.name], each

    def _methods(self) -> Iterator[tuple[TopLevelName, tuple[ast.ClassDef, Signature]]]:
        """Yield each top-level object that answers through a method, with its class and that."""
        for file, scan in self._program.scans.items():
            for name in scan.instances:
                definition = self._program.namespace(file).definitions[name]
                value = self._evaluator.value_of(definition)
                if not isinstance(value, Instance):
                    continue
                if method := answering_method(value.of, definition.found):
                    yield definition, (value.of, method)

    def hidden_agents(self, reached: set[TopLevelName]) -> list[TopLevelName]:
        """Return the agents that no top-level name holds, each with only the code that makes it.

        Those are left out, and so are the agents that they hand off to. `reached` is the code
        of the candidates.
        """
        found = []
        for owner in self._near_frameworks:
            if owner in reached:
                continue
            calls = [e for e in owner.nodes if isinstance(e, ast.Call) and self._builds(e, owner)]
            if calls:
                hidden = TopLevelName(owner.name, owner.file, calls[0].lineno, code=[*calls])
                hidden.locals = owner.locals
                found.append(hidden)
                self.left_out.append(self._why_hidden(owner, hidden.found))
        explained = {(each.file, each.name) for each in found}
        for owner in self._served_makers:
            if owner not in reached and (owner.file, owner.name) not in explained:
                self.left_out.append(self._why_hidden(owner, owner.found))
        return found

    def _why_hidden(self, owner: TopLevelName, found: Found) -> LeftOut:
        match self._evaluator.value_of(owner):
            case Builder():
                advice = f"add `graph = {owner.name}.compile()` to the module"
                return LeftOut(found, "this graph is never compiled", advice)
            case Maker(result=AgentObject()):
                advice = f"add `agent = {_call_of(owner)}` to the module"
                if isinstance(owner.values[-1], ast.AsyncFunctionDef):
                    advice += ", and import `asyncio`"
                return LeftOut(found, "it makes an agent, which no top-level name holds", advice)
        if owner in self._served_makers:
            advice = "assign the graph to a top-level name, and name that in `langgraph.json`"
            return LeftOut(found, "`langgraph.json` names it, but it holds no graph", advice)
        return LeftOut(found, "the agent that is made here cannot be imported", _HOW_TO_EXPOSE)

    def _builds(self, call: ast.Call, owner: TopLevelName) -> bool:
        """Tell whether the call makes an agent or a graph, or adds a node to one."""
        maker = self._evaluator.value_in(call.func, owner)
        return isinstance(maker, Maker) and (maker.is_of_library or last_name(call) == "add_node")

    def _calls_a_model(self, definition: TopLevelName) -> bool:
        names = (each.library_name for each in self._program.references(definition))
        if any(calls_models(package_of(name)) for name in names):
            return True
        return any(MODEL_URL.search(text_of(node) or "") for node in definition.nodes)

    def _started(self) -> Iterator[TopLevelName]:
        """Yield what the code passes to a runner, as in `Runner.run(agent, ...)`."""
        for owner in self._near_frameworks:
            for call in owner.nodes:
                if isinstance(call, ast.Call) and last_name(call) in _RUNS:
                    given = keyword(call, "starting_agent") or next(iter(call.args), call)
                    if started := self._program.resolve_in(given, owner).definition:
                        yield started

    def _served_graphs(self) -> Iterator[tuple[TopLevelName, Served]]:
        for file in self._survey.langgraph_files:
            settings = read_json(file)
            env = settings.get("env")
            env_file = Path(normpath(file.parent / env)) if isinstance(env, str) else None
            for name, graph in as_mapping(settings.get("graphs")).items():
                path = graph if isinstance(graph, str) else as_mapping(graph).get("path")
                definition = self._definition_at(str(path), file.parent)
                if definition is None:
                    why = f"`{path}` names nothing in a Python module that could be read"
                    advice = "mend the path; a graph in JavaScript needs a script that runs it"
                    self.left_out.append(LeftOut(Found(name, file), why, advice))
                elif self._may_be_a_graph(definition):
                    yield definition, Served(name, env_file)
                else:
                    self._served_makers.append(definition)

    def _definition_at(self, path: str, folder: Path) -> TopLevelName | None:
        module, _, name = path.rpartition(":")
        file: Path | None = Path(normpath(folder / module))
        if all(part.isidentifier() for part in module.split(".")) and not module.endswith(".py"):
            _, file = module_files(module, import_roots(folder))
        if file is None or file not in self._program.scans:
            return None
        return self._program.resolve((name,), file).definition

    def _may_be_a_graph(self, definition: TopLevelName) -> bool:
        """Take the file's word for it, unless the name is seen to hold something else."""
        value = self._evaluator.value_of(definition)
        is_assigned = any(isinstance(each, ast.expr) for each in definition.values)
        return isinstance(value, AgentObject) or (value is None and is_assigned)


def _call_of(maker: TopLevelName) -> str:
    """Return the code that gets an agent from a function or class, at the top level of a module."""
    function = maker.values[-1]
    if not isinstance(function, Function):
        return f"{maker.name}(...)"
    takes_config = [each.arg for each in parameters(function)] == ["config"]
    arguments = '{"configurable": {}}' if takes_config else "..."
    call = f"{maker.name}({arguments})"
    return f"asyncio.run({call})" if isinstance(function, ast.AsyncFunctionDef) else call
