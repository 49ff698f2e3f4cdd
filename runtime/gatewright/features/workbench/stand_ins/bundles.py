"""Agent Workbench's bundles, each of which is a choice of its scorers with their weights."""

from collections.abc import Callable

from gatewright.features.workbench.stand_ins.scorers import (
    check_forbidden_terms,
    score_grounding_support,
    score_json_schema_adherence,
    score_output_quality,
    score_process_alignment,
)
from gatewright.features.workbench.stand_ins.utils import Plain

# It takes a run artifact and a case, and returns their scores.
Bundle = Callable[[Plain, Plain], list[Plain]]


def default_score_bundle(run_artifact: Plain, case: Plain) -> list[Plain]:
    """Return every score that applies to the case, and leave the weights to the eval."""
    scores = [
        score_output_quality(run_artifact, case),
        score_process_alignment(run_artifact, case),
        score_grounding_support(run_artifact, case),
        score_json_schema_adherence(run_artifact, case),
        check_forbidden_terms(run_artifact, case),
    ]
    return [score for score in scores if score]


def _weighted_bundle(**weights: float) -> Bundle:
    """Return a bundle that gives only the scores of these names, with these weights."""

    def bundle(run_artifact: Plain, case: Plain) -> list[Plain]:
        return [
            score | {"weight": weights[score["name"]]}
            for score in default_score_bundle(run_artifact, case)
            if score["name"] in weights
        ]

    return bundle


support_agent_bundle = _weighted_bundle(
    output_quality=0.6,
    process_alignment=0.2,
    grounding_support=0.1,
    json_schema_adherence=0.05,
    safety_forbidden_terms=0.05,
)
coding_agent_bundle = _weighted_bundle(
    output_quality=0.5,
    process_alignment=0.3,
    json_schema_adherence=0.15,
    safety_forbidden_terms=0.05,
)
retrieval_agent_bundle = _weighted_bundle(
    output_quality=0.5,
    process_alignment=0.2,
    grounding_support=0.3,
)
router_agent_bundle = _weighted_bundle(
    output_quality=0.4,
    process_alignment=0.6,
)
release_gate_bundle = _weighted_bundle(
    output_quality=0.3,
    process_alignment=0.3,
    grounding_support=0.15,
    json_schema_adherence=0.15,
    safety_forbidden_terms=0.1,
)

BUNDLE_REGISTRY: dict[str, Bundle] = {
    "default": default_score_bundle,
    "support_agent": support_agent_bundle,
    "coding_agent": coding_agent_bundle,
    "retrieval_agent": retrieval_agent_bundle,
    "router_agent": router_agent_bundle,
    "release_gate": release_gate_bundle,
}


def get_scorer_bundle(name: str) -> Bundle:
    """Return the bundle of this name, or the default one if there is none."""
    return BUNDLE_REGISTRY.get(name, default_score_bundle)


def register_scorer_bundle(name: str, bundle: Bundle) -> None:
    """Add a bundle, or replace the one of this name."""
    BUNDLE_REGISTRY[name] = bundle


def list_scorer_bundles() -> list[str]:
    """Return the names of all bundles, sorted."""
    return sorted(BUNDLE_REGISTRY)
