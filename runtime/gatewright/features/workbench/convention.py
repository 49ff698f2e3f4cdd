"""Agent Workbench's calling convention, as the core asks for it.

Workers import this module, so it needs the standard library only.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatewright.features.workbench.agent_input import prepare_input
from gatewright.features.workbench.agent_output import read_output
from gatewright.features.workbench.stand_ins.import_hook import serve_where_not_installed
from gatewright.spec.backports import signature_of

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
        # Only the runner calls this, and a worker must not import the compiler.
        from gatewright.features.workbench.description import describe_agent

        return cls(describe_agent(target, root))

    @property
    def working_folder(self) -> Path:
        return Path(self.description["cwd"])

    def prepare_command(self, request: Mapping[str, Any], scratch: Path) -> dict[str, str]:
        return prepare_input(self.description, request, scratch).variables

    def read_command_output(self, output: object, printed: str) -> object:
        return read_output(output, printed)

    def prepare_worker(self) -> None:
        serve_where_not_installed()
        os.chdir(self.description["cwd"])
        sys.path[:0] = [self.description["cwd"], self.description["root"]]

    def call_function(
        self,
        function: Callable[..., object],
        request: Mapping[str, Any],
        await_result: Callable[[object], object],
    ) -> object:
        with tempfile.TemporaryDirectory(
            prefix="gatewright-", ignore_cleanup_errors=True
        ) as folder:
            agent_input = prepare_input(self.description, request, Path(folder))
            os.environ.update(agent_input.variables)
            arguments = _arguments_taken_by(function, agent_input.arguments)
            output = await_result(function(**arguments))
            if output is None and agent_input.output_file.is_file():
                output = json.loads(agent_input.output_file.read_text("utf-8-sig"))
        _raise_reported_errors(output)
        return read_output(output)


def _arguments_taken_by(
    function: Callable[..., object], arguments: Mapping[str, object]
) -> Mapping[str, object]:
    """Return the arguments that a function names, or all of them if it takes any keyword."""
    parameters = signature_of(function).parameters
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        return arguments
    return {name: value for name, value in arguments.items() if name in parameters}


def _raise_reported_errors(output: object) -> None:
    """Fail the trial if the agent's output object lists `errors`."""
    errors = output.get("errors") if isinstance(output, dict) else getattr(output, "errors", None)
    if errors:
        raise RuntimeError(f"the agent reported errors: {errors}")
