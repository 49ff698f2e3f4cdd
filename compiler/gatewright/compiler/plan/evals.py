"""A resolved eval."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.plan.cases import Case
from gatewright.compiler.plan.targets import Target


@dataclass(frozen=True)
class Eval:
    """A set of cases, with the models and the code that scoring them needs."""

    id: str
    cases: tuple[Case, ...]
    # The ids of the cases in each split.
    splits: Mapping[str, frozenset[str]]
    # For each metric, what the eval itself sets for it.
    scoring: Mapping[str, JsonValue]
    # Its manifest and all that this names, as paths and globs from the repository's root.
    sources: frozenset[str]
    # The judge and the simulated user are `provider` targets. Each is None where no case needs it.
    judge: Target | None = None
    user: Target | None = None
    # For each metric of a scorer of the user's own, its modules.
    code: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)
    # The entry points of those scorers, and of the packs'.
    entrypoints: frozenset[str] = frozenset()
    # The version of the pack behind each `pack/name` that scores it.
    packs: Mapping[str, str] = field(default_factory=dict)
    is_generated: bool = False
    # The skill that it is about, if it names one or lies in the folder of one.
    skill: str | None = None

    @property
    def helpers(self) -> list[Target]:
        """Return its judge and its simulated user, as far as it has them."""
        return [helper for helper in (self.judge, self.user) if helper]

    @property
    def secrets(self) -> set[str]:
        """Return the names of the secret variables that its judge, user and workspaces need."""
        return {name for helper in self.helpers for name in helper.secrets} | self.workspace_secrets

    @cached_property
    def workspace_secrets(self) -> frozenset[str]:
        """Return those that commands in its workspaces need, even where no model is called."""
        cases = [case for case in self.cases if case.fixture]
        workspaces = [case.workspace for case in cases if case.workspace]
        inspections = [inspection for case in cases for inspection in case.inspections]
        names = frozenset(name for workspace in workspaces for name in workspace.secrets)
        return names.union(*(inspection.secrets for inspection in inspections))

    @cached_property
    def is_redteam(self) -> bool:
        """Return whether any of its cases is an attack."""
        return any(case.metadata and "redteam" in case.metadata for case in self.cases)

    @cached_property
    def by_id(self) -> dict[str, Case]:
        """Return its cases by id."""
        return {case.id: case for case in self.cases}

    def without_cases(self) -> "Eval":
        """Return it with only those cases that tell which secrets it has."""
        cases = tuple(case for case in self.cases if case.workspace or case.inspections)
        return replace(self, cases=cases, splits={})
