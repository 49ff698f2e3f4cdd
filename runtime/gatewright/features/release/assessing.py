"""Weigh the evidence for a release, and say what it leaves open. It certifies nothing."""

from collections.abc import Iterator, Sequence

from gatewright.features.redteam.results import redteam_report
from gatewright.features.release.assurance import (
    Assurance,
    BaselineComparison,
    ExposedSurface,
    readiness_rank,
)
from gatewright.features.release.controls import project_controls, redteam_control, run_controls
from gatewright.features.release.runs import tool_name
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.spec.diagnostics import counted, listed

_MOST_NAMES_IN_A_RISK = 10


def assess(
    stored: StoredRun, redteam_run: StoredRun | None, checksums: dict[str, str]
) -> Assurance:
    """Return the record of a pack, which is as ready as its least ready control.

    `checksums` has the SHA-256 of each file of evidence, by its name.
    """
    run = stored.run
    redteam = redteam_report(redteam_run) if redteam_run else None
    controls = [
        *run_controls(stored),
        *project_controls(stored),
        redteam_control(stored, redteam_run, redteam),
    ]
    worst_first = sorted(controls, key=lambda control: readiness_rank(control.readiness))
    actions = [control.next_action for control in worst_first if control.next_action]
    surfaces = _exposed_surfaces(stored)
    return Assurance(
        readiness=worst_first[0].readiness,
        run=run.id,
        target=run.target,
        eval=run.eval,
        source=run.source,
        commit=run.commit,
        uncommitted_changes=run.uncommitted_changes,
        summary=run.summary,
        surfaces=surfaces,
        comparison=_baseline_comparison(stored),
        redteam=redteam,
        controls=controls,
        residual_risks=[*_risks_of_the_target(stored, surfaces), *_limits_of_the_run(stored)],
        next_actions=list(dict.fromkeys(actions)),
        files=checksums,
    )


def _exposed_surfaces(stored: StoredRun) -> list[ExposedSurface]:
    changed: set[str] = set()
    if stored.differences:
        drift = stored.differences.surfaces
        changed.update(drift.added, drift.edited)

    surfaces = []
    for name, fingerprint in stored.run.surfaces.items():
        tool = tool_name(name)
        calls = None if tool is None else stored.run.behaviour.tools.get(tool, 0)
        surfaces.append(
            ExposedSurface(
                surface=name, fingerprint=fingerprint, changed=name in changed, calls=calls
            )
        )
    return surfaces


def _baseline_comparison(stored: StoredRun) -> BaselineComparison | None:
    if stored.differences is None:
        return None
    return BaselineComparison(
        against=stored.differences.before.name,
        verdict=stored.result.verdict if stored.result else None,
        differences=stored.differences.differences,
        regressed=[case.id for case in stored.changes if case.change == "regressed"],
    )


def _risks_of_the_target(stored: StoredRun, surfaces: Sequence[ExposedSurface]) -> Iterator[str]:
    """Yield what the target was seen to get wrong, and what it was never seen to use."""
    cases = stored.run.cases
    failing = [case_id for case_id, case in cases.items() if case.passes < case.measured]
    if failing:
        names = listed(failing, _MOST_NAMES_IN_A_RISK)
        yield f"{counted(len(failing), 'case')} did not always pass: {names}."
    unused = [surface.surface for surface in surfaces if surface.calls == 0]
    if unused:
        yield f"No trial was seen to call {listed(unused, _MOST_NAMES_IN_A_RISK)}."


def _limits_of_the_run(stored: StoredRun) -> Iterator[str]:
    """Yield what the run could not have shown."""
    run = stored.run
    if stored.result and stored.result.evidence:
        drop = stored.result.evidence.smallest_visible_drop
        yield f"A drop in the mean score below {drop:.3f} would not show."
    elif run.summary.trials == run.summary.cases:
        yield "Each case ran once, so answers that vary would not show."
    if "rubric" in run.scorers:
        yield "A model judged the rubrics, and can be wrong."
    if run.commit is None or run.uncommitted_changes:
        yield "The files that ran were not all committed."
    yield f"Only what the {run.summary.cases:,} cases of `{run.eval}` ask was measured."
