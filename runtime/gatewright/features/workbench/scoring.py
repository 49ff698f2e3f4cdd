"""Score a trial with a scorer file from Agent Workbench. This runs in a worker."""

import re
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gatewright.features.workbench.scorer_input import as_run_artifact, as_workbench_case
from gatewright.features.workbench.stand_ins import bundles, scorers, utils
from gatewright.features.workbench.stand_ins.import_hook import serve_in_place_of_package
from gatewright.features.workbench.stand_ins.utils import PASS_THRESHOLD, Plain, as_list
from gatewright.runtime.interface.grading import Grade, ScoredCase, ScoredTrial

# It takes a run artifact and a case, and returns any number of scores.
_ScoreFunction = Callable[[Plain, Plain], Plain | list[Plain] | None]

_FUNCTION_NAMES = ("score_cases", "score_case")
_DEFAULT_WEIGHTS = {"output_quality": 0.7, "process_alignment": 0.3}
# A part's key has only letters, digits and underscores, and does not begin with a digit.
_UNFIT_FOR_A_KEY = re.compile(r"^(?=\d)|[^A-Za-z0-9_]")


class _WeightedMetric(NamedTuple):
    """One of the scores that a scorer file gives."""

    name: str
    grade: Grade
    weight: float


def score(
    trial: ScoredTrial, case: ScoredCase, file: str | None, weights: Mapping[str, float]
) -> Grade:
    """Return a grade that passes when every metric does, and whose value is their weighted mean.

    With no `file`, the default bundle scores the trial. `weights` are the eval's, by metric.
    """
    case_weights = case.metadata.get("score_weights") or {}
    metrics = [
        _read_metric(result, case_weights, weights or _DEFAULT_WEIGHTS)
        for result in _run_scorers(trial, case, file)
    ]
    parts = _parts_by_key(metrics)
    failures = [part.reason for part in parts.values() if not part.passed]
    passed = not failures
    mean = _weighted_mean(metrics)
    value = float(passed) if mean is None else mean
    return Grade(value, passed, "; ".join(failures) or "every metric holds", parts)


def _run_scorers(trial: ScoredTrial, case: ScoredCase, file: str | None) -> list[Plain]:
    """Return the scores that the file gives. Raises ValueError if there is none."""
    run_artifact = as_run_artifact(trial, case)
    workbench_case = as_workbench_case(case, trial)
    results: list[Plain] = []
    for function in _load_scorers(file):
        returned = as_list(function(run_artifact, workbench_case))
        results += [result for result in returned if result]
    if not results:
        raise ValueError(f"{file} gave no score")
    return results


@cache
def _load_scorers(file: str | None) -> list[_ScoreFunction]:
    if file is None:
        return [bundles.default_score_bundle]
    serve_in_place_of_package([utils, scorers, bundles])
    # The file may import modules that lie beside it.
    sys.path.append(str(Path(file).resolve().parent))
    namespace = runpy.run_path(file)
    functions = [namespace[name] for name in _FUNCTION_NAMES if name in namespace]
    if not functions:
        raise ValueError(f"{file} has neither `score_cases` nor `score_case`")
    return functions


def _read_metric(
    result: Plain, case_weights: Mapping[str, float], eval_weights: Mapping[str, float]
) -> _WeightedMetric:
    """Read one score. Its weight is the case's, or else its own, or else the eval's, or else 1."""
    name = str(result["name"])
    value = float(result["value"] if "value" in result else result["score"])
    weights = (case_weights.get(name), result.get("weight"), eval_weights.get(name), 1)
    weight = next(float(weight) for weight in weights if weight is not None)

    passed = result.get("passed")
    if passed is None:
        passed = value >= result.get("pass_threshold", PASS_THRESHOLD)
    reason = str(result.get("reason") or result.get("message") or "")
    clamped_value = min(max(value, 0), 1)
    return _WeightedMetric(name, Grade(clamped_value, bool(passed), f"{name}: {reason}"), weight)


def _parts_by_key(metrics: Sequence[_WeightedMetric]) -> dict[str, Grade]:
    """Return the metrics' grades, each under a key of its own that is made from its name."""
    parts: dict[str, Grade] = {}
    for metric in metrics:
        key = _UNFIT_FOR_A_KEY.sub("_", metric.name)
        while key in parts:
            key += "_"
        parts[key] = metric.grade
    return parts


def _weighted_mean(metrics: Sequence[_WeightedMetric]) -> float | None:
    """Return the mean of the metrics' values, or None if they weigh nothing."""
    weighted_sum = 0.0
    total_weight = 0.0
    for metric in metrics:
        weighted_sum += metric.grade.value * metric.weight
        total_weight += metric.weight
    if not total_weight:
        return None
    return min(weighted_sum / total_weight, 1)
