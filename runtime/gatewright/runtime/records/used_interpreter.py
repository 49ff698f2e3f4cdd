"""The Python interpreters that a run used. A baseline never holds them."""

from pydantic import Field

from gatewright.compiler.repository.interpreter import Reason
from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.setup.interpreter_check import REASONS


class UsedInterpreter(SparseRecord):
    """A Python interpreter, why it was chosen, and what ran under it."""

    left_out_at_default = ("machine",)

    executable: str
    version: str | None = Field(description="Null if it did not start.")
    reason: Reason
    used_by: list[str] = Field(description="The ids of targets, and `scorers`.")
    machine: str | None = Field(None, description="The host name of a Dask worker that used it.")

    def on_machine(self, machine: str) -> "UsedInterpreter":
        """Return the record as a Dask worker reports it."""
        return UsedInterpreter(**self.model_dump(), machine=machine)

    def __str__(self) -> str:
        version = f"Python {self.version}" if self.version else "missing"
        place = f" on {self.machine}" if self.machine else ""
        return f"{self.executable}{place} ({version}, {REASONS[self.reason]})"
