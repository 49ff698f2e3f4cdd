"""What one run may spend."""

from typing import Annotated

from pydantic import Field

from gatewright.spec.base import Model


class Budget(Model):
    """A run that reaches a limit stops, and is unknown."""

    tokens: Annotated[int, Field(ge=1)] | None = Field(None, description="Input and output tokens.")
    cost: Annotated[float, Field(gt=0)] | None = Field(None, description="Money.")
    seconds: Annotated[float, Field(gt=0)] | None = Field(None, description="Time on the clock.")

    def over(self, other: "Budget | None") -> "Budget":
        """Return these limits, and those of `other` where these say nothing."""
        if other is None:
            return self
        return other.model_copy(update=self.model_dump(exclude_none=True))
