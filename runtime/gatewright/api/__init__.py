"""Gatewright's public Python API. Everything outside this module may change."""

from gatewright.api.conversations import BranchingConversationBuilder, PathStrategy
from gatewright.api.trajectories import evaluate
from gatewright.runtime.context import Context
from gatewright.runtime.hosted.records import Grade, ScoredCase, ScoredTrial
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

__all__ = [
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
    "ScoredCase",
    "ScoredTrial",
    "Step",
    "ToolCall",
    "Trajectory",
    "Unavailable",
    "Usage",
    "evaluate",
    "from_anthropic_messages",
    "from_langchain",
    "from_openai_messages",
    "from_openai_responses",
    "from_otel_spans",
]
