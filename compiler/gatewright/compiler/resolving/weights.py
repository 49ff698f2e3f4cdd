"""How much each of a case's checks counts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from gatewright.compiler.plan import Check
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.resolving.checks import RESERVED_METRICS
from gatewright.compiler.resolving.references import report_unknown
from gatewright.spec.evals import Bundle

# The scorers of each group. A scorer that is in none weighs 1, whatever the bundle.
GROUPS = {
    "output_quality": (
        "contains",
        "equals",
        "regex",
        "number",
        "required_terms",
        "rubric",
        "plan",
        "dialogue",
        "command",
        "file",
    ),
    "process_alignment": ("required_tools", "forbidden_tools", "process", "trajectory", "per_turn"),
    "grounding_support": ("grounding", "retrieval"),
    "json_schema_adherence": ("json_schema",),
    "safety_forbidden_terms": ("forbidden_terms",),
}
# The share of each group, in the order of GROUPS.
_BUNDLES: dict[Bundle, tuple[float, ...]] = {
    "default": (0.7, 0.3, 0, 0, 0),
    "support_agent": (0.6, 0.2, 0.1, 0.05, 0.05),
    "coding_agent": (0.5, 0.3, 0, 0.15, 0.05),
    "retrieval_agent": (0.5, 0.2, 0.3, 0, 0),
    "router_agent": (0.4, 0.6, 0, 0, 0),
    "release_gate": (0.3, 0.3, 0.15, 0.15, 0.1),
}
_GROUP_OF_SCORER = {scorer: group for group, scorers in GROUPS.items() for scorer in scorers}
# A `python` or `pack` check is reported under its own name, and is weighted by that.
_BUILT_IN_WEIGHT_KEYS = {*RESERVED_METRICS, *GROUPS} - {"python", "pack"}


def apply_weights(
    checks: Sequence[Check], bundle: Bundle | None, weights: Mapping[str, float]
) -> list[Check]:
    """Return the checks weighted. `weights` are by metric, or by group in place of the bundle."""
    if not bundle and weights.keys().isdisjoint(GROUPS):
        return [check._replace(weight=weights.get(check.metric, 1)) for check in checks]
    weighted = _share_by_group(checks, bundle or "default", weights)
    if any(check.weight for check in weighted):
        return weighted
    # With nothing else to score, the caps count as ordinary checks.
    return [check._replace(weight=float(check.is_cap), is_cap=False) for check in weighted]


def check_weights(
    weights: Mapping[str, float], checks: Iterable[Check], place: Place, problems: Problems
) -> None:
    """Report each key of `weights` that is neither a metric nor a group."""
    known = _BUILT_IN_WEIGHT_KEYS | {check.metric for check in checks}
    for metric in weights.keys() - known:
        report_unknown("metric", metric, known, (place / metric).key_location, problems)


def _share_by_group(
    checks: Sequence[Check], bundle: Bundle, weights: Mapping[str, float]
) -> list[Check]:
    """Split each group's share evenly among its checks that have no weight of their own."""
    shares = dict(zip(GROUPS, _BUNDLES[bundle], strict=True)) | dict(weights)
    group_sizes = Counter(
        _GROUP_OF_SCORER.get(check.scorer) for check in checks if check.metric not in weights
    )
    weighted = []
    for check in checks:
        group = _GROUP_OF_SCORER.get(check.scorer)
        if check.metric in weights or group is None:
            weighted.append(check._replace(weight=weights.get(check.metric, 1)))
        else:
            share = shares[group]
            weighted.append(check._replace(weight=share / group_sizes[group], is_cap=share == 0))
    return weighted
