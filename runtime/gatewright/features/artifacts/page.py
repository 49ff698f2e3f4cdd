"""One HTML file for a run, a comparison or a gate.

The page holds its data as JSON, and its script puts that into the document as text only.
"""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gatewright.gates.baselines.history import baseline_history
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.output import figures
from gatewright.runtime.records.case_results import CaseResult, Resource
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import RUN_FILE, read_run, read_trials
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.scoring.marks import marked_steps
from gatewright.spec.resources import TEMPLATES

# For the trials of one side. One that did not pass gets a larger share.
_TEXT_BYTES, _FAILURE_SHARE = 6_000_000, 4
_LEAST, _MOST = 160, 20_000
_STEP_CHARACTERS = 120
_COSTS: tuple[Resource, ...] = "cost", "tokens", "latency", "steps"


def page(examined: StoredRun) -> bytes:
    folder = TEMPLATES / "report"
    style, script = ((folder / name).read_text("utf-8") for name in ("page.css", "page.js"))
    # With no `<`, nothing in it can end its element.
    data = json.dumps(_data(examined), separators=(",", ":")).replace("<", "\\u003c")
    parts = {"STYLE": style, "SCRIPT": script, "DATA": data}
    parts |= {f"{name}_HASH": _digest(parts[name]) for name in ("STYLE", "SCRIPT")}
    return (folder / "page.html").read_text("utf-8").format_map(parts).encode()


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _data(examined: StoredRun) -> dict[str, object]:
    run, result, before = examined.run, examined.result, examined.before
    compared, gate = examined.differences, examined.plan.gates.get(result.id) if result else None
    known = [each for each in _COSTS if run.summary.usage.get(each)]
    shared = [each for each in known if before and before.results.summary.usage.get(each)]
    resource = next(iter(shared or known), None)
    facts = {
        "run": run.id + " (a smoke run, for debugging only)" * run.smoke,
        "measured": f"{figures.coverage(run.summary)} ({run.source})",
        "against": before and f"{before.name} ({before.results.source})",
        "surfaces": figures.drift(compared.surfaces if compared else None),
        "usage": figures.usage(run.summary),
        "weakest step": figures.weakest(run.behaviour),
        "commit": run.commit
        and run.commit[:12] + " and uncommitted changes" * run.uncommitted_changes,
        "repeat with": result and result.command,
    }
    if compared and compared.differences:
        tiles = [
            _tile(e.measure, e.before, e.after, figures.change(e)) for e in compared.differences
        ]
    else:
        shares = ("score", run.summary.score), ("pass_rate", run.summary.pass_rate)
        tiles = [_tile(name, None, v, None) for name, v in (*shares, *run.summary.usage.items())]
    hide = Redactor(examined.plan).text
    history = baseline_history(gate.baseline_file) if gate else []
    return {
        "title": f"Gate {result.id}" if result else "Comparison" if before else "Run",
        "subject": f"{run.target} on {run.eval}",
        "verdict": result.verdict if result else "unknown" if run.summary.unknown else None,
        "findings": [[figures.label(e), e.message] for e in (result.findings if result else ())],
        "tiles": [tile for tile in tiles if tile],
        "facts": [[name, text] for name, text in facts.items() if text],
        "resource": resource,
        "cases": [*_cases(examined, resource)],
        "history": [e.model_dump() | {"subject": hide(e.subject)} for e in history],
        "nodes": figures.node_rows(run.behaviour) if run.behaviour.nodes else [],
    }


def _tile(name: str, before: float | None, after: float | None, change: str | None) -> list[object]:
    is_share = name in ("score", "pass_rate")
    if after is None and not is_share:
        return []
    change = None if before is None else change
    shown = (
        figures.share(v) if is_share or v is None else figures.number(v) for v in (before, after)
    )
    was, now = shown
    label = "latency (s)" if name == "latency" else name.replace("_", " ")
    return [label, None if before is None else was, now, change]


def _cases(examined: StoredRun, resource: Resource | None) -> Iterator[dict[str, object]]:
    """Those that changed first, the gravest of all at the top, and then those that fail."""
    run, before = examined.run, examined.before
    changes = {
        case.id: case.change for case in examined.changes if before or case.change == "unknown"
    }
    now = _trials(examined.folder, run.summary.trials)
    earlier = before.folder if before else None
    if control := examined.result and examined.result.control and examined.result.control.run:
        earlier = earlier or examined.runs_dir / Path(control).name
    is_kept = earlier and (earlier / RUN_FILE).is_file()
    was = (
        _trials(earlier, read_run(earlier / RUN_FILE).summary.trials) if earlier and is_kept else {}
    )

    def side(case: CaseResult | None) -> dict[str, object] | None:
        if case is None or not case.measured:
            return None
        spread = case.usage.get(resource) if resource else None
        counts = {"passes": case.passes, "trials": case.measured}
        return {**counts, "score": round(case.score, 3), "spent": spread and spread.mean}

    failing = sorted(run.cases, key=lambda id: run.cases[id].passes == run.cases[id].trials)
    for id in dict.fromkeys([*changes, *failing]):
        asked = examined.cases.cases.get(id)
        found = {
            "id": id,
            "change": changes.get(id),
            "input": asked and asked.input,
            "expected": asked and asked.expected,
            "tags": asked and asked.tags,
            "before": side(before.results.cases.get(id)) if before else None,
            "after": side(run.cases.get(id)),
            "trials": now.get(id),
            "earlier": was.get(id, [])[:3],
        }
        yield {key: value for key, value in found.items() if value}


def _trials(folder: Path, count: int) -> dict[str, list[dict[str, object]]]:
    share = _TEXT_BYTES // max(count, 1)
    found = defaultdict(list)
    for trial in read_trials(folder):
        room = share * (1 if trial.status == "passed" else _FAILURE_SHARE)
        found[trial.case].append((trial.number, _trial(trial, max(min(room, _MOST), _LEAST))))
    return {id: [each for _, each in sorted(own, key=lambda e: e[0])] for id, own in found.items()}


def _trial(trial: Trial, room: int) -> dict[str, object]:
    def cut(value: object, most: int = room) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return text if len(text) <= most else f"{text[:most]}… ({len(text):,} characters in all)"

    steps, marks = trial.trajectory or [], marked_steps(trial)
    most = max(room // _STEP_CHARACTERS, 1)
    # A marked step is never left out for one that is not.
    shown = sorted(sorted(range(len(steps)), key=lambda index: index not in marks)[:most])
    each = max(room // max(2 * len(shown), 1), _STEP_CHARACTERS)
    taken = next((s.details for s in trial.scores if s.scorer == "dialogue"), None)
    exchanges = (trial.exchanges or [])[: 2 * most]
    found = {
        "status": trial.status,
        "output": cut(trial.answer.output) if trial.answer else None,
        "fault": trial.fault and cut(f"{trial.fault.kind}: {trial.fault.message}"),
        "checks": [
            [s.metric, s.passed, round(s.value, 3), cut(s.reason, room // 2)] for s in trial.scores
        ],
        "steps": [
            {
                "number": index + 1,
                "name": " ".join(
                    filter(None, [step.kind, step.name, step.node and f"({step.node})"])
                ),
                "given": None if step.arguments is None else cut(step.arguments, each),
                "result": None if step.result is None else cut(step.result, each),
                "mark": cut(marks[index], each) if index in marks else None,
            }
            for index in shown
            for step in [steps[index]]
        ],
        "more": len(steps) - len(shown),
        "turns": [
            [cut(e.user, room // len(exchanges)), cut(e.output, room // len(exchanges))]
            for e in exchanges
        ],
        "path": f"{taken['path'] or 'no declared path'} ({taken['standing']})"
        if isinstance(taken, dict)
        else None,
        "blame": trial.blame,
        "log": trial.log[-room:] if trial.status != "passed" else None,
    }
    return {key: value for key, value in found.items() if value or key == "output"}
