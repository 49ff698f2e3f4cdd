"""All that is needed to call a target."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gatewright.compiler.plan import Target
from gatewright.runtime.setup.own_settings import OwnSettings, read_own_settings
from gatewright.spec.budget import Budget
from gatewright.spec.gate import Mode

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class RunSetup:
    """All that is needed to call a target, on this machine or another."""

    target: Target
    root: Path
    mode: Mode
    recordings: Path
    record: bool
    budget: Budget
    # The names of variables whose values are hidden.
    secrets: frozenset[str]
    env_files: tuple[Path, ...]
    # As given on the command line.
    concurrency: int | None = None
    # The model that plays the user of dialogues with no paths.
    user: Target | None = None
    # The variables that any model of the project takes its key from.
    model_keys: frozenset[str] = frozenset()

    def for_member(self, member: Target) -> "RunSetup":
        """Return the set-up of a member of this workload, which shares the workload's `env`."""
        shared = self.target.settings.env
        return replace(self, target=member.with_env(lambda own: {**shared, **own}))

    @cached_property
    def own_settings(self) -> OwnSettings:
        return read_own_settings(self.target, self.root)

    @property
    def lanes(self) -> int:
        return self.concurrency or self.target.settings.concurrency

    @property
    def has_fixed_lanes(self) -> bool:
        """Whether the user bounds the trials in flight, by number or by what they may spend."""
        is_set = self.concurrency or self.target.settings.has_own_concurrency
        return bool(is_set or self.budget.tokens or self.budget.cost)

    @property
    def can_call_live(self) -> bool:
        return self.mode == "live" or self.record
