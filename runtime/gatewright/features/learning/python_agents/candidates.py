"""The record of a Python object or function that could be an agent's entry point."""

import ast
from dataclasses import dataclass
from pathlib import Path

from gatewright.features.learning.findings import FoundItem
from gatewright.features.learning.python_code.namespaces import TopLevelName
from gatewright.features.learning.python_code.returns import ReturnKind
from gatewright.features.learning.python_code.values import AgentObject

# The advice for a candidate that is left out only for its name.
HOW_TO_DECLARE = "if it is the agent, declare it as the `entrypoint` of an Agent"


@dataclass(frozen=True)
class ServedGraph:
    """A graph as `langgraph.json` names it."""

    name: str
    env_file: Path | None


@dataclass(frozen=True)
class Candidate:
    """A framework's agent object, or else a function or a method."""

    definition: TopLevelName
    # Its name within its module, such as `answer` or `desk.reply`, and its place.
    item: FoundItem
    # These two are for an object.
    agent: AgentObject | None = None
    served: ServedGraph | None = None
    # This is for a function or a method.
    returns: ReturnKind | None = None
    # The class of the object, if this is a method.
    class_node: ast.ClassDef | None = None
