"""BRIDGE: the findings of `check` with the severities as users name them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from gatewright.compiler.plan import Gate, Plan
from gatewright.features.health.check import check_project
from gatewright.features.health.findings import severity_name
from gatewright.spec.diagnostics import Location
from gatewright.spec.readiness import FindingSeverity, Threshold


class Concern(NamedTuple):  # BRIDGE
    code: str
    severity: FindingSeverity
    message: str
    hint: str
    location: Location | None


def concerns(plan: Plan, gates: Sequence[Gate] | None, runs_dir: Path) -> list[Concern]:  # BRIDGE
    return [
        Concern(str(each.code), severity_name(each), each.message, each.hint, each.location)
        for each in check_project(plan, gates, runs_dir)
    ]


def fails(found: Sequence[Concern], threshold: Threshold) -> bool:  # BRIDGE
    failing = get_args(Threshold)[get_args(Threshold).index(threshold) :]
    return any(each.severity in failing for each in found)
