"""Agent Workbench's calling convention, as the core asks for it.

Workers import this module, so it needs the standard library only.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatewright.features.workbench import agents

if TYPE_CHECKING:
    from gatewright.compiler.plan import Target
    from gatewright.runtime.contract.convention import Convention


@dataclass(frozen=True)
class WorkbenchConvention:
    """How one agent from Agent Workbench is called. `Convention` documents the methods."""

    # The agent's `spec`, `root` and `cwd`.
    description: Mapping[str, Any]

    @classmethod
    def for_target(cls, target: "Target", root: Path) -> "Convention":
        from gatewright.features.workbench.about import about

        return cls(about(target, root))

    @property
    def working_folder(self) -> Path:
        return Path(self.description["cwd"])

    def prepare_command(self, request: Mapping[str, Any], scratch: Path) -> dict[str, str]:
        return agents.prepare(self.description, request, scratch).env

    def read_command_output(self, output: object, printed: str) -> object:
        return agents.as_reply(output, printed)

    def prepare_worker(self) -> None:
        agents.enter(self.description)

    def call_function(
        self,
        function: Callable[..., object],
        request: Mapping[str, Any],
        await_result: Callable[[object], object],
    ) -> object:
        return agents.call(function, self.description, request, await_result)
