"""Asking the target's gates about an arm, with the control in the place of their baseline."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from gatewright.compiler.plan import Experiment, Levels, Plan, Target
from gatewright.gates.bars import Bar
from gatewright.gates.evaluation.evaluate import Evaluation, evaluate
from gatewright.gates.evaluation.measurement import Measurement
from gatewright.gates.rules.imports import judge_imports
from gatewright.gates.rules.prefix import count_prefix, judge_prefix, limits_prefix
from gatewright.gates.verdict import Finding
from gatewright.runtime.records.runs import Run
from gatewright.spec.gate import GateManifest


def declared_rules(plan: Plan, experiment: Experiment) -> list[GateManifest]:
    """Return the rules of every gate on the experiment's target and eval."""
    return [
        gate.rules
        for gate in plan.gates.values()
        if gate.target.id == experiment.target.id and gate.eval.id == experiment.eval.id
    ]


def judging_rules(
    plan: Plan, experiment: Experiment, prompt_variant: str | None = None
) -> list[GateManifest]:
    """Return the rules of the declared gates that judge an arm with this prompt variant.

    A gate on another variant runs other prompts than the arm does, so it only stands in where the
    target has no other gate.
    """
    declared = declared_rules(plan, experiment)
    fitting = [rules for rules in declared if rules.prompt_variant in (None, prompt_variant)]
    return fitting or declared


@dataclass(frozen=True)
class ArmGate:
    """A gate whose baseline is the run of an experiment's control."""

    plan: Plan
    experiment: Experiment
    rules: GateManifest
    control: Run

    def evaluate(self, levels: Levels, run: Run, exempt_cases: Collection[str] = ()) -> Evaluation:
        """Return what the gate would say of a change that made the target into this arm.

        `must_pass_tags` is not applied to the `exempt_cases`. The eval's approval is not asked
        for, since no arm can change it, and attachments are not audited, which takes further runs.
        """
        # An arm may be another target. It stands for an edit of this one, so nothing is stale.
        control = self.control.model_copy(update={"target": run.target})
        bar = Bar.from_results(self.rules, control)
        cases = {
            case.id: case for case in self.experiment.eval.cases if case.id not in exempt_cases
        }
        evaluation = evaluate([bar], Measurement(run, cases))
        return evaluation.including(self._file_findings(bar, self.experiment.arm(levels)))

    def _file_findings(self, bar: Bar, target: Target) -> list[Finding]:
        """Return the findings of the rules that read the target's files, and not its trials."""
        findings = list(judge_imports(self.plan, target, self.rules.forbid_imports))
        if bar.baseline and limits_prefix(self.rules):
            control_prefix = count_prefix(self.plan, self.experiment.target)
            bar = replace(bar, baseline=bar.baseline.model_copy(update={"prefix": control_prefix}))
            findings += judge_prefix(count_prefix(self.plan, target), [bar], bar)
        return findings


def why_refused(
    plan: Plan, experiment: Experiment, levels: Levels, run: Run, control: Run
) -> str | None:
    """Return why one of the target's gates would stop the arm from being merged, if one would."""
    for rules in judging_rules(plan, experiment, experiment.arm(levels).prompt_variant):
        evaluation = ArmGate(plan, experiment, rules, control).evaluate(levels, run)
        if evaluation.blocks:
            verb = "fail" if evaluation.verdict == "fail" else "not pass"
            return f"gate `{rules.id}` would {verb} it: {evaluation.findings[0].message}"
    return None
