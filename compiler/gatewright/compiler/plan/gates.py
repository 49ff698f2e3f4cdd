"""A resolved gate."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan.evals import Eval
from gatewright.compiler.plan.targets import Target
from gatewright.compiler.problems import Place

if TYPE_CHECKING:
    from gatewright.spec.gate import GateManifest


@dataclass(frozen=True)
class Gate:
    """A target, an eval, and the rules by which a change passes."""

    # Its manifest, with `watch` relative to the project's root.
    rules: "GateManifest"
    target: Target
    eval: Eval
    baseline_file: Path
    # The file of its manifest, from the repository's root.
    sources: frozenset[str]
    place: Place

    @property
    def id(self) -> str:
        """Return the id that its manifest gives it."""
        return self.rules.id

    @property
    def secrets(self) -> tuple[str, ...]:
        """Return the sorted names of the secret variables that its target and its eval need."""
        return tuple(sorted({*self.target.secrets, *self.eval.secrets}))
