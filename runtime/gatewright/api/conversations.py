"""A builder with which branching dialogues are written in Python, in place of YAML."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from gatewright.spec.backports import StrEnum

if TYPE_CHECKING:
    from typing_extensions import Self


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
    ) -> "Self":
        """Add one way to the goal. `turns` alternate between the user and the assistant."""
        path = {
            "path_id": path_id,
            "strategy": PathStrategy(strategy).value,
            "expected_outcome": expected_outcome,
            "success_criteria": list(success_criteria),
            "turns": [dict(turn) for turn in turns],
        }
        self._dialogue["paths"].append(_without_empty_values(path))
        return self

    def with_route_policy(self, policy: Mapping[str, Any]) -> "Self":
        """Set the dialogue's `route_policy`, which says which routes are right."""
        self._dialogue["route_policy"] = dict(policy)
        return self

    def with_path_comparison_metric(self, name: str, weight: float = 1) -> "Self":
        """Add a metric by which `gatewright path-compare` ranks the strategies."""
        metrics = self._dialogue.setdefault("comparison_metrics", {})
        metrics[name] = weight
        return self

    def build(self) -> dict[str, Any]:
        """Return the case as a file of cases holds it. Raise ValueError if it is not valid."""
        case = {"id": self._id, "dialogue": _without_empty_values(self._dialogue)}
        _call_builder("check_case", case)
        return case

    def save(self, project_root: str | os.PathLike[str] = ".") -> Path:
        """Write the Eval `evals/ID.yaml`, have the project include it, and return its path."""
        root = os.path.abspath(project_root)
        return Path(_call_builder("save_eval", root, self._id, self.build()))


def _call_builder(function: str, *arguments: object) -> Any:
    """Call a function that needs the compiler, and so Gatewright's own interpreter."""
    from gatewright.runtime.sidecar.calling import call_gatewright
    from gatewright.runtime.sidecar.portable import portable

    portable_arguments = portable(arguments, fallback=_refuse)
    return call_gatewright(f"features.dialogues.building:{function}", *portable_arguments)


def _refuse(value: object) -> NoReturn:
    raise ValueError(f"the dialogue is not valid: it holds a `{type(value).__name__}`")


def _without_empty_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
