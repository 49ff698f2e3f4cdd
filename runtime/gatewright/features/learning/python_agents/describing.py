"""Describe a Python agent: its code, tools and keys, and what its owner has to see to."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.features.learning.findings import FoundAgent, FoundItem, FoundTool
from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.libraries import ADK, KnownFramework
from gatewright.features.learning.naming import id_from_file
from gatewright.features.learning.python_agents.candidates import Candidate
from gatewright.features.learning.python_agents.contexts import context_to_supply
from gatewright.features.learning.python_agents.keys import model_keys
from gatewright.features.learning.python_agents.states import state_keys
from gatewright.features.learning.python_agents.tools import offered_tools
from gatewright.features.learning.python_code.instances import attributes_kept_between_calls
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.program import Program
from gatewright.features.learning.python_code.returns import ReturnKind

# Names that would tell one agent from no other.
_COMMON_NAME = re.compile(r"root|agents?|graph|app|main|workflow|src|__\w+__")
_PACKAGES_THAT_READ_ENV_FILES = {"dotenv", "pydantic_settings"}


def describe_entry_point(candidate: Candidate, root: Path, program: Program) -> FoundAgent:
    """Describe the agent that the python adapter would call through this candidate."""
    definition = candidate.definition
    framework = candidate.agent.framework if candidate.agent else None
    agent = describe_code(candidate.item, [definition], framework, root, program)
    agent.entrypoint = f"{program.layout.module_name(definition.file)}:{candidate.item.name}"
    agent.notes += _notes(candidate, program)
    if candidate.agent:
        agent.id = _id_of_object(candidate, root)
    if candidate.served and candidate.served.env_file:
        agent.env_files.append(candidate.served.env_file)
    if candidate.agent and candidate.agent.graph:
        keys = state_keys(candidate.agent.graph, definition, program)
        agent.framework = keys.settings
        agent.notes += keys.notes
    return agent


def describe_script(script: FoundItem, root: Path, program: Program) -> FoundAgent:
    """Describe the agent that the command adapter would run as this script."""
    start = program.namespace(script.file).script
    agent = describe_code(script, [start], None, root, program)
    agent.command = ["python", script.file.relative_to(root).as_posix()]
    return agent


def describe_code(
    item: FoundItem,
    starts: Sequence[TopLevelName],
    framework: KnownFramework | None,
    root: Path,
    program: Program,
) -> FoundAgent:
    """Describe the agent whose code starts at these definitions, all but how it is called."""
    start = starts[0]
    files = program.imported_by(each.file for each in starts)
    code = reachable(starts, program.uses)
    agent = FoundAgent(item, id_from_file(start.file), source_files=files)

    agent.tools = offered_tools(code, program)
    if not framework:
        # An agent with a loop of its own may find its tools in any way.
        agent.tools += _tools_in_files(files, code, program)

    agent.secrets = model_keys(code, files, framework, program)
    for file in files:
        agent.secrets.update(secret.name for secret in program.scans[file].secrets)

    # ADK's commands load the file for the agent.
    if framework is ADK or any(
        program.libraries(file) & _PACKAGES_THAT_READ_ENV_FILES for file in files
    ):
        env_file = _nearest_env_file(start.file, root)
        if env_file:
            agent.env_files.append(env_file)
    return agent


def _tools_in_files(
    files: Sequence[Path], code: Sequence[TopLevelName], program: Program
) -> Iterator[FoundTool]:
    """Yield all the tools that the files hold: first the functions, then the schemas."""
    for file in files:
        yield from program.scans[file].tools
    used = {(definition.file, definition.name) for definition in code}
    for file in files:
        scan = program.scans[file]
        function_names = {signature.item.name for signature in scan.functions}
        for schema in scan.tool_schemas:
            has_function = schema.name in function_names or (file, schema.name) in used
            yield FoundTool(schema, schema.name if has_function else None)


def _nearest_env_file(file: Path, root: Path) -> Path | None:
    for folder in file.parents:
        if folder.is_relative_to(root) and (folder / ".env").is_file():
            return folder / ".env"
    return None


def _notes(candidate: Candidate, program: Program) -> Iterator[str]:
    context_type = context_to_supply(candidate, program)
    if context_type:
        yield (
            f"It takes a `{context_type}`: give its fields under `framework.context`, "
            "or a function that makes it as `framework.context_factory`."
        )
    if candidate.returns is ReturnKind.UNKNOWN:
        yield "Check that it returns text, or a mapping with `output`."
    if candidate.class_node:
        attributes = "`, `".join(attributes_kept_between_calls(candidate.class_node))
        if attributes:
            yield (
                f"`{candidate.definition.name}` keeps `{attributes}` from one trial to the next, "
                "so cases can affect each other. To part them, point `entrypoint` at a function "
                f"that makes a new `{candidate.class_node.name}` for each input."
            )


def _id_of_object(candidate: Candidate, root: Path) -> str:
    """Return the nearest name that is distinctive: the object's, its file's or a folder's."""
    file = candidate.item.file
    names = [candidate.item.name.removesuffix("_agent"), file.stem]
    names += reversed(file.parent.relative_to(root).parts)
    if candidate.served:
        names.insert(0, candidate.served.name)
    for name in names:
        if name and not _COMMON_NAME.fullmatch(name):
            return name
    return id_from_file(file)
