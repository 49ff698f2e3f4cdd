"""The Python interpreters that a run used. A baseline never holds them."""

from pydantic import Field

from gatewright.compiler.repository.interpreter import Reason
from gatewright.runtime.records.base import Record
from gatewright.runtime.setup.interpreter_check import REASONS


class UsedInterpreter(Record):
    """A Python interpreter, why it was chosen, and what ran under it."""

    executable: str
    version: str | None = Field(description="Null if it did not start.")
    reason: Reason
    used_by: list[str] = Field(description="The ids of targets, and `scorers`.")

    def __str__(self) -> str:
        version = f"Python {self.version}" if self.version else "missing"
        return f"{self.executable} ({version}, {REASONS[self.reason]})"
