"""Find the graphs that a repository's `langgraph.json` files name."""

import ast
from dataclasses import dataclass, field
from os.path import normpath
from pathlib import Path

from gatewright.compiler.repository.modules import import_roots, module_files
from gatewright.features.learning.files import as_mapping, read_json
from gatewright.features.learning.findings import FoundItem, LeftOut
from gatewright.features.learning.python_agents.candidates import ServedGraph
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.values import AgentObject, ValueInferrer


@dataclass
class ServedNames:
    """What the entries under `graphs` turn out to name."""

    graphs: dict[TopLevelName, ServedGraph] = field(default_factory=dict)
    # The names that hold something else, such as a function that makes a graph.
    not_graphs: list[TopLevelName] = field(default_factory=list)
    # The entries that name nothing.
    left_out: list[LeftOut] = field(default_factory=list)


def read_served_names(files: list[Path], program: Program, inferrer: ValueInferrer) -> ServedNames:
    """Follow each entry of these `langgraph.json` files into the code."""
    served = ServedNames()
    for file in files:
        settings = read_json(file)
        env = settings.get("env")
        env_file = Path(normpath(file.parent / env)) if isinstance(env, str) else None
        for name, entry in as_mapping(settings.get("graphs")).items():
            path = entry if isinstance(entry, str) else str(as_mapping(entry).get("path"))
            definition = _definition_at(path, file.parent, program)
            if definition is None:
                reason = f"`{path}` names nothing in a Python module that could be read"
                advice = "mend the path; a graph in JavaScript needs a script that runs it"
                served.left_out.append(LeftOut(FoundItem(name, file), reason, advice))
            elif _may_be_a_graph(definition, inferrer):
                served.graphs[definition] = ServedGraph(name, env_file)
            else:
                served.not_graphs.append(definition)
    return served


def _definition_at(path: str, folder: Path, program: Program) -> TopLevelName | None:
    """Return what `./src/agent.py:graph` or `package.module:graph` names."""
    module, _, name = path.rpartition(":")
    is_dotted_name = all(part.isidentifier() for part in module.split("."))
    if is_dotted_name and not module.endswith(".py"):
        _, file = module_files(module, import_roots(folder))
    else:
        file = Path(normpath(folder / module))
    if file is None or file not in program.scans:
        return None
    return program.resolve((name,), file).definition


def _may_be_a_graph(definition: TopLevelName, inferrer: ValueInferrer) -> bool:
    """Take the file's word for it, unless the name is seen to hold something else."""
    value = inferrer.value_of(definition)
    if value is None:
        return any(isinstance(node, ast.expr) for node in definition.values)
    return isinstance(value, AgentObject)
