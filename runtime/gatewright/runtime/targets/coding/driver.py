"""What the adapter of coding agents asks of the code for one program."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.setup.coding_program import InstalledProgram
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.coding.prompts import Prompt

# One line of a program's standard output.
ProgramEvent = dict[str, Any]


@dataclass
class Session:
    """One conversation with the program, which starts anew for each turn."""

    workspace: Path
    home: Path
    # The program's own name for the conversation, once it has had a turn.
    id: str | None = None
    # The number of its latest turn in the dialogue.
    turn: int = 0
    # What the program says that all its turns have cost.
    cost: float = 0
    # The calls in Codex's logs that earlier turns have had.
    known_calls: set[str] = field(default_factory=set)


class Invocation(NamedTuple):
    """What the program is started with for one turn, beyond what every coding agent gets."""

    arguments: list[str]
    env: dict[str, str]


class Outcome(NamedTuple):
    """How a turn ended, by the program's own account."""

    # None if it did not come to an answer.
    answer: str | None
    error: str | None = None
    cost: float | None = None


class Driver(ABC):
    """The options, settings and events of one program."""

    def __init__(self, setup: RunSetup, program: InstalledProgram) -> None:
        self._setup = setup
        self._target = setup.target
        self._program = program
        self._is_confined = setup.target.settings.sandbox is not None

    @abstractmethod
    async def set_up_home(self, session: Session) -> None:
        """Write the program's settings into a new home. Raises Unavailable."""

    @abstractmethod
    def invocation(self, session: Session, prompt: Prompt, base_url: str) -> Invocation:
        """Return how to start a turn whose model calls go to this URL."""

    @abstractmethod
    def standard_input(self, prompt: Prompt) -> str:
        """Return the prompt in the form in which the program takes it as mere text."""

    @abstractmethod
    async def complete_steps(
        self, events: Sequence[ProgramEvent], session: Session, attempt: Attempt, first_step: int
    ) -> None:
        """Add what only the program knows to the steps that the gateway has seen in this turn."""

    @abstractmethod
    def outcome(self, events: Sequence[ProgramEvent], session: Session) -> Outcome:
        """Return how the turn ended, and note in the session what the next turn needs."""

    def _has_own_option(self, *names: str) -> bool:
        """Return whether the manifest's `command` has one of these options."""
        return any(word.partition("=")[0] in names for word in self._program.arguments)

    def _switched_off(self, kind: str) -> list[str]:
        """Return the names of the tools or the MCP servers that the agent is not to have."""
        capabilities = self._target.capabilities
        return [each.name for each in capabilities if each.kind == kind and not each.enabled]
