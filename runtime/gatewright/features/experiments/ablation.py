"""`ablate`: whether the target's gates would notice the loss of each surface."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from gatewright.compiler.plan import Experiment, Levels, Plan
from gatewright.features.experiments.gating import ArmGate
from gatewright.features.experiments.grid import GridCell, ablation_rules, why_incomplete
from gatewright.features.experiments.results import Analysis, ArmResult
from gatewright.gates.comparing.comparison import Comparison
from gatewright.gates.evaluation.evaluate import Evaluation
from gatewright.gates.verdict import Finding
from gatewright.runtime.records.runs import Run
from gatewright.spec.diagnostics import listed

_MOST_SURFACES_NAMED = 20
# Scores that are the same with and without a surface are believed after this many trials a case.
_TRIALS_TO_BE_STEADY = 5


class _Objection(NamedTuple):
    """A reason why the loss of a surface cannot be called unnoticed."""

    state: Literal["noticed", "unclear"]
    # None where the arm's row says it all.
    note: str | None


def analyse_ablation(plan: Plan, experiment: Experiment, cells: Sequence[GridCell]) -> Analysis:
    """Return the arms with their states. The first cell is the control's."""
    control, *ablated = cells
    unknown = why_incomplete(cells)
    if control.run is None:
        return Analysis(arms=[control.result], unknown=unknown)

    gates = [
        _AblationGate(ArmGate(plan, experiment, rules, control.run))
        for rules in ablation_rules(plan, experiment)
    ]
    arms = [_judge_arm(cell, control.run, gates) for cell in ablated]
    control_note = next((gate.control_note for gate in gates if gate.control_note), None)
    return Analysis(
        arms=[control.result.with_state(None, control_note), *arms],
        unknown=unknown,
        conclusion=_conclusion(arms, control.run),
    )


class _AblationGate:
    """A gate that tells what the loss of a surface breaks from what the control breaks too."""

    def __init__(self, gate: ArmGate) -> None:
        self._gate = gate
        self._name = f"gate `{gate.rules.id}`"
        of_control = gate.evaluate({}, gate.control)
        self._broken_rules = list(dict.fromkeys(finding.rule for finding in of_control.failures))
        # `must_pass_tags` still guards the other cases, if the control fails only some.
        changes = of_control.judgement.changes
        self._exempt_cases = {case_id for case_id in changes if changes[case_id] == "failing"}
        self._control_findings = self._findings({}, gate.control)

    @property
    def control_note(self) -> str | None:
        """Return a note on the rules that the control breaks, if it breaks any."""
        if not self._broken_rules:
            return None
        rules = listed(self._broken_rules)
        return f"it already breaks {rules} of {self._name}; that does not make a loss noticed"

    def objections(self, arm: ArmResult, run: Run) -> Iterator[_Objection]:
        """Yield an objection for each finding that keeps the gate from passing the arm."""
        for place, finding in self._findings(arm.levels, run).items():
            objection = self._objection(finding, self._control_findings.get(place), arm, run)
            if objection:
                yield objection

    def _findings(self, levels: Levels, run: Run) -> dict[tuple[str, int], Finding]:
        return _findings_by_place(self._gate.evaluate(levels, run, self._exempt_cases))

    def _objection(
        self, finding: Finding, of_control: Finding | None, arm: ArmResult, run: Run
    ) -> _Objection | None:
        """Weigh one finding on the arm against the same rule's finding on the control."""
        if finding.verdict == "pass":
            return None
        if finding.verdict == "unknown":
            return _Objection("unclear", f"{self._name} could not judge it: {finding.message}")
        if of_control and of_control.verdict == "fail":
            if finding == of_control:
                return None
            # The gate is red either way. Once the control is mended, the rule may see this loss.
            return _Objection("unclear", f"the control breaks this rule too: {finding.message}")
        if finding.verdict == "inconclusive":
            # A real gate would go on with a small, steady suite until it could pass it.
            if finding == of_control and _has_steady_scores(self._gate.control, run):
                return None
            return _Objection("unclear", None)
        if arm.score_change < 0:
            return _Objection("noticed", None)
        return _Objection("noticed", f"{self._name} would fail it: {finding.message}")


def _findings_by_place(evaluation: Evaluation) -> dict[tuple[str, int], Finding]:
    """Return the findings by their rule and their place among that rule's findings.

    A rule with several entries, such as `min_metrics`, gives one finding for each, in their order.
    """
    counts: Counter[str] = Counter()
    findings = {}
    for finding in (
        *evaluation.judgement.findings,
        *evaluation.outside_findings,
        *evaluation.doubts,
    ):
        findings[finding.rule, counts[finding.rule]] = finding
        counts[finding.rule] += 1
    return findings


def _has_steady_scores(control: Run, run: Run) -> bool:
    """Return whether every case has the very scores of the control, in enough trials."""
    return all(
        before.scores == after.scores and after.measured >= _TRIALS_TO_BE_STEADY
        for before, after in Comparison(control, run).pairs.values()
    )


def _judge_arm(cell: GridCell, control: Run, gates: Sequence[_AblationGate]) -> ArmResult:
    arm = cell.result
    run = cell.run
    if run is None:
        return arm
    if _is_still_used(_surface_of(arm), run):
        return arm.with_state("still used", "the agent calls it anyway: see `context.tools`")
    if not any(case.answered for case in run.cases.values()):
        # A gate calls this unknown, since the set-up may be at fault, and stops the merge. Here
        # the control has answered with the same set-up.
        return arm.with_state("noticed" if control.summary.score else "unclear")

    objections: list[_Objection] = []
    for gate in gates:
        objections += gate.objections(arm, run)
    if objections:
        strongest = max(objections, key=_strength)
        return arm.with_state(strongest.state, strongest.note)
    return arm.with_state("unnoticed" if control.summary.score else "unclear")


def _strength(objection: _Objection) -> tuple[bool, bool]:
    """Return a key by which `noticed` outweighs `unclear`, and a note outweighs none."""
    return objection.state == "noticed", objection.note is not None


def _surface_of(arm: ArmResult) -> str:
    (surface,) = arm.levels
    return surface


def _is_still_used(surface: str, run: Run) -> bool:
    kind, _, name = surface.partition(":")
    return kind == "tool" and name.rpartition("/")[2] in run.behaviour.tools


def _conclusion(arms: Sequence[ArmResult], control: Run) -> str | None:
    is_noticed = [arm.state == "noticed" for arm in arms]
    if all(is_noticed):
        return "the eval notices the loss of each surface"
    if not control.summary.score and not any(is_noticed):
        return "the target scores 0 as it stands, so no loss could show"
    unnoticed = [_surface_of(arm) for arm in arms if arm.state == "unnoticed"]
    if unnoticed:
        return f"the eval would not notice losing {listed(unnoticed, _MOST_SURFACES_NAMED)}"
    return None
