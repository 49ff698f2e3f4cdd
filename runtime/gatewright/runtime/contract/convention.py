"""Another tool's way of calling an agent, for agents that were written for that tool.

The core knows only these protocols, and finds their implementation through the registry. Workers
import this module, so it needs the standard library only.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from gatewright.spec import registry

if TYPE_CHECKING:
    from gatewright.compiler.plan import Target


class Convention(Protocol):
    """How one agent is called. Each `request` is a Request's JSON."""

    @property
    def description(self) -> Mapping[str, Any]:
        """Return the JSON from which a worker builds the same convention."""

    @property
    def working_folder(self) -> Path:
        """Return the folder that the agent runs in."""

    def prepare_command(self, request: Mapping[str, Any], scratch: Path) -> dict[str, str]:
        """Write the files that a command reads into `scratch`, and return its variables."""

    def read_command_output(self, output: object, printed: str) -> object:
        """Turn a command's output file, and what it printed, into a reply in Gatewright's keys."""

    def prepare_worker(self) -> None:
        """Set up the process of a Python agent, before the agent's module is imported."""

    def call_function(
        self,
        function: Callable[..., object],
        request: Mapping[str, Any],
        await_result: Callable[[object], object],
    ) -> object:
        """Call a Python agent, and return its reply in Gatewright's keys."""


class ConventionClass(Protocol):
    """What `registry.CONVENTION` names."""

    def __call__(self, description: Mapping[str, Any], /) -> Convention:
        """Return the convention that has this description."""

    def for_target(self, target: "Target", root: Path) -> Convention:
        """Return the convention of a target that declares one."""


def convention_of(target: "Target", root: Path) -> Convention | None:
    """Return how a target is called, or None if it is called in Gatewright's own way."""
    if target.settings.convention is None:
        return None
    return convention_class().for_target(target, root)


def convention_class() -> ConventionClass:
    """Return the implementation that the registry names."""
    implementation: ConventionClass = registry.load(registry.CONVENTION)
    return implementation
