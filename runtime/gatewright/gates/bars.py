"""The bar that a target is held to: a gate's rules together with a baseline."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.references import Reference
from gatewright.runtime.records.locks import Locks
from gatewright.runtime.records.long_json import lazy_dump, long_fingerprint
from gatewright.runtime.records.results import Results
from gatewright.spec.fingerprinted import written_rules
from gatewright.spec.gate import GateManifest, Stricter


@dataclass(frozen=True)
class Bar:
    """A gate's rules, and the baseline that they compare with."""

    rules: GateManifest
    baseline: Baseline | None
    # The surfaces of the base commit's target, where a baseline of release 0.1.0 needs them.
    base_surfaces: dict[str, str] | None = None
    # The short hash of the base commit, if the bar is that commit's.
    base_commit: str | None = None
    # The locks of the base commit's target, if the change has others.
    base_locks: Locks | None = None
    # Those that a baseline of release 0.1.0 was committed with, if git can tell.
    baseline_locks: Locks | None = field(default=None, compare=False)
    # Whether the change under review recorded the baseline, and is not held to that alone.
    is_recorded_by_change: bool = False
    # In an incremental check, whether it did so with the very agent that is checked.
    is_of_checked_agent: bool = False

    def __post_init__(self) -> None:
        # Recordings set no bar, so bars that differ in nothing else are equal.
        if self.baseline and self.baseline.recordings:
            object.__setattr__(self, "baseline", self.baseline.with_recordings({}))

    @classmethod
    def from_results(cls, rules: GateManifest, results: Results) -> "Bar":
        """Return a bar whose baseline is any results, such as those of a control arm."""
        fields = {name: getattr(results, name) for name in Results.model_fields}
        return cls(rules, Baseline(format=1, gate=rules.id, **fields))

    @property
    def baseline_with_locks(self) -> Baseline | None:
        """Return the baseline to report against, with the likeliest locks if it knows none."""
        if self.baseline is None:
            return None
        return self.baseline.with_locks(self.baseline_locks or self.base_locks)

    @property
    def mean_reference(self) -> Reference | None:
        """Return what the mean and the relative limits are held to."""
        return self.baseline.mean_reference if self.baseline else None

    @property
    def case_reference(self) -> Reference | None:
        """Return what single cases are held to: the same, with the cases that were mended since."""
        return self.baseline.case_reference if self.baseline else None

    def without_held(self) -> "Bar":
        """Return the bar that the baseline's latest results would set."""
        return replace(self, baseline=self.baseline.with_held(None)) if self.baseline else self

    @property
    def fingerprint(self) -> str:
        """Return the fingerprint by which an acceptance names this bar."""
        rules = {
            key: value
            for key, value in written_rules(self.rules).items()
            if GateManifest.stricter_way(key) is not Stricter.NO_RULE
        }
        baseline = None
        if self.baseline:
            baseline = lazy_dump(self.baseline, exclude_defaults=True)
        return long_fingerprint([rules, baseline])

    @property
    def accept_command(self) -> str:
        """Return the command that accepts a change which lowers this bar of a base commit."""
        return accept_command(self.rules.id, self.base_commit or "REF")

    def acceptance_reason(self, base_bar: "Bar") -> str | None:
        """Return the reason that was given for replacing exactly `base_bar` with exactly this."""
        if self.baseline is None or self.baseline.acceptance is None:
            return None
        acceptance = self.baseline.acceptance
        accepted_bar = Bar(self.rules, self.baseline.with_acceptance(None))
        if acceptance.replaces != base_bar.fingerprint:
            return None
        if acceptance.accepts != accepted_bar.fingerprint:
            return None
        return acceptance.reason

    @model_serializer(mode="wrap")
    def _serialize(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """Leave the newer fields out where they are empty."""
        written = serialize(self)
        flags = ("is_recorded_by_change", "is_of_checked_agent")
        for name in ("base_commit", "base_locks", "baseline_locks", *flags):
            if getattr(self, name) is None or getattr(self, name) is False:
                written.pop(name, None)
        if not self.rules.incremental:
            written.get("rules", {}).pop("incremental", None)
        return written


def accept_command(gate_id: str, base_commit: str) -> str:
    """Return the command that accepts a lower bar than the gate has in that commit."""
    return f'gatewright baseline update {gate_id} --accept "WHY" --base {base_commit}'
