"""The format in which a trial's model calls are recorded."""

from typing import Annotated, Final, Literal

from pydantic import Field, JsonValue, WithJsonSchema

from gatewright.runtime.records.base import Record
from gatewright.runtime.records.hidden_values import HiddenValue

# The keys under which the protocols send the messages so far.
CONVERSATION_KEYS = ("messages", "input", "contents")
SUCCESS_STATUS = 200
# Format 1, which release 0.1.0 wrote, has no references and no folded streams.
FORMAT: Final = 2
# In a file, a reference may stand for a list.
_ListOrReference = Annotated[
    list[str],
    WithJsonSchema({"type": ["array", "object"], "items": {"type": ["string", "object"]}}),
]


class Destination(Record):
    """Where a call went, and what beside its body could change its reply."""

    url: str = Field(description="Without credentials. A query's value may be given as a digest.")
    headers: dict[str, str] = Field(
        {}, description="Those that may change the reply. Most values are given as digests."
    )
    fitting: str | None = Field(
        None,
        description="A digest of the manifest's keys by which a request is fitted to its provider.",
    )
    timeout_seconds: float | None = Field(None, description="The time that the agent was allowed.")


class RecordedCall(Record):
    """One model call, and the response that it got."""

    node: str | None = Field(None, description="The node of a workload that made it.")
    path: str
    destination: Destination | None = Field(
        None, description="Kept for the target of an incremental gate, whose check needs it."
    )
    request: dict[str, JsonValue]
    fresh: _ListOrReference = Field(
        [],
        description="The values in the request that a replay may have others for: the date and "
        "time of the run, and the ids and scratch paths that it made.",
    )
    given: list[str] = Field(
        [], description="Those dates and times of the run that the case or the agent held too."
    )
    status: int = SUCCESS_STATUS
    response: JsonValue = Field(
        description="The body: parsed if it is JSON, and else its text. A file has a stream's "
        "events under `$stream`."
    )


class Recording(Record):
    """The model calls of one trial, by node and then in their order. No key is ever kept.

    In a file of format 2, an object with `$piece`, `$copy` or `$join` may stand for any value in
    a call's `request`, `fresh` or `response`.
    """

    format: Literal[1, 2]
    case: str
    trial: int
    variables: list[str] | None = Field(
        None,
        description="The names of the keys to models, and of Azure's endpoint, that were set. A "
        "replay sets them to a dummy.",
    )
    inputs: str | None = Field(
        None,
        description="A fingerprint of what the case gave the agent, where calls hold fresh ids. "
        "Once it changes, those must match too.",
    )
    coding_agent: bool = Field(
        False, description="Whether its tools may print the same lines in another order."
    )
    hidden: list[HiddenValue] = Field([], description="What each mark in the calls stands for.")
    calls: list[RecordedCall]
