"""Stand-ins for what Agent Workbench's scorer files import. Their names are that package's.

Turns and dialogues are judged by Gatewright's own checks, so their scorers here add nothing.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.evidence import evidence_hits
from gatewright.runtime.scoring.scorers.structure import JsonSchema
from gatewright.spec.base import as_list

# The files that import these pass and expect plain mappings.
Plain = dict[str, Any]
Bundle = Callable[[Plain, Plain], list[Plain]]

SCORER_INPUT_SCHEMA: Plain = {"type": "object", "required": ["final_output"]}
_USED = {"tools": "tool_calls", "skills": "skills_used", "plugins": "plugins_used"}
_USED |= {"mcps": "mcp_servers_used", "prompt_keys": "prompt_keys_used"}


def make_score(
    name: str,
    score: float,
    weight: float | None = None,
    passed: bool | None = None,
    reason: str = "",
    metadata: Plain | None = None,
) -> Plain:
    held = score >= 0.5 if passed is None else passed
    found = {"name": name, "value": score, "passed": held, "reason": reason, "weight": weight}
    return {
        key: value for key, value in {**found, "metadata": metadata}.items() if value is not None
    }


def get_run_artifact(payload: Plain) -> Plain:
    return dict(payload.get("run_artifact") or payload.get("artifact") or payload)


def _listed(key: str, payload: Plain) -> list[Any]:
    return list(get_run_artifact(payload).get(key) or ())


get_tool_calls = partial(_listed, "tool_calls")
get_evidence_records = partial(_listed, "evidence_records")
get_workflow_trace = workflow_trace = partial(_listed, "workflow_trace")


def get_structured_output(payload: Plain) -> Plain:
    found = get_run_artifact(payload).get("structured_output")
    return dict(found) if isinstance(found, dict) else {}


def surface_names(run_artifact: Plain, key: str) -> list[str]:
    return sorted(
        {str(e.get("name") if isinstance(e, dict) else e) for e in _listed(key, run_artifact)}
    )


def contains_sequence(trace: Sequence[str], expected: Sequence[str]) -> bool:
    rest = iter(trace)
    return all(step in rest for step in expected)


def _found(terms: object, text: str) -> list[str]:
    """As plain substrings, in any case."""
    return [str(term) for term in as_list(terms) if str(term).strip().lower() in text.lower()]


def score_output_quality(run_artifact: Plain, case: Plain) -> Plain:
    notes, output = case.get("metadata") or {}, run_artifact.get("final_output") or ""
    terms = as_list(notes.get("required_terms")) or [*filter(None, [case.get("expected")])]
    if forbidden := _found(notes.get("forbidden_terms"), output):
        return make_score("output_quality", 0, reason=f"the output has the forbidden {forbidden}")
    if not terms:
        # A dialogue has a goal of its own.
        weight, passed = (0, True) if case.get("dialogue") else (None, False)
        return make_score("output_quality", float(passed), weight, passed, "nothing is expected")
    lacking = [term for term in map(str, terms) if term not in _found(terms, output)]
    share, grounding = 1 - len(lacking) / len(terms), score_grounding_support(run_artifact, case)
    share = min(share, grounding["value"]) if grounding else share
    reason = f"the output lacks {lacking}" if lacking else (grounding or {}).get("reason", "found")
    return make_score("output_quality", share, passed=share == 1, reason=reason)


def _breaches(run_artifact: Plain, rules: Plain) -> Iterator[str]:
    trace, output = workflow_trace(run_artifact), run_artifact.get("final_output") or ""
    seen = {kind: surface_names(run_artifact, key) for kind, key in _USED.items()}
    terms = [*as_list(rules.get("required_terms")), *as_list(rules.get("forbidden_terms"))]
    for kind, used in {**seen, "workflow_steps": trace, "terms": _found(terms, output)}.items():
        if lacking := [n for n in as_list(rules.get(f"required_{kind}")) if str(n) not in used]:
            yield f"did not use the {kind} {lacking}"
        if barred := [n for n in as_list(rules.get(f"forbidden_{kind}")) if str(n) in used]:
            yield f"used the forbidden {kind} {barred}"
    if not contains_sequence(trace, order := as_list(rules.get("workflow_sequence"))):
        yield f"did not take {order} in order"
    if (most := rules.get("max_step_count")) is not None and run_artifact["step_count"] > most:
        yield f"took {run_artifact['step_count']} steps, of {most} allowed"


def score_process_alignment(run_artifact: Plain, case: Plain) -> Plain:
    notes = case.get("metadata") or {}
    if broken := [*_breaches(run_artifact, notes.get("process_expectations") or {})]:
        return make_score("process_alignment", 0, reason="; ".join(broken))
    hints = notes.get("process_hints") or {}
    wanted = {(kind, n) for kind in _USED for n in as_list(hints.get(f"preferred_{kind}"))}
    if wanted and not any(n in surface_names(run_artifact, _USED[kind]) for kind, n in wanted):
        return make_score("process_alignment", 0.5, reason="no preferred surface was used")
    return make_score("process_alignment", 1, reason="kept to every rule")


def grounding_summary(run_artifact: Plain, case: Plain) -> Plain:
    def plain(text: object) -> str:
        return " ".join(re.findall(r"[^\W_]+", str(text).lower()))

    notes = case.get("metadata") or {}
    keys = "require_grounding", "grounding_required_terms", "require_selected_evidence"
    terms = as_list(notes.get(keys[1])) or as_list(notes.get("required_terms"))
    terms = terms or [*filter(None, [case.get("expected")])]
    is_strict = bool(notes.get(keys[2]))
    every = [*evidence_hits(get_evidence_records(run_artifact))]
    chosen = [hit for hit in every if hit.selected] or [h for h in every if not is_strict]
    evidence = plain(" ".join(hit.text for hit in chosen))
    grounded = [term for term in terms if plain(term) in evidence]
    return {
        "enabled": any(map(notes.get, keys)),
        "require_selected_evidence": is_strict,
        "selected_snippets": [hit.text for hit in chosen],
        "required_terms": terms,
        "grounded_terms": grounded,
        "missing_terms": [term for term in terms if term not in grounded],
        "grounded_ratio": len(grounded) / len(terms) if terms else float(bool(chosen)),
    }


grounding_provenance = grounding_summary


def score_grounding_support(run_artifact: Plain, case: Plain) -> Plain | None:
    found = grounding_summary(run_artifact, case)
    share = found["grounded_ratio"]
    reason = (
        "it rests on the evidence" if share == 1 else f"the evidence lacks {found['missing_terms']}"
    )
    return (
        make_score("grounding_support", share, 0, share == 1, reason) if found["enabled"] else None
    )


def score_json_schema_adherence(run_artifact: Plain, case: Plain) -> Plain | None:
    notes = case.get("metadata") or {}
    if not (schema := notes.get("structured_output_schema") or notes.get("json_schema")):
        return None
    answer = Answer(run_artifact["final_output"], run_artifact.get("structured_output") or None)
    grade = JsonSchema(schema).grade(answer, Trial("", 0, 0, "live", "unknown"))
    return make_score("json_schema_adherence", grade.value, 0, grade.passed, grade.reason)


def check_forbidden_terms(run_artifact: Plain, case: Plain) -> Plain | None:
    terms = (case.get("metadata") or {}).get("forbidden_terms")
    found = _found(terms, run_artifact.get("final_output") or "")
    reason = f"the output has the forbidden {found}" if found else "no forbidden term"
    return (
        make_score("safety_forbidden_terms", float(not found), 0, reason=reason) if terms else None
    )


def score_conversation_turns(run_artifact: Plain, case: Plain) -> list[Plain]:
    return []


score_dialogue_quality = score_conversation_turns


def heuristic_score() -> Plain:
    return {"fallback_path": "heuristic"}


def enrich_score_with_judgment(score: Plain, judged: Plain | None = None) -> Plain:
    return dict(score)


def _bundle(
    weights: Sequence[float | None] | None, run_artifact: Plain, case: Plain
) -> list[Plain]:
    """A weight of None leaves the scorer out. With no weights, the suite's own apply."""
    scorers = (score_output_quality, score_process_alignment, score_grounding_support)
    every = [
        each(run_artifact, case)
        for each in (*scorers, score_json_schema_adherence, check_forbidden_terms)
    ]
    if weights is None:
        return [*filter(None, every)]
    return [s | {"weight": w} for s, w in zip(every, weights, strict=True) if s and w is not None]


default_score_bundle = partial(_bundle, None)
support_agent_bundle = partial(_bundle, (0.6, 0.2, 0.1, 0.05, 0.05))
coding_agent_bundle = partial(_bundle, (0.5, 0.3, None, 0.15, 0.05))
retrieval_agent_bundle = partial(_bundle, (0.5, 0.2, 0.3, None, None))
router_agent_bundle = partial(_bundle, (0.4, 0.6, None, None, None))
release_gate_bundle = partial(_bundle, (0.3, 0.3, 0.15, 0.15, 0.1))
BUNDLE_REGISTRY: dict[str, Bundle] = {
    "default": default_score_bundle,
    "support_agent": support_agent_bundle,
    "coding_agent": coding_agent_bundle,
    "retrieval_agent": retrieval_agent_bundle,
    "router_agent": router_agent_bundle,
    "release_gate": release_gate_bundle,
}


def get_scorer_bundle(name: str) -> Bundle:
    return BUNDLE_REGISTRY.get(name, default_score_bundle)


def register_scorer_bundle(name: str, bundle: Bundle) -> None:
    BUNDLE_REGISTRY[name] = bundle


def list_scorer_bundles() -> list[str]:
    return sorted(BUNDLE_REGISTRY)
