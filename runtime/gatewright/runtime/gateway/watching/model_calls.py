"""Collect the model calls of an attempt into its conversation."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from gatewright.runtime.gateway.calls.completions import read_thoughts, reply_id
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.protocols import protocol_of
from gatewright.runtime.gateway.protocols.base import UNREADABLE, Body, ChatProtocol
from gatewright.runtime.interface.seams import Completion, Event
from gatewright.runtime.records.chat_entries import EntryReader, spoken_entries, value_text
from gatewright.runtime.records.conversation import Conversation, Entry, Ranges, StoredCall
from gatewright.spec.secrets import may_hold_a_secret

# The keys under which a request has its system prompt apart from its messages.
_PROMPT_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
# The keys of a request that are no settings.
_NOT_SETTINGS = frozenset(
    {
        *("model", "messages", "input", "contents", "prompt"),
        *_PROMPT_KEYS,
        *("tools", "functions", "mcp_servers"),
        # These name a session or a way of sending, and do not bear on the reply.
        *("stream", "stream_options", "store", "previous_response_id", "conversation"),
        *("user", "safety_identifier", "metadata", "client_metadata", "prompt_cache_key"),
    }
)
_SECONDS_PLACES = 3

# What tells the step of one model call from those of others: its model, node and usage.
_StepKey = tuple[object, ...]


class CallLog:
    """The model calls of one attempt."""

    def __init__(self) -> None:
        self._reader = EntryReader()
        self._entries: list[Entry] = []
        # Where each entry is kept. One that a single call holds several times has several places.
        self._places: dict[Entry, list[int]] = {}
        self._calls: list[tuple[StoredCall, _StepKey | None]] = []
        # All that was said up to each reply that a later request may go on from, by its id.
        self._said_by_reply: dict[str, list[Entry]] = {}

    def add_reply(self, request: ModelRequest, completion: Completion, seconds: float) -> None:
        """Keep a call that was answered."""
        call = self._call(request, completion, seconds)
        call.usage = completion.usage
        name = completion.model or request.model or "model"
        self._calls.append((call, (name, request.node, completion.usage)))

    def add_failure(self, request: ModelRequest, error: str, seconds: float) -> None:
        """Keep a call that got no reply."""
        call = self._call(request, None, seconds)
        call.error = value_text(error)
        self._calls.append((call, None))

    def conversation(self, steps: Sequence[Event]) -> Conversation:
        """Return the calls, each with its place among the attempt's final steps."""
        indexes: dict[_StepKey, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            if step.kind == "model":
                indexes[step.name, step.node, step.usage].append(index)
        for call, key in self._calls:
            if key and indexes[key]:
                call.step = indexes[key].pop(0)
        return Conversation(self._entries, [call for call, _ in self._calls])

    def _call(
        self, request: ModelRequest, completion: Completion | None, seconds: float
    ) -> StoredCall:
        sent: list[Entry] = []
        received: list[Entry] = []
        with suppress(*UNREADABLE):
            said = self._said_in(request)
            sent = _instructions(request) + said
            if completion:
                received = self._reply_entries(request, completion)
                self._note_reply_id(request, completion, said + received)
        counts: dict[Entry, int] = {}
        return StoredCall(
            model=value_text(request.model or (completion and completion.model) or "model"),
            sent=self._ranges(sent, counts),
            received=self._ranges(received, counts),
            seconds=round(seconds, _SECONDS_PLACES),
            node=request.node,
        )

    def _said_in(self, request: ModelRequest) -> list[Entry]:
        """Return a request's messages, after those that it has its provider look up."""
        protocol = protocol_of(request.path)
        body = request.body
        if not isinstance(protocol, ChatProtocol):
            return [Entry("user", value_text(body["prompt"]))] if "prompt" in body else []
        earlier = self._said_by_reply.get(body.get("previous_response_id") or "", [])
        entries = earlier + self._reader.read(protocol.messages(body))
        # Thoughts are kept with the reply that brought them.
        return [entry for entry in entries if entry.role != "reasoning"]

    def _reply_entries(self, request: ModelRequest, completion: Completion) -> list[Entry]:
        thoughts = read_thoughts(request, completion)
        entries = [Entry("reasoning", value_text(thoughts))] if thoughts else []
        spoken = spoken_entries(completion.content or completion.refusal or "")
        entries.extend(entry for entry in spoken if entry.role == "assistant")
        for call in completion.tool_calls:
            entries.append(self._reader.call(call.id, call.name, call.arguments))
        return entries

    def _note_reply_id(
        self, request: ModelRequest, completion: Completion, said: list[Entry]
    ) -> None:
        if protocol_of(request.path).keeps_replies(request.body):
            name = reply_id(request, completion)
            if name:
                self._said_by_reply[name] = [self._kept(entry) for entry in said]

    def _kept(self, entry: Entry) -> Entry:
        """Return the equal entry that is in memory already, or else this one."""
        places = self._places.get(entry)
        return self._entries[places[0]] if places else entry

    def _ranges(self, entries: Iterable[Entry], counts: dict[Entry, int]) -> Ranges:
        """Keep the entries that are new. `counts` says how often this call has had each so far."""
        ranges: Ranges = []
        for entry in entries:
            places = self._places.setdefault(entry, [])
            count = counts.get(entry, 0)
            counts[entry] = count + 1
            if count == len(places):
                places.append(len(self._entries))
                self._entries.append(entry)
            place = places[count]
            if ranges and ranges[-1][1] == place:
                ranges[-1] = (ranges[-1][0], place + 1)
            else:
                ranges.append((place, place + 1))
        return ranges


def _instructions(request: ModelRequest) -> list[Entry]:
    """Return a request's settings and tools, and its system prompt unless that is a message."""
    body = request.body
    entries = []
    settings = {key: value for key, value in body.items() if key not in _NOT_SETTINGS}
    if settings:
        entries.append(Entry("settings", value_text(_without_credentials(settings))))
    protocol = protocol_of(request.path)
    if not isinstance(protocol, ChatProtocol):
        return entries
    tools = _tools_text(protocol, body)
    if tools:
        entries.append(Entry("tools", tools))
    if any(map(body.get, _PROMPT_KEYS)):
        entries.append(Entry("system", value_text(protocol.system_prompt(body))))
    return entries


def _without_credentials(value: object, key: str = "") -> object:
    """Hide the keys that a request hands on, as for a search index. No variable may hold them."""
    if isinstance(value, dict):
        return {name: _without_credentials(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_credentials(item, key) for item in value]
    return "[secret]" if isinstance(value, str) and may_hold_a_secret(key, value) else value


def _tools_text(protocol: ChatProtocol, body: Body) -> str:
    return "\n".join(value_text(tool._asdict()) for tool in protocol.offered_tools(body))
