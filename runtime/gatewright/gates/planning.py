"""What the files alone say about each gate: whether it runs, how, and against which bar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.approval import why_unapproved
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import how_to_record, read_baseline
from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.lowering import lowering, stronger_mode, unrecorded
from gatewright.gates.pull_requests.removal import accepted_removal, split_selection
from gatewright.gates.pull_requests.watch import concerning
from gatewright.gates.rules.imports import forbidden_imports
from gatewright.gates.rules.prefix import judge_prefix
from gatewright.gates.verdict import Finding, Preflight, finding
from gatewright.runtime.gateway.recordings import recordings_folder
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed
from gatewright.spec.gate import Trigger

_PROSE_SUFFIXES = (".md", ".mdx", ".txt", ".prompt", ".j2", ".jinja", ".jinja2")
_WHEN: dict[Trigger, str] = {
    "pull_request": "on pull requests",
    "schedule": "on a schedule",
    "manual": "by hand",
}


@dataclass(frozen=True)
class PlannedGate:
    """A gate that is to be run."""

    gate: Gate
    standing: Preflight
    # Its own last. The base commit's comes first, unless the change has leave to replace it.
    bars: list[Bar]
    may_fall_back: bool
    base: BaseCommit | None

    @property
    def needs_trials(self) -> bool:
        """Whether any could change the verdict."""
        if any(each.rule == "require_approval" for each in self.standing.findings):
            return False
        bar = self.bars[0]
        rules = bar.rules
        return bool(bar.baseline or rules.has_limits or rules.must_pass_tags or rules.attachment)


@dataclass(frozen=True)
class GatePlan:
    base: BaseCommit | None
    trigger: Trigger | None
    due: list[PlannedGate]
    # Those that are due, skipped and removed.
    standings: list[Preflight]


def plan_gates(
    plan: Plan,
    ids: Sequence[str],
    base_ref: str | None,
    trigger: Trigger | None,
    *,
    may_be_none: bool = False,
) -> GatePlan:
    """A gate that is named is always due. With a base commit, the trigger is a pull request."""
    base = None if base_ref is None else BaseCommit(plan, base_ref)
    trigger = trigger or ("pull_request" if base else None)
    gates, removed = split_selection(plan, base, ids, may_be_none=may_be_none)
    every = [_Assessor(plan, gate, base, trigger).assess(bool(ids)) for gate in gates]
    due = [each for each in every if each.standing.runs]
    if not due and not base:
        message, hint = (
            f"no gate has the trigger `{trigger}`",
            "set a gate's `trigger`, or name one",
        )
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    standings = [each.standing for each in every]
    standings += [_removed(plan, base, id) for id in removed if base]
    return GatePlan(base, trigger, due, standings)


def _removed(plan: Plan, base: BaseCommit, id: str) -> Preflight:
    lowered, accepted = ["it deletes or renames the gate"], accepted_removal(plan, base, id)
    return Preflight(
        id=id,
        runs=False,
        reason="this change removes it",
        lowered=lowered,
        accepted=accepted,
        findings=[] if accepted else [_unaccepted(id, lowered, base)],
    )


def _unaccepted(id: str, lowered: Sequence[str], base: BaseCommit) -> Finding:
    command = f'gatewright baseline update {id} --accept "WHY" --base {base.commit[:12]}'
    accept = f"if that is intended, run `{command}`; --new-cases keeps the trials it has"
    message = f"this change lowers the base commit's bar: {'; '.join(lowered)}; {accept}"
    return finding("acceptance", "fail", message)


class _Assessor:
    def __init__(
        self, plan: Plan, gate: Gate, base: BaseCommit | None, trigger: Trigger | None
    ) -> None:
        self._plan, self._gate, self._base, self._trigger = plan, gate, base, trigger
        self._own = Bar(gate.rules, read_baseline(gate.baseline_file))
        self._held = base.bar(gate.id, gate.rules) if base else None
        self._accepted = self._own.accepted_over(self._held) if self._held else None
        self._bars = [self._own]
        if self._held and not self._accepted:
            before, own = self._held.baseline, self._own.baseline
            # Real answers are not held to a stub's.
            is_promoted = before and own and before.source == "stub" and own.source != "stub"
            baseline = own if is_promoted else before or own
            self._bars.insert(0, replace(self._held, baseline=baseline))

    def assess(self, is_named: bool) -> PlannedGate:
        id, held, own = self._gate.id, self._held, self._own
        runs, reason = (True, "it was named") if is_named else self._whether_to_run()
        mode = stronger_mode(*(bar.rules.mode for bar in self._bars))
        lowered, findings = self._lowering()
        if own.baseline is None and (runs or (held and held.baseline)):
            findings.append(finding("baseline", "unknown", f"{how_to_record(id)}, and commit it"))
        elif runs and held and held.baseline is None and not self._accepted:
            note = "the base commit has no readable baseline, so this change's own is used"
            findings.append(finding("baseline", "pass", note))

        if runs:
            is_required = any(bar.rules.require_approval for bar in self._bars)
            if draft := why_unapproved(self._plan, self._gate.eval, is_required):
                findings.append(finding("require_approval", "fail", draft))
            forbidden = {name for bar in self._bars for name in bar.rules.forbid_imports}
            findings += forbidden_imports(self._plan, self._gate.target, forbidden)
        prefix, excesses = judge_prefix(self._plan, self._gate.target, self._bars)
        is_on_changes = any("pull_request" in bar.rules.triggers for bar in self._bars)
        standing = Preflight(
            id=id,
            runs=runs,
            reason=reason,
            mode=mode,
            is_new=bool(self._base and not held),
            lowered=lowered,
            accepted=self._accepted,
            owed=self._owed() if mode == "live" and not (runs or is_on_changes) else [],
            recordings=self._changed_recordings(),
            prefix=prefix,
            findings=findings + excesses,
        )
        # A replay says nothing about drift.
        may_fall_back = self._trigger in (None, "pull_request") and all(
            bar.rules.fallback or bar.rules.mode != "live" for bar in self._bars
        )
        return PlannedGate(self._gate, standing, self._bars, may_fall_back, self._base)

    def _lowering(self) -> tuple[list[str], list[Finding]]:
        gate, base, held, baseline = self._gate, self._base, self._held, self._own.baseline
        if not (base and held and (lowered := lowering(gate, base, held, self._own))):
            return [], []
        # An acceptance is tied to the baseline, and so says nothing of what was edited after it.
        if self._accepted and baseline and not any(unrecorded(baseline, gate.eval)):
            return lowered, []
        findings = [_unaccepted(gate.id, lowered, base)]
        if (
            baseline
            and baseline.acceptance
            and not (held.baseline and held.baseline.acceptance == baseline.acceptance)
        ):
            void = "its acceptance is void: the base commit or this change has moved on since"
            findings.append(finding("acceptance", "pass", void))
        self._accepted = None
        return lowered, findings

    def _whether_to_run(self) -> tuple[bool, str]:
        if self._trigger is None:
            return True, "every gate runs"
        wanted = {"manual", "schedule"} if self._trigger == "manual" else {self._trigger}
        rules = [bar.rules for bar in self._bars if bar.rules.triggers & wanted]
        if not rules:
            when = " and ".join(
                words for t, words in _WHEN.items() if t in self._own.rules.triggers
            )
            return False, f"it runs only {when}"
        if not self._base or self._trigger != "pull_request":
            return True, f"it runs {_WHEN[self._trigger]}"
        if not all(each.watch for each in rules):
            return True, "it runs on every change"
        watch = sorted({pattern for each in rules for pattern in each.watch})
        surfaces = {name for bar in self._bars if bar.baseline for name in bar.baseline.surfaces}
        if changed := concerning(self._plan, self._gate, watch, surfaces, self._base.changes):
            return True, f"{listed(changed, 3)} changed"
        return False, f"nothing changed in {listed(watch)}, or in the gate's own files"

    def _owed(self) -> list[str]:
        """The prose surfaces and models that this change edits, and no live baseline has seen."""
        if not self._base:
            return []
        baseline = self._own.baseline
        seen = _prose(baseline.surfaces) if baseline and baseline.source == "live" else {}
        if (now := _prose_of(self._plan, self._gate)) == seen:
            return []
        drift = Drift.between(seen, now)
        if (earlier := self._base.gate(self._gate.id)) and self._base.plan:
            drift = _made_by_this_change(seen, _prose_of(self._base.plan, earlier), now)
        return sorted(name for _, names in drift for name in names)

    def _changed_recordings(self) -> Drift | None:
        plan, gate = self._plan, self._gate
        folder = plan.name(recordings_folder(plan.root, gate.target, gate.eval.id)) + "/"
        found: dict[str, list[str]] = {"added": [], "removed": [], "edited": []}
        for name, change in self._base.changes.items() if self._base else ():
            if name.startswith(folder):
                found[change].append(name.removeprefix(folder))
        return Drift(**{change: sorted(names) for change, names in found.items()}) or None


def _made_by_this_change(
    recorded: Mapping[str, str], was: Mapping[str, str], now: Mapping[str, str]
) -> Drift:
    """From what is recorded to what there is now, less what the base commit had already."""
    names = {name for name in {*was, *now} if was.get(name) != now.get(name)}
    return Drift.between(*({k: v for k, v in s.items() if k in names} for s in (recorded, now)))


def _prose_of(plan: Plan, gate: Gate) -> dict[str, str]:
    return _prose(read_surfaces(gate.target, plan.root, plan.repository).fingerprints)


def _prose(surfaces: Mapping[str, str]) -> dict[str, str]:
    """Those whose effect only a live model shows."""
    return {
        name: mark
        for name, mark in surfaces.items()
        if name.partition(":")[0] in ("prompt", "skill", "model")
        or (name.startswith("file:") and name.lower().endswith(_PROSE_SUFFIXES))
    }
