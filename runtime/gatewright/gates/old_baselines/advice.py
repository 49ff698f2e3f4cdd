"""Telling the user what a baseline of release 0.1.0 could not see, and what to do about it."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatewright.gates.bars import Bar
from gatewright.gates.old_baselines.allowance import Allowance
from gatewright.gates.rules.judgement import Judgement
from gatewright.gates.verdict import Finding, finding, verdict_of
from gatewright.runtime.records.case_results import usage_mean
from gatewright.runtime.records.results import Results
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest

# The rule under which all of this advice is reported.
_RULE = "metering"


def explain_allowance(allowance: Allowance, run: Results, judgement: Judgement) -> None:
    """Add to a judgement what the baseline could not see, and what to do about it."""
    has_failed = judgement.verdict == "fail"
    for resource in allowance.waived_resources:
        if usage_mean(run.cases.values(), resource) is None:
            message = f"the growth in {resource} is unknown: the agent must report it"
            judgement.add(f"max_{resource}_growth", "unknown", message)
    for case_id in allowance.excused_cases(run):
        judgement.changes.setdefault(case_id, "worse")

    unseen = allowance.unseen_resources(run)
    if not unseen:
        return
    cause = f"release 0.1.0 wrote the baseline, and could not see all the {' or '.join(unseen)}"
    command = f"`gatewright baseline update {allowance.rules.id}`"
    if not allowance.is_granted:
        remedy = f"refresh it with {command}, on a commit from before the change"
        notes = [f"{cause}; the agent has changed, so they count: {remedy}"]
    elif has_failed:
        note = f"{cause}; limits and counts leave those out, but other checks see them now"
        judgement.allowance_caveat = _advice(note)
        notes = [note, *_excused_case_notes(allowance, run)]
    else:
        remedy = f"refresh it with {command}, which needs no acceptance"
        notes = [
            f"{cause}, so those are left out: {remedy}",
            *_excused_case_notes(allowance, run),
            *_limit_notes(allowance, run, allowance.rules, "will break"),
        ]
    judgement.findings += map(_advice, notes)


def must_pass_advice(case_ids: Sequence[str]) -> Finding:
    """Return the advice for cases that meet `must_pass_tags` only by the allowance."""
    return _advice(
        f"counted in full, {listed(case_ids)} will break `must_pass_tags` once the baseline is "
        f"refreshed: allow for the newly seen steps in its checks, which needs acceptance"
    )


def refresh_notes(allowance: Allowance, refreshed: Results, new_rules: GateManifest) -> list[str]:
    """Return what a baseline that replaces the old one shows, and what is left to do."""
    return [
        *_excused_case_notes(allowance, refreshed),
        *_limit_notes(allowance, refreshed, new_rules, "now breaks"),
    ]


@dataclass(frozen=True)
class RefreshAdvice:
    """The advice for a change whose own baseline is not of release 0.1.0.

    Such a change must not be asked to refresh the base commit's old baseline again.
    """

    is_allowance_granted: bool
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, bar: Bar, own_bar: Bar, run: Results) -> "RefreshAdvice | None":
        """Return the advice, or None if the change has no baseline of a later release."""
        refreshed = own_bar.baseline
        if refreshed is None or refreshed.is_from_0_1:
            return None
        if not Allowance.of(bar, run).is_granted:
            return cls(is_allowance_granted=False)
        allowance = Allowance.of(bar, refreshed)
        notes = []
        if allowance.refits(refreshed):
            notes.append(
                "the base commit's limits were set with release 0.1.0, so they are held to what "
                "it could see; this change's own limits are held to the full figures"
            )
        notes += refresh_notes(allowance, refreshed, own_bar.rules)
        return cls(is_allowance_granted=True, notes=notes)

    def apply(self, findings: list[Finding], allowance_caveat: Finding | None) -> list[Finding]:
        """Return the findings, with this advice in place of that about the old baseline."""
        kept = [finding for finding in findings if finding.rule != _RULE]
        if not self.is_allowance_granted:
            # What the old baseline could not see may be why the gate does not pass.
            return kept if verdict_of(findings) == "pass" else findings
        if allowance_caveat:
            kept.append(allowance_caveat)
        return kept + [_advice(note) for note in self.notes]


def _advice(message: str) -> Finding:
    return finding(_RULE, "pass", message)


def _excused_case_notes(allowance: Allowance, run: Results) -> list[str]:
    excused = allowance.excused_cases(run)
    if not excused:
        return []
    return [
        f"steps that release 0.1.0 could not see now count in the checks of "
        f"{listed(excused)}; what they cost there is no regression"
    ]


def _limit_notes(allowance: Allowance, run: Results, rules: GateManifest, verb: str) -> list[str]:
    return [
        f"counted in full, the mean is {refit.full_figure:,.6g}, which {verb} `{refit.key}`: "
        f"write `{refit}` in the same change as the new baseline, which needs no acceptance"
        for refit in allowance.refits(run)
        if refit.is_needed_by(rules)
    ]
