"""One entry of the HTML page: a gate, a run or a comparison, with its cases."""

from collections.abc import Iterator
from typing import TypedDict

from gatewright.compiler.repository.git import short_hash
from gatewright.features.artifacts.page_blocks import PageBlock, page_blocks
from gatewright.features.artifacts.page_cases import page_cases
from gatewright.features.artifacts.page_tiles import Tile, page_tiles
from gatewright.features.gating.report import gate_report
from gatewright.gates.baselines.history import baseline_history
from gatewright.gates.comparing.comparison import Comparison, NamedResults
from gatewright.gates.stored.lookup import named_run
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import GateResult
from gatewright.output import figures
from gatewright.output.blocks import Block, Facts, Line, state
from gatewright.output.nodes import describe_weakest_step, node_blocks
from gatewright.output.skills import describe_skills
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.long_json import Batched
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import Run

_RESOURCES_BY_PREFERENCE: tuple[Resource, ...] = ("cost", "tokens", "latency", "steps")


class PageGate(TypedDict):
    """A gate, a run or a comparison."""

    # That of the gate, or else of the run.
    id: str
    title: str
    subject: str
    verdict: str | None
    # Whether a reviewer must read it, as it did not pass or passed by a lower bar.
    needs_review: bool
    # Why it came out as it did.
    reasons: list[PageBlock]
    # The cases that changed, as a terminal lists them.
    changes: list[PageBlock]
    # What was measured and spent, and where that is stored.
    details: list[PageBlock]
    tiles: list[Tile]
    # What each case's `spent` is an amount of.
    resource: Resource | None
    cases: Batched
    history: list[dict[str, object]]


def entry_of_result(result: GateResult) -> PageGate:
    """Return what a gate's result says without its run."""
    report = gate_report(result)
    return PageGate(
        id=result.id,
        title=f"Gate {result.id}",
        subject="",
        verdict=result.verdict,
        needs_review=result.verdict != "pass" or bool(result.accepted or result.recordings),
        reasons=page_blocks([*report.review, *report.findings, *report.cause]),
        changes=page_blocks([*report.cases, *report.given_up]),
        details=page_blocks(report.figures),
        tiles=[],
        resource=None,
        cases=Batched([]),
        history=[],
    )


def entry_of_run(stored: StoredRun) -> PageGate:
    """Return a stored run with its gate's result, or with what it is compared with."""
    run = stored.run
    # This comes early, so that the rest can use the memory that it frees.
    history = _history(stored)
    entry = entry_of_result(stored.result) if stored.result else _entry_without_gate(stored)
    entry["subject"] = entry["subject"] or f"{run.target} on {run.eval}"
    entry["details"] += page_blocks([_origin_facts(stored)])
    entry["tiles"] = page_tiles(stored)
    entry["resource"] = _resource_to_show(stored)
    entry["cases"] = page_cases(stored, entry["resource"])
    entry["history"] = history
    return entry


def _entry_without_gate(stored: StoredRun) -> PageGate:
    run = stored.run
    before = stored.before
    subject = ""
    if before:
        sides = (before, named_run(run))
        subject = " → ".join(f"{side.results.target} on {side.results.eval}" for side in sides)
    return PageGate(
        id=run.id,
        title="Comparison" if before else "Run",
        subject=subject,
        verdict="unknown" if run.summary.unknown else None,
        needs_review=True,
        reasons=page_blocks(_comparison_blocks(before, stored) if before else ()),
        changes=[],
        details=page_blocks([*node_blocks(run.behaviour), _run_facts(run)]),
        tiles=[],
        resource=None,
        cases=Batched([]),
        history=[],
    )


def _comparison_blocks(before: NamedResults, stored: StoredRun) -> Iterator[Block]:
    """Yield the two sides, what differs between them, and a warning if nothing can be compared."""
    comparison = Comparison(before.results, stored.run)
    if not comparison.has_pairs:
        warning = ": the two sides have no measured case in common, so nothing is compared"
        yield Line(state("warning"), warning)
    yield Facts(
        {
            "before": _describe_side(before),
            "after": _describe_side(named_run(stored.run)),
            "surfaces": figures.describe_drift(comparison.surfaces),
            "scorers": figures.describe_drift(comparison.scorers) if comparison.scorers else None,
        }
    )


def _describe_side(side: NamedResults) -> str:
    results = side.results
    coverage = figures.describe_coverage(results.summary)
    return f"{side.name}: {results.target} on {results.eval}, {coverage} ({results.source})"


def _run_facts(run: Run) -> Facts:
    return Facts(
        {
            "measured": f"{figures.describe_coverage(run.summary)} ({run.source})",
            "usage": figures.describe_usage(run.summary),
            "skills": describe_skills(run.behaviour),
            "weakest": describe_weakest_step(run.behaviour),
            "run": run.id,
        }
    )


def _origin_facts(stored: StoredRun) -> Facts:
    """Return what a terminal's reader knows already, and the reader of a page does not."""
    run = stored.run
    before = stored.before if stored.result else None
    return Facts(
        {
            "smoke run": "it leaves cases out, and is for debugging only" if run.smoke else None,
            "against": f"{before.name} ({before.results.source})" if before else None,
            "started": f"{run.started:%Y-%m-%d %H:%M %Z}",
            "commit": _commit_text(run),
            "repeat with": stored.result.command if stored.result else None,
        }
    )


def _resource_to_show(stored: StoredRun) -> Resource | None:
    """Return the best resource that both sides report, or else the best that the run does."""
    usage = stored.run.summary.usage
    reported = [resource for resource in _RESOURCES_BY_PREFERENCE if usage.get(resource)]
    if stored.before:
        for resource in reported:
            if stored.before.results.summary.usage.get(resource):
                return resource
    return reported[0] if reported else None


def _commit_text(run: Run) -> str | None:
    if not run.commit:
        return None
    commit = short_hash(run.commit)
    return f"{commit} and uncommitted changes" if run.uncommitted_changes else commit


def _history(stored: StoredRun) -> list[dict[str, object]]:
    """Return the revisions of the gate's baseline, with no secret in their commits' subjects."""
    gate = stored.plan.gates.get(stored.result.id) if stored.result else None
    if gate is None:
        return []
    redactor = Redactor(stored.plan)
    return [
        revision.model_dump() | {"subject": redactor.text(revision.subject)}
        for revision in baseline_history(gate.baseline_file)
    ]
