"""The results that a bar compares with, and the agents that measured them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import Field

from gatewright.runtime.dependencies.loaded import changed_between
from gatewright.runtime.records.base import SparseRecord
from gatewright.runtime.records.locks import without_locks
from gatewright.runtime.records.results import Results, without_wrapped


class Origin(SparseRecord):
    """The agent that measured some results.

    A commit recorded them if the latest results in its baseline file have an equal origin.
    """

    left_out_at_default = ("prompt_variant", "loaded", "knows_locks")

    target: str
    prompt_variant: str | None = None
    surfaces: dict[str, str] = Field(description="A fingerprint for each surface and each lock.")
    loaded: dict[str, str] = Field({}, description="And for each other file that it read.")
    knows_locks: bool = Field(True, description="False in release 0.1.0, which recorded none.")

    @classmethod
    def of(cls, results: Results) -> Self:
        """Return the agent behind a run, or behind the latest results of a baseline."""
        return cls(
            target=results.target,
            prompt_variant=results.prompt_variant,
            surfaces=results.surfaces,
            loaded=results.loaded,
            knows_locks=results.known_locks is not None,
        )

    def is_same_agent(self, other: "Origin") -> bool:
        """Return whether nothing that both recorded differs. They may have read other files."""
        if self.knows_locks and other.knows_locks:
            has_same_surfaces = self.surfaces == other.surfaces
        else:
            own = without_wrapped(without_locks(self.surfaces))
            has_same_surfaces = own == without_wrapped(without_locks(other.surfaces))
        return has_same_surfaces and not changed_between(self.loaded, other.loaded)

    def __hash__(self) -> int:
        return hash((self.target, frozenset(self.surfaces.items())))


@dataclass(frozen=True)
class Reference:
    """Results to compare with, whose cases may come from several refreshes."""

    # Its cases, summary and prices are the reference's. The rest is of the latest refresh.
    results: Results
    # By the id of each case.
    origins: Mapping[str, Origin]
    # The figures that those agents did not measure, and so cannot confirm, such as a later saving
    # in `usage.tokens`.
    figures_apart: frozenset[str] = frozenset()

    @classmethod
    def of(cls, results: Results) -> Self:
        """Return the reference in which one agent measured every case."""
        return cls(results, _OneOrigin(results))


class _OneOrigin(Mapping[str, Origin]):
    """The same agent for every case, without an entry for each."""

    def __init__(self, results: Results) -> None:
        self._case_ids = results.cases.keys()
        self._origin = Origin.of(results)

    def __getitem__(self, case_id: str) -> Origin:
        if case_id not in self._case_ids:
            raise KeyError(case_id)
        return self._origin

    def __iter__(self) -> Iterator[str]:
        return iter(self._case_ids)

    def __len__(self) -> int:
        return len(self._case_ids)
