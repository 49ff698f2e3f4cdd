"""LangChain's runnables, among them the agents of `create_agent` and all LangGraph's graphs."""

import sys
import uuid
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from typing import Any

from gatewright.runtime.worker.child.frameworks import langchain_steps, langgraph
from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    FrameworkTurn,
    Result,
    Settings,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.messages import ChatMessage
from gatewright.runtime.worker.child.frameworks.objects import instances_of

_MESSAGES = "messages"
# The usual names, the likeliest first.
INPUT_KEYS = (_MESSAGES, "input", "question", "query")
HISTORY_KEYS = ("chat_history", "history")
OUTPUT_KEYS = ("output", "answer", "response", "result", "generation")
# The hooks of a middleware that have no default for the other way of running.
_WRAPPERS = ("wrap_model_call", "wrap_tool_call")


def driver_for(candidate: object, settings: Settings) -> Driver | None:
    from langchain_core.runnables import Runnable

    return _RunnableDriver(candidate, settings) if isinstance(candidate, Runnable) else None


class _RunnableDriver:
    def __init__(self, runnable: Any, settings: Settings) -> None:
        self._runnable = runnable
        self._settings = settings
        self._graph = langgraph.graph_within(runnable)
        self._is_async = _needs_async()
        self._keys = langgraph.input_keys(self._graph) if self._graph else _input_keys(runnable)

    def answer(self, turn: FrameworkTurn) -> Result | Awaitable[Result]:
        id = turn.memory.id if self._graph and turn.memory else str(uuid.uuid4())
        config = {
            "callbacks": [langchain_steps.listener(turn.steps)],
            "configurable": {"thread_id": id, "session_id": id, **self._settings.configurable},
        }
        messages = [_translated(message) for message in turn.messages]
        runnable = self._runnable
        options = {}
        thread = None
        if self._graph:
            thread = langgraph.Thread(self._graph, id, turn, self._settings)
            runnable = thread.bound_like(runnable)
            options = thread.options
            messages = thread.unheard(messages)
        elif hasattr(runnable, "get_session_history"):
            runnable = _with_own_history(runnable, messages[:-1])
            messages = messages[-1:]
        input = thread.resumption() if thread and thread.is_waiting else self._input(turn, messages)

        def finish(output: Any) -> Result:
            langchain_steps.add_unexecuted_calls(turn, output)
            answer = self._answer_in(output, input)
            if thread is None:
                return Result(answer, reports_tools=False)
            return Result(answer, thread.memory(output), thread.has_tools)

        async def run_async() -> Result:
            return finish(await runnable.ainvoke(input, config, **options))

        return run_async() if self._is_async else finish(runnable.invoke(input, config, **options))

    def _input(self, turn: FrameworkTurn, messages: list[Any]) -> Any:
        """Put the conversation in the shape that the runnable takes."""
        if isinstance(turn.input, dict):
            return self._with_history(turn.input, messages[:-1])
        last = messages[-1].content
        key = self._settings.input_key or self._guess_input_key()
        if key is None:
            return messages if len(messages) > 1 or not isinstance(last, str) else last
        if key == _MESSAGES or (self._graph and langgraph.holds_messages(self._graph, key)):
            return {key: messages}
        return self._with_history({key: last}, messages[:-1])

    def _with_history(self, given: dict[str, Any], history: list[Any]) -> dict[str, Any]:
        if history and isinstance(given.get(_MESSAGES), list):
            return given | {_MESSAGES: [*history, *given[_MESSAGES]]}
        key = next((key for key in (*HISTORY_KEYS, _MESSAGES) if key in self._keys), None)
        return {key: history} | given if key else given

    def _guess_input_key(self) -> str | None:
        """Return None for a runnable that takes no mapping."""
        keys = [key for key in self._keys if key not in HISTORY_KEYS]
        if usual := [key for key in INPUT_KEYS if key in keys]:
            return usual[0]
        if self._graph:
            keys = [key for key in keys if key not in OUTPUT_KEYS] or keys
        if len(keys) > 1:
            raise ValueError(
                f"the agent takes {', '.join(f'`{key}`' for key in keys)}; name the one for the "
                "input in `framework.input_key`, or give each case a mapping as its `input`"
            )
        return next(iter(keys), None)

    def _answer_in(self, output: Any, input: Any) -> Any:
        """Pick the answer out of what the runnable returned."""
        if not isinstance(output, Mapping):
            return _content_of(output)
        if asked := output.get(langgraph.INTERRUPT):
            return asked[0].value
        if key := self._settings.output_key:
            if key not in output:
                raise ValueError(f"`framework.output_key` is `{key}`, not one of {[*output]}")
            return _content_of(output[key])
        if output.get("structured_response") is not None:
            return output["structured_response"]
        if _is_reply(output.get(_MESSAGES)):
            return _content_of(output[_MESSAGES])
        given = input if isinstance(input, dict) else {}
        if not (self._graph or (given and given.keys() <= output.keys())):
            # A parser made this mapping. It is no state that echoes the input.
            return output
        # An answer that held the input would pass a check for any word of the question.
        made = {k: v for k, v in output.items() if k not in given or v != given[k]}
        made = {k: v for k, v in made.items() if k != _MESSAGES}
        usual = [key for key in OUTPUT_KEYS if key in made]
        if usual or len(made) == 1:
            return _content_of(made[usual[0] if usual else next(iter(made))])
        return made


def _translated(message: ChatMessage) -> Any:
    from langchain_core import messages as theirs

    if message.answers:
        call = message.answers
        return theirs.ToolMessage(message.text, tool_call_id=call.id, name=call.name)
    if message.role == "assistant":
        calls = [{"name": c.name, "args": c.arguments, "id": c.id} for c in message.tool_calls]
        return theirs.AIMessage(message.text, tool_calls=calls)
    if message.is_instruction:
        return theirs.SystemMessage(message.text)
    # LangChain takes OpenAI's content parts for every provider.
    return theirs.HumanMessage(message.written["content"] if message.has_media else message.text)


def _is_reply(messages: Any) -> bool:
    """Whether this is a list of messages that does not end with the user's."""
    if not (isinstance(messages, list) and messages):
        return False
    last = _as_message(messages[-1])
    return last is not None and last.type != "human"


def _as_message(value: Any) -> Any:
    """A graph whose state has no reducer keeps messages as its nodes wrote them."""
    from langchain_core.messages import BaseMessage, convert_to_messages

    if isinstance(value, BaseMessage):
        return value
    is_pair = isinstance(value, tuple) and len(value) == 2
    if not (is_pair or (isinstance(value, dict) and {"role", "content"} <= value.keys())):
        return None
    try:
        return convert_to_messages([value])[0]
    except ValueError:
        return None


def _content_of(value: Any) -> Any:
    """Return the text of a message, or of the last of several. Any other value is left as it is."""
    message = _as_message(value[-1] if isinstance(value, list) and value else value)
    return value if message is None else str(message.text)


def _input_keys(runnable: Any) -> list[str]:
    """Return the keys of the mapping that a runnable takes, or none if it takes text."""
    if key := getattr(runnable, "input_messages_key", None):
        return [key]
    try:
        schema = runnable.get_input_jsonschema()
    except Exception:
        # Not every type has a schema. Text is then the best guess.
        return []
    if keys := [key for key in schema.get("properties", {}) if key != "root"]:
        required = schema.get("required") or keys
        return [key for key in keys if key in required or key in HISTORY_KEYS]
    # An `AgentExecutor` names none, but its prompts nearly always take these.
    return ["input", "chat_history"] if hasattr(runnable, "max_iterations") else []


def _with_own_history(runnable: Any, history: Sequence[Any]) -> Any:
    """Make a `RunnableWithMessageHistory` read the case's history, and not the user's store."""
    from langchain_core.chat_history import InMemoryChatMessageHistory

    store = InMemoryChatMessageHistory(messages=list(history))
    changes = {"get_session_history": lambda: store, "history_factory_config": []}
    return runnable.model_copy(update=changes)


def _needs_async() -> bool:
    """Whether to use `ainvoke`.

    `invoke` fails on a node or a tool that is `async` alone. `ainvoke` fails on a middleware that
    is not, and moves plain nodes to other threads, which objects such as SQLite's refuse.
    """
    from langchain_core.runnables import Runnable

    if middleware := sys.modules.get("langchain.agents.middleware.types"):
        base = middleware.AgentMiddleware
        for each in instances_of(base):
            for hook in _WRAPPERS:
                has_plain = _overrides(each, base, hook)
                has_async = _overrides(each, base, f"a{hook}")
                if has_plain != has_async:
                    return has_async
    return any(_is_async_code(each) for each in instances_of(Runnable))


def _overrides(instance: object, base: type, method: str) -> bool:
    return getattr(type(instance), method) is not getattr(base, method)


def _is_async_code(runnable: Any) -> bool:
    held = getattr(runnable, "__dict__", {})
    if held.get("afunc") or held.get("coroutine"):
        return held.get("func") is None
    own = getattr(type(runnable), "_arun", None)
    return own is not None and not own.__module__.startswith("langchain_core.")


def find_tools() -> Iterator[ToolCode]:
    from langchain_core.tools import BaseTool

    for tool in instances_of(BaseTool):
        functions = [getattr(tool, name, None) for name in ("func", "coroutine")]
        if not any(functions):
            functions = [tool._run, tool._arun if _overrides(tool, BaseTool, "_arun") else None]
        for function in filter(None, functions):
            if tool.response_format == "content_and_artifact":
                yield ToolCode(tool.name, function, _complain_with_artifact, as_returned=_paired)
            else:
                yield ToolCode(tool.name, function, _complain)


def _complain(complaint: str) -> str:
    return f"Error: {complaint}"


def _complain_with_artifact(complaint: str) -> tuple[Any, None]:
    return _paired(_complain(complaint))


def _paired(content: Any) -> tuple[Any, None]:
    return content, None
