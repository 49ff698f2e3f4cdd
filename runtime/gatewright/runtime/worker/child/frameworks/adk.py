"""Run the agents of Google's Agent Development Kit, and find their tools."""

import mimetypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, aclosing
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from gatewright.runtime.interface.seams import ToolCall
from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    DriverSettings,
    FrameworkAnswer,
    FrameworkStep,
    FrameworkTurn,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.contexts import new_context
from gatewright.runtime.worker.child.frameworks.messages import ChatMessage, Media, decode_if_json
from gatewright.runtime.worker.child.instances import instances_of
from gatewright.runtime.worker.child.intercepting import Invocation, intercepted

_USER = "user"
# The kit's own tools, for a hand-off and for a structured output. They are not the agent's.
_INTERNAL_TOOLS = ("transfer_to_agent", "set_model_response")


def driver_for(candidate: Any, settings: DriverSettings) -> Driver | None:
    """Return a driver for the kit's runner, app, agent or workflow, or None for anything else."""
    from google.adk import agents, apps, runners

    if isinstance(candidate, runners.Runner):
        # Its own session service is left alone, as it may be a real database.
        candidate = getattr(candidate, "app", None) or candidate.agent
    if isinstance(candidate, apps.App):
        return _AdkDriver(candidate, settings)
    if isinstance(candidate, agents.BaseAgent) or _is_workflow(candidate):
        return _AdkDriver(apps.App(name="app", root_agent=candidate), settings)
    return None


def _is_workflow(candidate: object) -> bool:
    classes = type(candidate).__mro__
    is_node = any(base.__name__ == "BaseNode" for base in classes)
    return is_node and any(base.__module__.startswith("google.adk.") for base in classes)


def find_tools() -> Iterator[ToolCode]:
    """Yield the code of each tool object, and of each plain function that an agent lists."""
    from google.adk.agents import LlmAgent
    from google.adk.tools import BaseTool, FunctionTool

    for instance in instances_of(BaseTool, LlmAgent):
        if isinstance(instance, LlmAgent):
            yield from _plain_tools_of(instance)
        elif instance.name in _INTERNAL_TOOLS:
            continue
        elif isinstance(instance, FunctionTool):
            yield ToolCode(instance.name, instance.func, _report_error)
        elif type(instance).run_async is not BaseTool.run_async:
            # One without `run_async`, such as Google Search, runs at the provider.
            yield ToolCode(instance.name, instance.run_async, _report_error, itemgetter("args"))


def _plain_tools_of(agent: Any) -> Iterator[ToolCode]:
    """Yield an agent's plain functions, which the kit wraps anew for each model call."""
    from google.adk.tools import BaseTool

    for tool in agent.tools:
        if callable(tool) and not isinstance(tool, BaseTool):
            name = getattr(tool, "__name__", type(tool).__name__)
            yield ToolCode(name, tool, _report_error)


def _report_error(message: str) -> dict[str, str]:
    return {"error": message}


@dataclass(frozen=True)
class _AdkMemory:
    """A session between two turns of a dialogue."""

    events: list[Any]
    state: dict[str, Any]


@dataclass(frozen=True)
class _AdkDriver:
    app: Any
    settings: DriverSettings

    async def answer(self, turn: FrameworkTurn) -> FrameworkAnswer:
        from google.adk.runners import InMemoryRunner

        # Each turn has its own, so that no session, artifact or memory passes between trials.
        runner = InMemoryRunner(app=self.app)
        sessions = runner.session_service
        memory = turn.memory or self._first_memory(turn.messages[:-1])
        session = await sessions.create_session(
            app_name=runner.app_name, user_id=_USER, state=memory.state
        )
        for event in memory.events:
            await sessions.append_event(session, event)

        message = _translate_message(turn.messages[-1])
        events = runner.run_async(user_id=_USER, session_id=session.id, new_message=message)
        with _noting_nested_runs(sessions, turn.steps):
            output = await self._follow_run(events, turn)

        session = await sessions.get_session(
            app_name=runner.app_name, user_id=_USER, session_id=session.id
        )
        return FrameworkAnswer(output, _AdkMemory(session.events, dict(session.state)))

    def _first_memory(self, history: list[ChatMessage]) -> _AdkMemory:
        """Return a session that holds the case's history, with the context as its state."""
        from google.adk.events import Event

        events = []
        for message in history:
            is_from_agent = message.role in ("assistant", "tool")
            author = self.app.root_agent.name if is_from_agent else _USER
            content = _translate_message(message)
            events.append(Event(author=author, invocation_id="earlier", content=content))
        return _AdkMemory(events, new_context(None, self.settings) or {})

    async def _follow_run(self, events: Any, turn: FrameworkTurn) -> Any:
        """Note a run's steps and return its last output. Raise an error that no output follows."""
        last_output: Any = ""
        failure = None
        async with aclosing(events):
            async for event in events:
                _note_steps(event, turn.steps)
                if event.content and not event.partial:
                    parts = event.content.parts or []
                    turn.thoughts += [part.text for part in parts if part.thought]
                output = self._output_of(event)
                if output is not None:
                    last_output = output
                    failure = None
                elif event.error_code:
                    failure = f"{event.error_code}: {event.error_message}"
        if failure:
            raise RuntimeError(failure)
        return last_output

    def _output_of(self, event: Any) -> Any:
        """Return what the event says to the user, or None."""
        if getattr(event, "output", None) is not None:
            return event.output
        if not (event.is_final_response() and event.content):
            return None
        text = _visible_text(event.content)
        if not text:
            # A tool that skips summarization gives the answer itself.
            responses = event.get_function_responses()
            return responses[0].response if responses else None
        if self._has_output_schema(event.author):
            return decode_if_json(text)
        return text

    def _has_output_schema(self, agent_name: str) -> bool:
        root = self.app.root_agent
        if not hasattr(root, "find_agent"):
            return False
        return bool(getattr(root.find_agent(agent_name), "output_schema", None))


def _visible_text(content: Any) -> str:
    parts = content.parts or []
    return "".join(part.text for part in parts if part.text and not part.thought)


def _translate_message(message: ChatMessage) -> Any:
    from google.genai import types

    if message.answered_call:
        part = _translate_result(message.answered_call, message.text)
        return types.Content(role="user", parts=[part])
    parts = [_translate_part(part) for part in message.parts]
    for call in message.tool_calls:
        function_call = types.FunctionCall(id=call.id, name=call.name, args=call.arguments)
        parts.append(types.Part(function_call=function_call))
    role = "model" if message.role == "assistant" else "user"
    return types.Content(role=role, parts=parts)


def _translate_result(call: ToolCall, text: str) -> Any:
    from google.genai import types

    result = decode_if_json(text)
    if not isinstance(result, dict):
        result = {"result": text}
    response = types.FunctionResponse(id=call.id, name=call.name, response=result)
    return types.Part(function_response=response)


def _translate_part(part: str | Media) -> Any:
    from google.genai import types

    if isinstance(part, str):
        return types.Part(text=part)
    inline = part.inline_data()
    if inline:
        return types.Part.from_bytes(data=inline.content, mime_type=inline.media_type)
    media_type = mimetypes.guess_type(part.url)[0] or "image/jpeg"
    return types.Part.from_uri(file_uri=part.url, mime_type=media_type)


def _noting_nested_runs(
    outer_sessions: object, steps: list[FrameworkStep]
) -> AbstractContextManager[None]:
    """Note the steps of agents that are used as tools.

    An `AgentTool` keeps its agent's events in a session service of its own, and yields none.
    """
    from google.adk.sessions import InMemorySessionService

    def append_event(invocation: Invocation) -> Any:
        if invocation.arguments["self"] is not outer_sessions:
            _note_steps(invocation.arguments["event"], steps)
        return invocation.proceed()

    return intercepted(InMemorySessionService.append_event, append_event)


def _note_steps(event: Any, steps: list[FrameworkStep]) -> None:
    """Add an event's tool calls, results and hand-off to the steps."""
    if event.partial:
        return
    for call in event.get_function_calls():
        if call.name not in _INTERNAL_TOOLS:
            steps.append(FrameworkStep("tool", call.name, call.args or {}, call.id))
    for response in event.get_function_responses():
        _note_result(response, steps)
    if event.actions.transfer_to_agent:
        steps.append(_read_hand_off(event))


def _note_result(response: Any, steps: list[FrameworkStep]) -> None:
    for step in steps:
        if step.id == response.id and step.name == response.name and step.result is None:
            step.result = response.response


def _read_hand_off(event: Any) -> FrameworkStep:
    responses = event.get_function_responses()
    call_ids = (response.id for response in responses if response.name in _INTERNAL_TOOLS)
    return FrameworkStep("delegate", event.actions.transfer_to_agent, id=next(call_ids, None))
