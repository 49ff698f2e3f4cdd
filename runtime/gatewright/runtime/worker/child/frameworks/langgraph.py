"""What a LangGraph graph needs beyond any runnable: a thread, a checkpointer and a context."""

import sys
from dataclasses import dataclass
from typing import Any

from gatewright.runtime.worker.child.frameworks.base import FrameworkTurn, Settings
from gatewright.runtime.worker.child.frameworks.objects import keepable, make_context

INTERRUPT = "__interrupt__"


@dataclass(frozen=True)
class GraphMemory:
    """A thread between two turns of a dialogue."""

    id: str
    # The three tables of an `InMemorySaver`.
    storage: dict[str, dict[str, Any]]
    writes: dict[Any, Any]
    blobs: dict[Any, Any]
    context: Any
    # Whether the graph called `interrupt` and waits for the user.
    is_waiting: bool


def graph_within(runnable: Any) -> Any:
    """Return the graph that `runnable` is or binds arguments to, or None."""
    pregel = sys.modules.get("langgraph.pregel")
    for candidate in (runnable, getattr(runnable, "bound", None)):
        if pregel and isinstance(candidate, pregel.Pregel):
            return candidate
    return None


def input_keys(graph: Any) -> list[str]:
    """Return the keys of the graph's input, or none if that is not a mapping."""
    builder = getattr(graph, "builder", None)
    keys = builder.schemas[builder.input_schema] if builder else {}
    return [key for key in keys if key != "__root__"]


def holds_messages(graph: Any, key: str) -> bool:
    reducer = getattr(graph.channels.get(key), "operator", None)
    return "add_messages" in getattr(reducer, "__qualname__", "")


class Thread:
    """One turn on a copy of the graph whose checkpoints are the trial's own.

    The graph's own checkpointer is left alone, as it may be a real database.
    """

    def __init__(self, graph: Any, id: str, turn: FrameworkTurn, settings: Settings) -> None:
        self._id = id
        self._turn = turn
        self._earlier: GraphMemory | None = turn.memory
        self._saver = self._new_saver(graph) if graph.checkpointer or turn.is_in_dialogue else None
        self._original = graph
        self._graph = graph.copy({"checkpointer": self._saver}) if self._saver else graph
        self._context = self._earlier.context if self._earlier else None
        if self._context is None:
            self._context = make_context(getattr(graph, "context_schema", None), settings)

    @property
    def options(self) -> dict[str, Any]:
        """Return the keyword arguments of `invoke`."""
        return {} if self._context is None else {"context": self._context}

    @property
    def is_waiting(self) -> bool:
        return bool(self._earlier and self._earlier.is_waiting)

    @property
    def has_tools(self) -> bool:
        """Whether tools run in a `ToolNode`, where every call of them is seen."""
        prebuilt = sys.modules.get("langgraph.prebuilt.tool_node")
        nodes = (getattr(node, "bound", None) for node in self._graph.nodes.values())
        return prebuilt is not None and any(isinstance(n, prebuilt.ToolNode) for n in nodes)

    def bound_like(self, runnable: Any) -> Any:
        """Return `runnable` with the copy in place of the graph."""
        if runnable is self._original:
            return self._graph
        return runnable.model_copy(update={"bound": self._graph})

    def unheard(self, messages: list[Any]) -> list[Any]:
        """Leave out what the thread holds already. A key with no reducer holds nothing over."""
        adds_up = any(
            hasattr(channel, "operator") and (key == "messages" or holds_messages(self._graph, key))
            for key, channel in self._graph.channels.items()
        )
        return messages[-1:] if self._earlier and adds_up else messages

    def resumption(self) -> Any:
        """Return the input that gives the user's line to the `interrupt` that waits for it."""
        from langgraph.types import Command

        return Command(resume=self._turn.input)

    def memory(self, output: Any) -> GraphMemory | None:
        if not self._turn.is_in_dialogue:
            return None
        saver: Any = self._saver
        storage = {thread: dict(spaces) for thread, spaces in saver.storage.items()}
        is_waiting = isinstance(output, dict) and INTERRUPT in output
        tables = storage, dict(saver.writes), dict(saver.blobs)
        return GraphMemory(self._id, *tables, keepable(self._context), is_waiting)

    def _new_saver(self, graph: Any) -> Any:
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

        serializer = getattr(graph.checkpointer, "serde", None)
        saver = InMemorySaver(serde=serializer or JsonPlusSerializer(pickle_fallback=True))
        if self._earlier:
            for thread, spaces in self._earlier.storage.items():
                saver.storage[thread].update(spaces)
            saver.writes.update(self._earlier.writes)
            saver.blobs.update(self._earlier.blobs)
        return saver
