"""What a LangGraph graph needs beyond any runnable: a thread, a checkpointer and a context."""

import sys
import uuid
from dataclasses import dataclass
from typing import Any

from gatewright.runtime.worker.child.frameworks.base import DriverSettings, FrameworkTurn
from gatewright.runtime.worker.child.frameworks.contexts import context_to_keep, continued_context
from gatewright.runtime.worker.child.frameworks.langchain_keys import INTERRUPT_KEY, MESSAGES_KEY


def graph_within(runnable: Any) -> Any:
    """Return the graph that `runnable` is or binds arguments to, or None."""
    pregel = sys.modules.get("langgraph.pregel")
    if pregel is None:
        return None
    for candidate in (runnable, getattr(runnable, "bound", None)):
        if isinstance(candidate, pregel.Pregel):
            return candidate
    return None


def graph_input_keys(graph: Any) -> list[str]:
    """Return the keys of the graph's input, or none if that is not a mapping."""
    builder = getattr(graph, "builder", None)
    if not builder:
        return []
    # Before LangGraph 0.5 it had the second name.
    schema = getattr(builder, "input_schema", None) or builder.input
    return [key for key in builder.schemas[schema] if key != "__root__"]


def holds_messages(graph: Any, key: str) -> bool:
    """Return whether this key of the graph's state has `add_messages` as its reducer."""
    reducer = getattr(graph.channels.get(key), "operator", None)
    return "add_messages" in getattr(reducer, "__qualname__", "")


@dataclass(frozen=True)
class _GraphMemory:
    """A thread between two turns of a dialogue."""

    thread_id: str
    # The three tables of an `InMemorySaver`.
    storage: dict[str, dict[str, Any]]
    writes: dict[Any, Any]
    blobs: dict[Any, Any]
    context: Any
    # Whether the graph called `interrupt` and waits for the user.
    is_interrupted: bool


class GraphThread:
    """One turn on a copy of the graph whose checkpoints are the trial's own.

    The graph's own checkpointer is left alone, as it may be a real database.
    """

    def __init__(self, graph: Any, turn: FrameworkTurn, settings: DriverSettings) -> None:
        self._turn = turn
        self._memory: _GraphMemory | None = turn.memory
        self.id = self._memory.thread_id if self._memory else str(uuid.uuid4())

        self._original_graph = graph
        self._graph = graph
        self._saver: Any = None
        if graph.checkpointer or turn.is_in_dialogue:
            self._saver = _new_saver(graph, self._memory)
            self._graph = graph.copy({"checkpointer": self._saver})

        kept = self._memory.context if self._memory else None
        self._context = continued_context(kept, getattr(graph, "context_schema", None), settings)

    @property
    def invoke_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `invoke`."""
        return {} if self._context is None else {"context": self._context}

    @property
    def is_interrupted(self) -> bool:
        """Return whether the turn before this one ended in an `interrupt`."""
        return self._memory is not None and self._memory.is_interrupted

    @property
    def has_tool_node(self) -> bool:
        """Return whether tools run in a `ToolNode`, where every call of them is seen."""
        prebuilt = sys.modules.get("langgraph.prebuilt.tool_node")
        if prebuilt is None:
            return False
        runnables = (getattr(node, "bound", None) for node in self._graph.nodes.values())
        return any(isinstance(runnable, prebuilt.ToolNode) for runnable in runnables)

    def substitute_graph(self, runnable: Any) -> Any:
        """Return `runnable` with this thread's copy in place of the graph."""
        if runnable is self._original_graph:
            return self._graph
        return runnable.model_copy(update={"bound": self._graph})

    def new_messages(self, messages: list[Any]) -> list[Any]:
        """Return the messages of a conversation that the thread does not hold already."""
        if self._memory and _accumulates_messages(self._graph):
            return messages[-1:]
        return messages

    def resume_command(self) -> Any:
        """Return the input that gives the user's line to the `interrupt` that waits for it."""
        from langgraph.types import Command

        return Command(resume=self._turn.input)

    def memory(self, output: Any) -> _GraphMemory | None:
        """Return what the next turn goes on from, or None outside a dialogue."""
        if not self._turn.is_in_dialogue:
            return None
        saver = self._saver
        return _GraphMemory(
            thread_id=self.id,
            storage={thread: dict(namespaces) for thread, namespaces in saver.storage.items()},
            writes=dict(saver.writes),
            blobs=dict(saver.blobs),
            context=context_to_keep(self._context),
            is_interrupted=isinstance(output, dict) and INTERRUPT_KEY in output,
        )


def _accumulates_messages(graph: Any) -> bool:
    """Return whether new messages are added to earlier ones. A key with no reducer is replaced."""
    for key, channel in graph.channels.items():
        has_reducer = hasattr(channel, "operator")
        if has_reducer and (key == MESSAGES_KEY or holds_messages(graph, key)):
            return True
    return False


def _new_saver(graph: Any, memory: _GraphMemory | None) -> Any:
    """Return an in-memory checkpointer that holds the checkpoints of the earlier turns."""
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    serializer = getattr(graph.checkpointer, "serde", None)
    saver = InMemorySaver(serde=serializer or JsonPlusSerializer(pickle_fallback=True))
    if memory:
        for thread, namespaces in memory.storage.items():
            saver.storage[thread].update(namespaces)
        saver.writes.update(memory.writes)
        saver.blobs.update(memory.blobs)
    return saver
