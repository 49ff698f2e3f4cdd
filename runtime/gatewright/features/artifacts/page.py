"""One HTML file for a run, a comparison or a gate.

The page holds its data as JSON, and its script puts that into the document as text only. The
records in this module, `page_cases` and `page_trials` are what `templates/report/script` reads.
A TypedDict reaches it as an object, and a NamedTuple as a list.
"""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from gatewright.compiler.repository.git import short_hash
from gatewright.features.artifacts.page_cases import page_cases
from gatewright.gates.baselines.history import baseline_history
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import GateResult
from gatewright.output import figures
from gatewright.output.findings import finding_label
from gatewright.output.hiding import hidden_json
from gatewright.output.incremental import cause_facts, describe_source, replay_facts
from gatewright.output.nodes import describe_weakest_step, node_rows
from gatewright.output.skills import describe_skills
from gatewright.runtime.records.case_results import Resource
from gatewright.runtime.records.long_json import COMPACT, Batched
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import Run
from gatewright.spec.resources import TEMPLATES

# Every page holds this, so that a later one may replace it.
PAGE_MARK = b"<title>Gatewright report</title>"

# The files that the others build on come first, and the script that starts the page comes last.
_PLACES = {"base.css": -1, "dom.js": -1, "main.js": 1}
_RESOURCES_BY_PREFERENCE: tuple[Resource, ...] = ("cost", "tokens", "latency", "steps")
_SHARES = ("score", "pass_rate")


class _Tile(NamedTuple):
    """One figure at the top of the page."""

    label: str
    before: str | None
    after: str
    change: str | None


class _PageData(TypedDict):
    """All that the page shows."""

    title: str
    subject: str
    verdict: str | None
    # The label and the message of each.
    findings: list[tuple[str, str]]
    tiles: list[_Tile]
    # The label and the text of each.
    facts: list[tuple[str, str]]
    # What each case's `spent` is an amount of.
    resource: Resource | None
    cases: Batched
    history: list[dict[str, object]]
    # A table of a workload's nodes, with its header.
    nodes: Sequence[Sequence[str]]


def render_page(stored: StoredRun) -> Iterator[bytes]:
    """Yield the pieces of an HTML file that needs no other, and allows only its own script."""
    data = _page_data(stored)
    folder = TEMPLATES / "report"
    head, _, tail = (folder / "page.html").read_text("utf-8").partition("{DATA}")
    style = _joined(folder.glob("style/*.css"))
    script = '"use strict";\n' + _joined(folder.glob("script/*.js"))
    parts = {
        "STYLE": style,
        "STYLE_HASH": _policy_hash(style),
        "SCRIPT": script,
        "SCRIPT_HASH": _policy_hash(script),
    }
    yield head.format(**parts).encode()
    for piece in COMPACT.pieces(data):
        # With no `<`, nothing in the data can end its element.
        yield hidden_json(piece).replace("<", "\\u003c").encode()
    yield tail.format(**parts).encode()


def _joined(files: Iterable[Path]) -> str:
    """Return the scripts or the styles as one text, in the order of their places and names."""
    ordered = sorted(files, key=lambda file: (_PLACES.get(file.name, 0), file.name))
    return "\n".join(file.read_text("utf-8") for file in ordered)


def _policy_hash(text: str) -> str:
    """Return the hash by which a content security policy allows an inline style or script."""
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _page_data(stored: StoredRun) -> _PageData:
    run = stored.run
    # This comes early, so that the rest can use the memory that it frees.
    history = _history(stored)
    resource = _resource_to_show(stored)
    return _PageData(
        title=_title(stored),
        subject=f"{run.target} on {run.eval}",
        verdict=_verdict(stored),
        findings=_findings(stored.result) if stored.result else [],
        tiles=_tiles(stored),
        facts=_facts(stored),
        resource=resource,
        cases=page_cases(stored, resource),
        history=history,
        nodes=node_rows(run.behaviour) if run.behaviour.nodes else [],
    )


def _findings(result: GateResult) -> list[tuple[str, str]]:
    """Return the label and the message of each finding, after the likely cause of a red check."""
    findings = [(finding_label(each, result.blocks), each.message) for each in result.findings]
    return [*cause_facts(result).items(), *findings]


def _title(stored: StoredRun) -> str:
    if stored.result:
        return f"Gate {stored.result.id}"
    return "Comparison" if stored.before else "Run"


def _verdict(stored: StoredRun) -> str | None:
    if stored.result:
        return stored.result.verdict
    return "unknown" if stored.run.summary.unknown else None


def _resource_to_show(stored: StoredRun) -> Resource | None:
    """Return the best resource that both sides report, or else the best that the run does."""
    usage = stored.run.summary.usage
    reported = [resource for resource in _RESOURCES_BY_PREFERENCE if usage.get(resource)]
    if stored.before:
        for resource in reported:
            if stored.before.results.summary.usage.get(resource):
                return resource
    return reported[0] if reported else None


def _tiles(stored: StoredRun) -> list[_Tile]:
    """Return the paired differences if there are any, and otherwise the run's own figures."""
    if stored.paired_differences:
        tiles = [
            _tile(paired.measure, paired.after, paired.before, figures.format_change(paired))
            for paired in stored.paired_differences
        ]
    else:
        summary = stored.run.summary
        tiles = [_tile("score", summary.score), _tile("pass_rate", summary.pass_rate)]
        tiles.extend(_tile(resource, amount) for resource, amount in summary.usage.items())
    return [tile for tile in tiles if tile]


def _tile(
    measure: str, after: float | None, before: float | None = None, change: str | None = None
) -> _Tile | None:
    """Return a tile, or None for a resource that was not reported. An unknown share is shown."""
    if after is None and measure not in _SHARES:
        return None
    label = "latency (s)" if measure == "latency" else measure.replace("_", " ")
    if before is None:
        return _Tile(label, before=None, after=_figure_text(measure, after), change=None)
    return _Tile(label, _figure_text(measure, before), _figure_text(measure, after), change)


def _figure_text(measure: str, value: float | None) -> str:
    if measure in _SHARES or value is None:
        return figures.format_share(value)
    return figures.format_number(value)


def _facts(stored: StoredRun) -> list[tuple[str, str]]:
    run = stored.run
    before = stored.before
    source = describe_source(stored.result) if stored.result else run.source
    control = stored.result.control_to_report if stored.result else None
    surfaces = Comparison(before.results, run).surfaces if before else None
    facts = {
        "run": f"{run.id} (a smoke run, for debugging only)" if run.smoke else run.id,
        "measured": f"{figures.describe_coverage(run.summary)} ({source})",
        **(replay_facts(stored.result) if stored.result else {}),
        "against": f"{before.name} ({before.results.source})" if before else None,
        "control": control.message if control else None,
        "bumps": figures.describe_drift(stored.result.locks_to_report) if stored.result else None,
        "surfaces": figures.describe_drift(surfaces) if before else None,
        "usage": figures.describe_usage(run.summary),
        "skills": "; ".join(describe_skills(run.behaviour)) or None,
        "weakest step": describe_weakest_step(run.behaviour),
        "commit": _commit_text(run),
        "repeat with": stored.result.command if stored.result else None,
    }
    return [(label, text) for label, text in facts.items() if text]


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
