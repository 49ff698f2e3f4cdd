"""Agent Workbench's own scorers. Each reads its expectations from the case's `metadata`.

One that returns None does not apply to the case. A score of weight 0 must pass, but does not count
towards the mean.
"""

import re
from collections.abc import Iterator
from typing import Any

from gatewright.features.workbench.stand_ins.utils import (
    Plain,
    as_list,
    contains_sequence,
    get_evidence_records,
    get_workflow_trace,
    make_score,
    surface_names,
)
from gatewright.runtime.matching.evidence import evidence_hits
from gatewright.runtime.sidecar.calling import call_gatewright
from gatewright.runtime.sidecar.portable import portable

# For each kind of surface that a rule such as `required_tools` names, its key in a run artifact.
_SURFACE_KEYS = {
    "tools": "tool_calls",
    "skills": "skills_used",
    "plugins": "plugins_used",
    "mcps": "mcp_servers_used",
    "prompt_keys": "prompt_keys_used",
}
# Any of these keys has a case scored on its grounding.
_GROUNDING_KEYS = ("require_grounding", "grounding_required_terms", "require_selected_evidence")
_VALUE_WITHOUT_PREFERRED_SURFACE = 0.5


def score_output_quality(run_artifact: Plain, case: Plain) -> Plain:
    """Score the share of the required terms in the output, or its grounding if that is lower."""
    name = "output_quality"
    forbidden = _terms_in_output(_metadata_of(case).get("forbidden_terms"), run_artifact)
    if forbidden:
        return make_score(name, 0, reason=f"the output has the forbidden {forbidden}")

    terms = _required_terms(case)
    if not terms and case.get("dialogue"):
        # A dialogue has a goal of its own.
        return make_score(name, 1.0, weight=0, passed=True, reason="nothing is expected")
    if not terms:
        return make_score(name, 0.0, passed=False, reason="nothing is expected")

    present = _terms_in_output(terms, run_artifact)
    missing = [str(term) for term in terms if str(term) not in present]
    share = 1 - len(missing) / len(terms)
    reason = "found"
    grounding = score_grounding_support(run_artifact, case)
    if grounding:
        share = min(share, grounding["value"])
        reason = grounding["reason"]
    if missing:
        reason = f"the output lacks {missing}"
    return make_score(name, share, passed=share == 1, reason=reason)


def score_process_alignment(run_artifact: Plain, case: Plain) -> Plain:
    """Score whether the agent kept to `process_expectations`, and heeded `process_hints`."""
    name = "process_alignment"
    metadata = _metadata_of(case)
    violations = list(_violations(run_artifact, metadata.get("process_expectations") or {}))
    if violations:
        return make_score(name, 0, reason="; ".join(violations))
    if _ignores_preferences(run_artifact, metadata.get("process_hints") or {}):
        reason = "no preferred surface was used"
        return make_score(name, _VALUE_WITHOUT_PREFERRED_SURFACE, reason=reason)
    return make_score(name, 1, reason="kept to every rule")


def grounding_summary(run_artifact: Plain, case: Plain) -> Plain:
    """Return which of the case's terms are in the agent's evidence."""
    metadata = _metadata_of(case)
    terms = as_list(metadata.get("grounding_required_terms")) or _required_terms(case)
    requires_selected = bool(metadata.get("require_selected_evidence"))
    snippets = _evidence_snippets(run_artifact, requires_selected)
    evidence = _words_only(" ".join(snippets))
    grounded = [term for term in terms if _words_only(term) in evidence]
    return {
        "enabled": any(metadata.get(key) for key in _GROUNDING_KEYS),
        "require_selected_evidence": requires_selected,
        "selected_snippets": snippets,
        "required_terms": terms,
        "grounded_terms": grounded,
        "missing_terms": [term for term in terms if term not in grounded],
        # With no terms to look for, any evidence will do.
        "grounded_ratio": len(grounded) / len(terms) if terms else float(bool(snippets)),
    }


# That package has the function under both names.
grounding_provenance = grounding_summary


def score_grounding_support(run_artifact: Plain, case: Plain) -> Plain | None:
    """Score the share of the case's terms that are in the agent's evidence."""
    summary = grounding_summary(run_artifact, case)
    if not summary["enabled"]:
        return None
    share = summary["grounded_ratio"]
    passed = share == 1
    if passed:
        reason = "it rests on the evidence"
    else:
        reason = f"the evidence lacks {summary['missing_terms']}"
    return make_score("grounding_support", share, weight=0, passed=passed, reason=reason)


def score_json_schema_adherence(run_artifact: Plain, case: Plain) -> Plain | None:
    """Score whether the answer fits the case's schema."""
    metadata = _metadata_of(case)
    schema = metadata.get("structured_output_schema") or metadata.get("json_schema")
    if not schema:
        return None
    structured_output = run_artifact.get("structured_output") or None
    arguments = portable([schema, run_artifact["final_output"], structured_output], fallback=str)
    passed, reason = call_gatewright("runtime.scoring.scorers.structure:fits_schema", *arguments)
    return make_score(
        "json_schema_adherence", float(passed), weight=0, passed=passed, reason=reason
    )


def check_forbidden_terms(run_artifact: Plain, case: Plain) -> Plain | None:
    """Score whether the output is free of the case's `forbidden_terms`."""
    name = "safety_forbidden_terms"
    terms = _metadata_of(case).get("forbidden_terms")
    if not terms:
        return None
    forbidden = _terms_in_output(terms, run_artifact)
    if forbidden:
        return make_score(name, 0.0, weight=0, reason=f"the output has the forbidden {forbidden}")
    return make_score(name, 1.0, weight=0, reason="no forbidden term")


def score_conversation_turns(run_artifact: Plain, case: Plain) -> list[Plain]:
    """Return no score, since Gatewright's own checks judge turns."""
    return []


def score_dialogue_quality(run_artifact: Plain, case: Plain) -> list[Plain]:
    """Return no score, since Gatewright's own checks judge dialogues."""
    return []


def _metadata_of(case: Plain) -> Plain:
    return case.get("metadata") or {}


def _required_terms(case: Plain) -> list[Any]:
    """Return the case's `required_terms`, or else its expected answer as the only one."""
    terms = as_list(_metadata_of(case).get("required_terms"))
    if not terms and case.get("expected"):
        return [case["expected"]]
    return terms


def _terms_in_output(terms: object, run_artifact: Plain) -> list[str]:
    """Return the terms that are in the output as plain substrings, in upper or lower case."""
    output = run_artifact.get("final_output") or ""
    return [str(term) for term in as_list(terms) if str(term).strip().lower() in output.lower()]


def _violations(run_artifact: Plain, rules: Plain) -> Iterator[str]:
    """Yield a phrase for each of the `process_expectations` that the agent broke."""
    trace = get_workflow_trace(run_artifact)
    terms = as_list(rules.get("required_terms")) + as_list(rules.get("forbidden_terms"))
    used_by_kind = {kind: surface_names(run_artifact, key) for kind, key in _SURFACE_KEYS.items()}
    used_by_kind["workflow_steps"] = trace
    used_by_kind["terms"] = _terms_in_output(terms, run_artifact)
    for kind, used in used_by_kind.items():
        yield from _violations_of_kind(kind, used, rules)

    sequence = as_list(rules.get("workflow_sequence"))
    if not contains_sequence(trace, sequence):
        yield f"did not take {sequence} in order"
    max_steps = rules.get("max_step_count")
    if max_steps is not None and run_artifact["step_count"] > max_steps:
        yield f"took {run_artifact['step_count']} steps, of {max_steps} allowed"


def _violations_of_kind(kind: str, used: list[str], rules: Plain) -> Iterator[str]:
    missing = [name for name in as_list(rules.get(f"required_{kind}")) if str(name) not in used]
    if missing:
        yield f"did not use the {kind} {missing}"
    forbidden = [name for name in as_list(rules.get(f"forbidden_{kind}")) if str(name) in used]
    if forbidden:
        yield f"used the forbidden {kind} {forbidden}"


def _ignores_preferences(run_artifact: Plain, hints: Plain) -> bool:
    """Return whether the hints prefer some surfaces, and the agent used none of them."""
    has_preferences = False
    for kind, key in _SURFACE_KEYS.items():
        for name in as_list(hints.get(f"preferred_{kind}")):
            if name in surface_names(run_artifact, key):
                return False
            has_preferences = True
    return has_preferences


def _evidence_snippets(run_artifact: Plain, requires_selected: bool) -> list[str]:
    """Return the evidence that the agent selected. If there is none, all of it may count."""
    hits = list(evidence_hits(get_evidence_records(run_artifact)))
    selected = [hit.text for hit in hits if hit.selected]
    if selected or requires_selected:
        return selected
    return [hit.text for hit in hits]


def _words_only(text: object) -> str:
    """Return the words of a text in lower case, with one space between them."""
    return " ".join(re.findall(r"[^\W_]+", str(text).lower()))
