"""Gatewright's public Python API. Everything outside this module may change."""

from gatewright.api.conversations import BranchingConversationBuilder, PathStrategy
from gatewright.api.trajectories import evaluate
from gatewright.runtime.interface.context import Context
from gatewright.runtime.interface.grading import Grade, ScoredCase, ScoredTrial
from gatewright.runtime.interface.pack_api import API_LEVEL, API_LEVEL_MIN, Registry, requires_api
from gatewright.runtime.interface.seams import (
    Completion,
    Event,
    EventHook,
    ModelClient,
    ToolCall,
    Unavailable,
    Usage,
)
from gatewright.runtime.interface.trajectory import (
    EvaluationReport,
    Failure,
    FailureType,
    Step,
    Trajectory,
)
from gatewright.runtime.traces.readers import (
    from_anthropic_messages,
    from_langchain,
    from_openai_messages,
    from_openai_responses,
    from_otel_spans,
)

__version__: str


def __getattr__(name: str) -> str:
    """Look up `__version__` on demand, since doing so on import would slow each worker's start."""
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gatewright.runtime.sidecar.calling import call_gatewright

    return str(call_gatewright("runtime.sidecar.serving:installed_version"))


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
