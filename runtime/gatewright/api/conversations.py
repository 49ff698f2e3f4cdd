"""Write branching dialogues from Python."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import Any, Self


class PathStrategy(StrEnum):
    """The way that a user takes through a dialogue."""

    DIRECT = "direct"
    ALTERNATIVE = "alternative"
    RECOVERY = "recovery"
    EXPLORATION = "exploration"
    EFFICIENT = "efficient"
    THOROUGH = "thorough"


class BranchingConversationBuilder:
    """Builds a case with a dialogue. Each path is played as a case of its own."""

    def __init__(self, id: str, goal: str | None = None) -> None:
        self._id = id
        self._dialogue: dict[str, Any] = {"goal": goal, "play": "each", "paths": []}

    def add_conversation_path(
        self,
        path_id: str,
        turns: Iterable[Mapping[str, Any]],
        expected_outcome: str | None = None,
        strategy: PathStrategy | str = PathStrategy.DIRECT,
        success_criteria: Iterable[str] = (),
    ) -> Self:
        path = {"path_id": path_id, "strategy": PathStrategy(strategy).value}
        more = {"expected_outcome": expected_outcome, "success_criteria": [*success_criteria]}
        self._dialogue["paths"].append(_given({**path, **more, "turns": [*map(dict, turns)]}))
        return self

    def with_route_policy(self, policy: Mapping[str, Any]) -> Self:
        self._dialogue["route_policy"] = dict(policy)
        return self

    def with_path_comparison_metric(self, name: str, weight: float = 1) -> Self:
        self._dialogue.setdefault("comparison_metrics", {})[name] = weight
        return self

    def build(self) -> dict[str, Any]:
        """The case, as a file of cases holds it. Raises ValueError if it is not valid."""
        from gatewright.features.dialogues.building import check_case

        check_case(case := {"id": self._id, "dialogue": _given(self._dialogue)})
        return case

    def save(self, project_root: str | PathLike[str] = ".") -> Path:
        """Write the Eval `evals/ID.yaml`, have the project include it, and return its path."""
        from gatewright.features.dialogues.building import save_eval

        return save_eval(Path(project_root), self._id, self.build())


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
