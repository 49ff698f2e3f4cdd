"""The attachment that records each model call as a step, with what it cost."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from gatewright.runtime.seams import (
    Completion,
    Event,
    EventHook,
    Message,
    ModelClient,
    Seams,
    Usage,
)


@dataclass(frozen=True, slots=True)
class _Metered:
    client: ModelClient
    hook: EventHook

    async def acomplete(self, messages: Sequence[Message], **settings: Any) -> Completion:
        completion = await self.client.acomplete(messages, **settings)
        self.hook(Event("model", completion.model or "model", usage=completion.usage))
        return completion


def meter(seams: Seams) -> Seams:
    return replace(seams, model=_Metered(seams.model, seams.hook)) if seams.model else seams


def total(parts: Iterable[Usage]) -> Usage:
    """Add up usage. A figure that any part lacks is unknown for the whole."""
    parts = list(parts)
    if len(parts) <= 1:
        return parts[0] if parts else Usage()
    columns = ([getattr(part, figure.name) for part in parts] for figure in fields(Usage))
    return Usage(*(None if None in column else sum(column) for column in columns))
