"""How much each of a case's checks counts."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gatewright.compiler.plan import Check
from gatewright.spec.evals import Bundle

GROUPS = (
    "output_quality",
    "process_alignment",
    "grounding_support",
    "json_schema_adherence",
    "safety_forbidden_terms",
)
_BUNDLES: dict[Bundle, tuple[float, ...]] = {
    "default": (0.7, 0.3, 0, 0, 0),
    "support_agent": (0.6, 0.2, 0.1, 0.05, 0.05),
    "coding_agent": (0.5, 0.3, 0, 0.15, 0.05),
    "retrieval_agent": (0.5, 0.2, 0.3, 0, 0),
    "router_agent": (0.4, 0.6, 0, 0, 0),
    "release_gate": (0.3, 0.3, 0.15, 0.15, 0.1),
}
_MEMBERS = (
    ("contains", "equals", "regex", "number", "required_terms", "rubric", "plan", "dialogue"),
    ("required_tools", "forbidden_tools", "process", "trajectory", "per_turn"),
    ("grounding", "retrieval"),
    ("json_schema",),
    ("forbidden_terms",),
)
_GROUP_OF = {name: group for group, names in zip(GROUPS, _MEMBERS, strict=True) for name in names}


def weighed(
    checks: Sequence[Check], bundle: Bundle | None, weights: Mapping[str, float]
) -> list[Check]:
    """`weights` are by metric, or by group in place of the bundle's."""
    if not bundle and weights.keys().isdisjoint(GROUPS):
        return [check._replace(weight=weights.get(check.metric, 1)) for check in checks]
    shares = dict(zip(GROUPS, _BUNDLES[bundle or "default"], strict=True)) | dict(weights)
    sizes = Counter(_GROUP_OF.get(check.scorer) for check in checks if check.metric not in weights)

    def weigh(check: Check) -> Check:
        if check.metric in weights or (group := _GROUP_OF.get(check.scorer)) is None:
            return check._replace(weight=weights.get(check.metric, 1))
        return check._replace(weight=shares[group] / sizes[group], is_cap=not shares[group])

    result = [weigh(check) for check in checks]
    if any(check.weight for check in result):
        return result
    return [check._replace(weight=float(check.is_cap), is_cap=False) for check in result]
