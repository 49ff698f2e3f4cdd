"""Gatewright's public Python API. Everything outside this module may change."""

from importlib.metadata import version as _version

from gatewright.api.conversations import BranchingConversationBuilder, PathStrategy
from gatewright.api.trajectories import evaluate
from gatewright.runtime.context import Context
from gatewright.runtime.hosted.records import Grade, ScoredCase, ScoredTrial
from gatewright.runtime.packs import API_LEVEL, API_LEVEL_MIN, Registry, requires_api
from gatewright.runtime.seams import (
    Completion,
    Event,
    EventHook,
    ModelClient,
    ToolCall,
    Unavailable,
    Usage,
)
from gatewright.runtime.traces.readers import (
    from_anthropic_messages,
    from_langchain,
    from_openai_messages,
    from_openai_responses,
    from_otel_spans,
)
from gatewright.runtime.trajectories.steps import (
    EvaluationReport,
    Failure,
    FailureType,
    Step,
    Trajectory,
)

__version__ = _version("gatewright")

__all__ = [
    "API_LEVEL",
    "API_LEVEL_MIN",
    "BranchingConversationBuilder",
    "Completion",
    "Context",
    "EvaluationReport",
    "Event",
    "EventHook",
    "Failure",
    "FailureType",
    "Grade",
    "ModelClient",
    "PathStrategy",
    "Registry",
    "ScoredCase",
    "ScoredTrial",
    "Step",
    "ToolCall",
    "Trajectory",
    "Unavailable",
    "Usage",
    "__version__",
    "evaluate",
    "from_anthropic_messages",
    "from_langchain",
    "from_openai_messages",
    "from_openai_responses",
    "from_otel_spans",
    "requires_api",
]
