"""BRIDGE: import these names from `compiler.plan` and `compiler.resolving.experiments`."""

from collections.abc import Mapping

from gatewright.compiler.plan import (
    Eval,
    Experiment,
    Levels,
    ModelAliases,
    Target,
    arm_name,
    switches,
)
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving import experiments
from gatewright.spec.experiment import ExperimentManifest

__all__ = ["Experiment", "Levels", "arm_name", "resolve_experiment", "switches"]


# BRIDGE
def resolve_experiment(
    manifest: ExperimentManifest,
    place: Place,
    paths: Paths,
    known: tuple[Mapping[str, Target], Mapping[str, Eval], ModelAliases],
) -> Experiment | None:
    """Return what `experiments.resolve_experiment` does."""
    return experiments.resolve_experiment(manifest, place, *known, paths.problems)
