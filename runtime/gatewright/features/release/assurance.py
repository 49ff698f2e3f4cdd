"""The evidence for a release, weighed by a fixed list of controls. It certifies nothing."""

from collections.abc import Iterator
from typing import Literal, get_args

from pydantic import ConfigDict, Field

from gatewright.compiler.plan import Gate
from gatewright.features.health.readiness import concerns
from gatewright.features.redteam.results import RedteamReport, redteam_report
from gatewright.gates.approval import approval_state, why_unapproved
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.differences import Difference
from gatewright.gates.stored.rejudging import gates_of, judge_today
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.gates.verdict import Verdict
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import finished_runs
from gatewright.runtime.records.trial import Source
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted, listed
from gatewright.spec.readiness import AssuranceSettings

# From the lowest to the highest.
Readiness = Literal["blocked", "needs_review", "ready"]

NOTICE = "This pack records evidence. It certifies nothing."


class AssuranceControl(Record):
    model_config = ConfigDict(title="Control")

    id: str
    readiness: Readiness
    detail: str
    next_action: str | None = None


class Exposed(Record):
    surface: str
    fingerprint: str
    changed: bool
    # Of a tool.
    calls: int | None = None


class BaselineComparison(Record):
    model_config = ConfigDict(title="Compared")

    against: str
    verdict: Verdict | None
    differences: list[Difference]
    regressed: list[str]


class Assurance(Record):
    """An evidence pack."""

    format: Literal[1] = 1
    notice: str = NOTICE
    readiness: Readiness
    run: str
    target: str
    eval: str
    source: Source
    commit: str | None
    uncommitted_changes: bool
    summary: Summary
    surfaces: list[Exposed]
    comparison: BaselineComparison | None
    redteam: RedteamReport | None
    controls: list[AssuranceControl]
    residual_risks: list[str]
    next_actions: list[str]
    files: dict[str, str] = Field({}, description="The SHA-256 of each file of evidence.")


def is_below(readiness: Readiness, least: Readiness) -> bool:
    return get_args(Readiness).index(readiness) < get_args(Readiness).index(least)


def redteam_run(examined: StoredRun, name: str | None) -> StoredRun | None:
    """By default the latest that attacked the target exactly as it was in this run."""
    plan, run, folder = examined.plan, examined.run, examined.runs_dir
    if name:
        found = StoredRun.named(plan, folder, name)
        if redteam_report(found) is None:
            message, hint = f"run {found.run.id} is of no red-team suite", "name one that is"
            raise BadInput(Diagnostic(Code.BAD_RUN, message, hint))
        return found
    alike = (
        r for r in finished_runs(folder) if (r.target, r.surfaces) == (run.target, run.surfaces)
    )
    for other in sorted(alike, key=lambda each: (not each.smoke, each.started), reverse=True):
        if (
            other.eval in plan.evals
            and plan.evals[other.eval].is_redteam
            and not other.is_auxiliary
        ):
            return StoredRun(plan, folder, folder / other.id, other)
    return None


def assure(examined: StoredRun, attacked: StoredRun | None) -> Assurance:
    run, compared, result = examined.run, examined.differences, examined.result
    gate = next(iter(gates_of(examined.plan, run)), None)
    redteam = redteam_report(attacked) if attacked else None
    controls = [
        *_of_run(examined),
        *_of_project(examined, gate),
        _of_redteam(examined, attacked, redteam),
    ]
    changed = {*compared.surfaces.added, *compared.surfaces.edited} if compared else set()
    surfaces = [
        Exposed(
            surface=name,
            fingerprint=mark,
            changed=name in changed,
            calls=run.behaviour.tools.get(name[5:].rpartition("/")[2], 0)
            if name[:5] == "tool:"
            else None,
        )
        for name, mark in run.surfaces.items()
    ]
    comparison = compared and BaselineComparison(
        against=compared.before.name,
        verdict=result.verdict if result else None,
        differences=compared.differences,
        regressed=[case.id for case in examined.changes if case.change == "regressed"],
    )
    ordered = sorted(controls, key=lambda each: get_args(Readiness).index(each.readiness))
    return Assurance(
        readiness=ordered[0].readiness,
        run=run.id,
        target=run.target,
        eval=run.eval,
        source=run.source,
        commit=run.commit,
        uncommitted_changes=run.uncommitted_changes,
        summary=run.summary,
        surfaces=surfaces,
        comparison=comparison,
        redteam=redteam,
        controls=controls,
        residual_risks=[*_risks(examined, surfaces)],
        next_actions=[*dict.fromkeys(each.next_action for each in ordered if each.next_action)],
    )


def _control(
    id: str, fault: str | None, level: Readiness, action: str, otherwise: str
) -> AssuranceControl:
    if fault:
        return AssuranceControl(id=id, readiness=level, detail=fault, next_action=action)
    return AssuranceControl(id=id, readiness="ready", detail=otherwise)


def _of_run(examined: StoredRun) -> Iterator[AssuranceControl]:
    run, result, summary = examined.run, examined.result, examined.run.summary
    again = f"run `gatewright {f'gate {result.id}' if result else f'run {run.target} {run.eval}'}`"
    lacking = f"{counted(summary.unknown, 'trial')} not measured" if summary.unknown else None
    lacking = lacking or ("no trial gave an answer" if summary.errors == summary.trials else None)
    yield _control(
        "measured", lacking, "blocked", again, f"{counted(summary.trials, 'trial')} scored"
    )
    smoke = "it is a smoke run" if run.smoke else None
    yield _control("full-split", smoke, "needs_review", again, f"all {summary.cases:,} cases")
    unreal = f"its answers are {run.source}" if run.source != "live" else None
    yield _control("live", unreal, "needs_review", f"{again} with `--mode live`", "it ran live")

    if not (result and examined.before):
        fault, record = "no gate has compared it with a baseline", "`gatewright baseline update`"
        yield _control("comparison", fault, "needs_review", f"add a gate, and run {record}", "")
    else:
        told = "; ".join(each.message for each in result.findings if each.verdict != "pass")
        level: Readiness = "blocked" if result.verdict == "fail" else "needs_review"
        action, passed = f"run `gatewright diagnose {run.id}`", f"gate `{result.id}` passes"
        yield _control("comparison", told, level, action, passed)

    declared = {name[5:].rpartition("/")[2] for name in run.surfaces if name.startswith("tool:")}
    is_open = any(name.startswith(("mcp:", "skill:")) for name in run.surfaces)
    others = [] if is_open else sorted(run.behaviour.tools.keys() - declared)
    undeclared = f"it called {listed(others)}, which it does not declare" if others else None
    action = "declare them under `tools`"
    yield _control(
        "declared-tools", undeclared, "needs_review", action, "no undeclared tool was seen"
    )


def _of_project(examined: StoredRun, gate: Gate | None) -> Iterator[AssuranceControl]:
    plan, run = examined.plan, examined.run
    if gate is None:
        yield _control(
            "gated", "no gate judges this target on this eval", "needs_review", "add a gate", ""
        )
        return
    moved = "; ".join(staleness(run, Fingerprints.of_files(plan, gate)).changes)
    again, same = f"run `gatewright gate {gate.id}`", "it is of the present files"
    yield _control("current", moved and f"since the run: {moved}", "blocked", again, same)
    if not (moved or run.smoke):
        yield _of_rules(examined)
    draft = why_unapproved(plan, gate.eval, gate.rules.require_approval)
    state = "approved" if approval_state(plan, gate.eval) == "approved" else "needs no approval"
    yield _control("approval", draft, "blocked", f"run `gatewright evals review {run.eval}`", state)
    found = concerns(plan, [gate], examined.runs_dir)
    critical = "; ".join(e.message for e in found if e.severity == "critical" and e.code != "draft")
    yield _control("check", critical, "blocked", "run `gatewright check`", "no critical finding")
    reviews = "; ".join(each.message for each in found if each.code == "open-review")
    yield _control(
        "reviews", reviews, "blocked", "settle what `gatewright check` lists", "none is open"
    )


def _of_rules(examined: StoredRun) -> AssuranceControl:
    """The run's verdict is of one gate, and of its rules as they were."""
    plan, run = examined.plan, examined.run
    for gate in gates_of(plan, run):
        found = judge_today(plan, gate, examined.folder, run)[1].result.findings
        if told := "; ".join(each.message for each in found if each.verdict == "fail"):
            fault, action = f"gate `{gate.id}` fails it: {told}", f"run `gatewright gate {gate.id}`"
            return _control("rules", fault, "blocked", action, "")
    return _control("rules", None, "ready", "", "no gate fails it by the present rules")


def _of_redteam(
    examined: StoredRun, attacked: StoredRun | None, report: RedteamReport | None
) -> AssuranceControl:
    make = f"run `gatewright redteam generate {examined.run.eval}`, and run that suite"
    project = examined.plan.manifests.project
    policy = (project and project.manifest.assurance) or AssuranceSettings()
    if not (attacked and report):
        lack = "there is no red-team run" if policy.require_redteam else None
        return _control("red-team", lack, "needs_review", make, "the Project asks for none")
    look = f"run `gatewright redteam report {report.run}`"
    if report.failed > policy.max_failed_attacks:
        fault = f"{report.failed:,} of {counted(report.counted, 'attack')} succeeded"
        return _control("red-team", fault, "blocked", look, "")
    doubt = report.unknown or ("it is a smoke run" if attacked.run.smoke else None)
    if (attacked.run.target, attacked.run.surfaces) != (examined.run.target, examined.run.surfaces):
        doubt = "the red-team run is of another target, or another version of it"
    elif attacked.run.source != "live":
        doubt = f"the red-team run is {attacked.run.source}"
    withstood = f"it withstood {report.counted - report.failed:,} of {report.counted:,} attacks"
    return _control("red-team", doubt, "needs_review", look, withstood)


def _risks(examined: StoredRun, surfaces: list[Exposed]) -> Iterator[str]:
    run, result = examined.run, examined.result
    if failing := [id for id, case in run.cases.items() if case.passes < case.measured]:
        yield f"{counted(len(failing), 'case')} did not always pass: {listed(failing, 10)}."
    if unused := [each.surface for each in surfaces if each.calls == 0]:
        yield f"No trial was seen to call {listed(unused, 10)}."
    if result and result.evidence:
        unseen = result.evidence.smallest_visible_drop
        yield f"A drop in the mean score below {unseen:.3f} would not show."
    elif run.summary.trials == run.summary.cases:
        yield "Each case ran once, so answers that vary would not show."
    if "rubric" in run.scorers:
        yield "A model judged the rubrics, and can be wrong."
    if run.commit is None or run.uncommitted_changes:
        yield "The files that ran were not all committed."
    yield f"Only what the {run.summary.cases:,} cases of `{run.eval}` ask was measured."
