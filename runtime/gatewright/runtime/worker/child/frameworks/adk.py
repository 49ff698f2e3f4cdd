"""Google's Agent Development Kit."""

import mimetypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, aclosing
from dataclasses import dataclass
from typing import Any

from gatewright.runtime.worker.child.frameworks.base import (
    Driver,
    FrameworkStep,
    FrameworkTurn,
    Result,
    Settings,
    ToolCode,
)
from gatewright.runtime.worker.child.frameworks.messages import ChatMessage, Media, decoded
from gatewright.runtime.worker.child.frameworks.objects import instances_of, make_context
from gatewright.runtime.worker.child.intercepting import Invocation, intercepted

_USER = "user"
# The kit's own tools, for a hand-off and for a structured output.
_NOT_TOOLS = ("transfer_to_agent", "set_model_response")


@dataclass(frozen=True)
class _AdkMemory:
    events: list[Any]
    state: dict[str, Any]


def driver_for(candidate: Any, settings: Settings) -> Driver | None:
    from google.adk import agents, apps, runners

    if isinstance(candidate, runners.Runner):
        # Its own session service is left alone, as it may be a real database.
        candidate = getattr(candidate, "app", None) or candidate.agent
    if isinstance(candidate, apps.App):
        return _AdkDriver(candidate, settings)
    is_workflow = any(kind.__name__ == "BaseNode" for kind in type(candidate).__mro__)
    if isinstance(candidate, agents.BaseAgent) or (is_workflow and _is_the_kits(candidate)):
        return _AdkDriver(apps.App(name="app", root_agent=candidate), settings)
    return None


def _is_the_kits(candidate: object) -> bool:
    return any(kind.__module__.startswith("google.adk.") for kind in type(candidate).__mro__)


@dataclass(frozen=True)
class _AdkDriver:
    app: Any
    settings: Settings

    async def answer(self, turn: FrameworkTurn) -> Result:
        from google.adk.runners import InMemoryRunner

        # A new one, so that no session, artifact or memory passes from one trial to the next.
        runner = InMemoryRunner(app=self.app)
        sessions = runner.session_service
        memory = turn.memory or self._opening(turn.messages[:-1])
        owner = {"app_name": runner.app_name, "user_id": _USER}
        session = await sessions.create_session(**owner, state=memory.state)
        for event in memory.events:
            await sessions.append_event(session, event)

        output: Any = ""
        message = _content(turn.messages[-1])
        run = runner.run_async(user_id=_USER, session_id=session.id, new_message=message)
        failure = None
        with _noting_nested_runs(sessions, turn.steps):
            async with aclosing(run) as events:
                async for event in events:
                    _note_steps(event, turn.steps)
                    if (said := self._output_of(event)) is not None:
                        output = said
                        failure = None
                    elif event.error_code:
                        failure = f"{event.error_code}: {event.error_message}"
        if failure:
            raise RuntimeError(failure)
        session = await sessions.get_session(**owner, session_id=session.id)
        return Result(output, _AdkMemory(session.events, dict(session.state)))

    def _opening(self, history: list[ChatMessage]) -> _AdkMemory:
        from google.adk.events import Event

        events = []
        for message in history:
            is_agents = message.role in ("assistant", "tool")
            author = self.app.root_agent.name if is_agents else _USER
            events.append(Event(author=author, invocation_id="earlier", content=_content(message)))
        return _AdkMemory(events, make_context(None, self.settings) or {})

    def _output_of(self, event: Any) -> Any:
        """Return what the event says to the user, or None."""
        if (output := getattr(event, "output", None)) is not None:
            return output
        if not (event.is_final_response() and event.content):
            return None
        text = "".join(p.text for p in event.content.parts or [] if p.text and not p.thought)
        if not text:
            # A tool that skips summarization gives the answer itself.
            return next((each.response for each in event.get_function_responses()), None)
        root = self.app.root_agent
        author = root.find_agent(event.author) if hasattr(root, "find_agent") else None
        return decoded(text) if getattr(author, "output_schema", None) else text


def _content(message: ChatMessage) -> Any:
    from google.genai import types

    if call := message.answers:
        result = decoded(message.text)
        response = result if isinstance(result, dict) else {"result": message.text}
        answer = types.FunctionResponse(id=call.id, name=call.name, response=response)
        return types.Content(role="user", parts=[types.Part(function_response=answer)])
    parts = [_part(part) for part in message.parts]
    for call in message.tool_calls:
        asked = types.FunctionCall(id=call.id, name=call.name, args=call.arguments)
        parts.append(types.Part(function_call=asked))
    return types.Content(role="model" if message.role == "assistant" else "user", parts=parts)


def _part(part: str | Media) -> Any:
    from google.genai import types

    if isinstance(part, str):
        return types.Part(text=part)
    if inline := part.inline:
        media_type, content = inline
        return types.Part.from_bytes(data=content, mime_type=media_type)
    media_type = mimetypes.guess_type(part.url)[0] or "image/jpeg"
    return types.Part.from_uri(file_uri=part.url, mime_type=media_type)


def _noting_nested_runs(
    own_sessions: object, steps: list[FrameworkStep]
) -> AbstractContextManager[None]:
    """An `AgentTool` keeps its agent's events in a session service of its own, and yields none."""
    from google.adk.sessions import InMemorySessionService

    def note(invocation: Invocation) -> Any:
        if invocation.arguments["self"] is not own_sessions:
            _note_steps(invocation.arguments["event"], steps)
        return invocation.proceed()

    return intercepted(InMemorySessionService.append_event, note)


def _note_steps(event: Any, steps: list[FrameworkStep]) -> None:
    if event.partial:
        return
    for call in event.get_function_calls():
        if call.name not in _NOT_TOOLS:
            steps.append(FrameworkStep("tool", call.name, call.args or {}, call.id))
    for answer in event.get_function_responses():
        for step in steps:
            if step.id == answer.id and step.name == answer.name and step.result is None:
                step.result = answer.response
    if target := event.actions.transfer_to_agent:
        ids = (each.id for each in event.get_function_responses() if each.name in _NOT_TOOLS)
        steps.append(FrameworkStep("delegate", target, id=next(ids, None)))


def find_tools() -> Iterator[ToolCode]:
    from google.adk.agents import LlmAgent
    from google.adk.tools import BaseTool, FunctionTool

    for found in instances_of(BaseTool, LlmAgent):
        if isinstance(found, LlmAgent):
            # The kit wraps a plain function anew for each model call.
            for function in filter(callable, found.tools):
                if not isinstance(function, BaseTool):
                    name = getattr(function, "__name__", type(function).__name__)
                    yield ToolCode(name, function, _complain)
        elif found.name in _NOT_TOOLS:
            continue
        elif isinstance(found, FunctionTool):
            yield ToolCode(found.name, found.func, _complain)
        elif type(found).run_async is not BaseTool.run_async:
            # One without `run_async`, such as Google Search, runs at the provider.
            yield ToolCode(found.name, found.run_async, _complain, lambda given: given["args"])


def _complain(complaint: str) -> dict[str, str]:
    return {"error": complaint}
