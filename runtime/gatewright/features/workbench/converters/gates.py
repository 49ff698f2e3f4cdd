"""Turn the one set of rules that an Agent Workbench project has into Gates."""

from collections.abc import Mapping, Sequence

from gatewright.compiler.drafts import DraftMapping, without_empty_values
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import text_of, texts_of
from gatewright.spec.base import as_list
from gatewright.spec.registry import ADAPTERS

# A Gate has these rules under the same names. The second group needs several trials of a case.
_PLAIN_RULES = (
    "min_average_score",
    "require_clean_benchmark",
    "max_regressed_cases",
    "min_passed_case_delta",
)
_STABILITY_RULES = ("min_stability_runs", "max_average_score_stddev")
_CRITICAL_TAGS = "governance_critical_tags"
RULE_KEYS = (*_PLAIN_RULES, *_STABILITY_RULES, _CRITICAL_TAGS)


def gate_manifest(
    conversion: Conversion,
    eval_id: str,
    cases: Sequence[DraftMapping],
    target: DraftMapping,
    rules: Mapping[str, object],
) -> DraftMapping:
    """Return the Gate of a target on an eval.

    Agent Workbench believes one run unless it is asked for more, and so the Gate is deterministic
    unless a rule needs several trials or the target is a model.
    """
    stability_rules = without_empty_values(
        {key: rules.get(key) for key in _STABILITY_RULES if rules.get(key) != 1}
    )
    gate: DraftMapping = {
        "kind": "Gate",
        "id": conversion.allocate_id("gate", f"{eval_id}-{target['id']}"),
        "target": target["id"],
        "eval": eval_id,
    }
    if not stability_rules and not _is_a_model(target):
        gate["deterministic"] = True
    for key in _PLAIN_RULES:
        gate[key] = rules.get(key)
    gate.update(stability_rules)
    gate["must_pass_tags"] = _tags_in_use(as_list(rules.get(_CRITICAL_TAGS)), cases)
    return gate


def _is_a_model(target: DraftMapping) -> bool:
    adapter = ADAPTERS.get(text_of(target.get("adapter")))
    return adapter is not None and adapter.traits.is_model_loop


def _tags_in_use(tags: Sequence[object], cases: Sequence[DraftMapping]) -> list[object]:
    used: set[str] = set()
    for case in cases:
        used.update(texts_of(case.get("tags")))
    return [tag for tag in tags if text_of(tag) in used]
