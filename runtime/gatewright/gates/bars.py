"""What a target is held to, and the ways in which a change can lower that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from gatewright.gates.baseline import Baseline
from gatewright.gates.comparison import Comparison, Drift
from gatewright.gates.deterministic import judge_deterministic
from gatewright.gates.verdict import Judgement
from gatewright.gates.watch import covers
from gatewright.runtime.results import Results
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import listed
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.gate import GateManifest, Mode, Trigger

# None of these can turn a red check green.
_NOT_RULES = {"description", "budget", "control", "shards"}
_STRICTER_WHEN_HIGHER = {"false_alarm_rate", "max_trials", "baseline_trials"}
_STRICTER_WHEN_LOWER = {"tolerance", "drop_to_catch"}
_SWAPS = ("target", "eval", "prompt_variant", "deterministic")


@dataclass(frozen=True)
class Bar:
    rules: GateManifest
    baseline: Baseline | None

    @property
    def fingerprint(self) -> str:
        rules = self.rules.model_dump(exclude_defaults=True, exclude=_NOT_RULES)
        baseline = self.baseline and self.baseline.model_dump(mode="json", exclude_defaults=True)
        return fingerprint([rules, baseline])

    def accepted_over(self, base: "Bar") -> str | None:
        """The reason given for replacing exactly `base` with exactly this."""
        if not (self.baseline and (acceptance := self.baseline.acceptance)):
            return None
        bare = Bar(self.rules, self.baseline.model_copy(update={"acceptance": None}))
        holds = (acceptance.replaces, acceptance.accepts) == (base.fingerprint, bare.fingerprint)
        return acceptance.reason if holds else None


def judge_stored(rules: GateManifest, before: Results, after: Results) -> Judgement:
    if rules.deterministic:
        return judge_deterministic(rules, before, after)
    # Imported late, since scipy takes longer than many a deterministic gate.
    from gatewright.gates import statistical

    return statistical.judge_stored(rules, before, after)


def lowering(held: Bar, own: Bar) -> Iterator[str]:
    """Each way in which `own` asks for less than, or for something other than, `held`."""
    for key, old in held.rules:
        new = getattr(own.rules, key)
        if old != new and key not in _NOT_RULES and not _is_stricter(key, old, new):
            verb = "swaps" if key in _SWAPS else "narrows" if key == "watch" else "loosens"
            yield f"it {verb} `{key}` from {_shown(key, old)} to {_shown(key, new)}"
    if not (held.baseline and own.baseline) or held.baseline == own.baseline:
        return
    comparison = Comparison(held.baseline, own.baseline)
    yield from losses(comparison.cases, comparison.scorers)
    was_stub, is_stub = (bar.baseline and bar.baseline.source == "stub" for bar in (held, own))
    if is_stub and not was_stub:
        yield "its baseline is of the stub model"
    elif is_stub == was_stub:
        findings = judge_stored(held.rules, held.baseline, own.baseline).findings
        yield from [f"in its baseline, {f.message}" for f in findings if f.verdict == "fail"][:1]


def losses(cases: Drift, scorers: Drift) -> Iterator[str]:
    """Adding to an eval lowers nothing."""
    for noun, drift in (("case", cases), ("scorer", scorers)):
        yield from drift.model_copy(update={"added": []}).describe(noun)


def _is_stricter(key: str, old: Any, new: Any) -> bool:
    if key == "trigger":
        was, now = ({get_args(Trigger).index(each) for each in as_list(t)} for t in (old, new))
        # Any gate can be started by hand.
        return max(now) > max(was) or was - {0} <= now
    if key == "mode":
        return bool(stronger_mode(old, new) == new)
    if key == "watch":
        return not new or (bool(old) and all(covers(new, pattern) for pattern in old))
    if isinstance(old, list):
        return set(old) <= set(new)
    if isinstance(old, dict):
        return all(new.get(k, -1) >= floor for k, floor in old.items())
    if key.startswith(("min_", "require_")) or key in _STRICTER_WHEN_HIGHER:
        return old is None or (new is not None and new > old)
    if key.startswith("max_") or key in _STRICTER_WHEN_LOWER:
        return old is None or (new is not None and new < old)
    return (key, new) in (("on_inconclusive", "fail"), ("fallback", None))


def stronger_mode(*modes: Mode) -> Mode:
    return max(modes, key=get_args(Mode).index)


def _shown(key: str, value: object) -> str:
    if value in (None, [], {}):
        return "every file" if key == "watch" else "none"
    if isinstance(value, dict):
        return listed(f"{k}: {floor}" for k, floor in value.items())
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return listed(map(str, as_list(value)))
