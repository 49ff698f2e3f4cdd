"""What the module of a framework is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from gatewright.runtime.interface.seams import EventKind
from gatewright.runtime.worker.child.frameworks.messages import ChatMessage


@dataclass(frozen=True)
class DriverSettings:
    """The `framework` key of the agent's manifest, with its context factory loaded."""

    context: Any = None
    context_factory: Callable[[], object] | None = None
    configurable: Mapping[str, Any] = field(default_factory=dict)
    input_key: str | None = None
    output_key: str | None = None


@dataclass
class FrameworkStep:
    """A tool call or a hand-off that the framework carried out."""

    kind: EventKind
    name: str
    arguments: Any = None
    id: str | None = None
    result: Any = None
    error: str | None = None


@dataclass
class FrameworkTurn:
    """One request to the agent."""

    # The input as the case wrote it.
    input: Any
    # The whole conversation, which ends with the input.
    messages: list[ChatMessage]
    # Whether another turn may follow, which then gets this one's `FrameworkAnswer.memory`.
    is_in_dialogue: bool = False
    # What the turn before it kept. With it, only the last of `messages` is new.
    memory: Any = None
    # The driver adds to these as it learns of them, so that they outlast an exception.
    steps: list[FrameworkStep] = field(default_factory=list)
    # The tools whose calls gave a structured output, and so are no steps.
    output_tools: list[str] = field(default_factory=list)
    # The thoughts that the framework keeps apart from the text, as texts or as blocks of content.
    thoughts: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class FrameworkAnswer:
    """What the agent answered in one turn."""

    # Text, or any other value as a structured output.
    output: Any
    # What the next turn of a dialogue goes on from. It is pickled, as another worker may get it.
    memory: Any = None
    # Whether the turn's steps are a report of the agent's tool calls, even if there are none.
    reports_tools: bool = True


def _raise_error(message: str) -> NoReturn:
    raise RuntimeError(message)


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class ToolCode:
    """The code that carries out a tool, and how a fake stands in for it."""

    # The name that the model calls it by.
    name: str
    function: Callable[..., Any]
    # Returns or raises what makes the framework tell the model of a failed call.
    report_error: Callable[[str], Any] = _raise_error
    # Takes the function's own arguments by name, and returns those that the model gave.
    read_arguments: Callable[[dict[str, Any]], Any] = _unchanged
    # Takes a result for the model, and returns it in the form that the function must return.
    wrap_result: Callable[[Any], Any] = _unchanged


class Driver(Protocol):
    """What runs one agent object. A worker makes it once, and uses it for many trials."""

    def answer(self, turn: FrameworkTurn) -> FrameworkAnswer | Awaitable[FrameworkAnswer]:
        """Run the agent for one turn, and add the steps that it takes to `turn.steps`."""


class Framework(Protocol):
    """The functions that the module of a framework has."""

    def driver_for(self, candidate: object, settings: DriverSettings) -> Driver | None:
        """Return a driver for `candidate`, or None if it is no agent of this framework."""

    def find_tools(self) -> Iterable[ToolCode]:
        """Return the code of each tool of this framework that exists in the process."""
