"""Gatewright's public Python API. Everything outside this module may change."""

from gatewright.runtime.context import Context
from gatewright.runtime.seams import (
    Completion,
    Event,
    EventHook,
    ModelClient,
    ModelRequest,
    ToolCall,
    Unavailable,
    Usage,
)

__all__ = [
    "Completion",
    "Context",
    "Event",
    "EventHook",
    "ModelClient",
    "ModelRequest",
    "ToolCall",
    "Unavailable",
    "Usage",
]
