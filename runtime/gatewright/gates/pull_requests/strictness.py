"""Comparing two versions of a gate's rules, by the way in which each key says it is stricter."""

from collections.abc import Callable, Iterable, Iterator
from operator import gt, lt
from typing import Any, get_args

from gatewright.gates.pull_requests.watch import covers
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import listed
from gatewright.spec.gate import GateManifest, Stricter, Trigger
from gatewright.spec.models import Mode

_VERBS = {Stricter.NEITHER: "swaps", Stricter.SET: "swaps", Stricter.WIDER: "narrows"}
# A gate that sizes itself may be held to these numbers of trials, which suit most suites.
_AMPLE_TRIALS = {"baseline_trials": 10, "max_trials": 50}


def loosened_rules(base_rules: GateManifest, own_rules: GateManifest) -> Iterator[str]:
    """Yield a phrase for each key on which `own_rules` ask for less, or for something else."""
    for key in loosened_keys(base_rules, own_rules):
        verb = _VERBS.get(GateManifest.stricter_way(key), "loosens")
        old = _describe(key, getattr(base_rules, key))
        new = _describe(key, getattr(own_rules, key))
        yield f"it {verb} `{key}` from {old} to {new}"


def loosened_keys(base_rules: GateManifest, own_rules: GateManifest) -> Iterator[str]:
    """Yield each key on which `own_rules` ask for less, or for something else."""
    for key, old in base_rules:
        new = getattr(own_rules, key)
        if not (old == new or _is_moot(key, base_rules) or _asks_no_less(key, base_rules, new)):
            yield key


def strongest_mode(modes: Iterable[Mode]) -> Mode:
    """Return the mode that is nearest to live."""
    return max(modes, key=get_args(Mode).index)


def _is_moot(key: str, base_rules: GateManifest) -> bool:
    """Return whether the key only limits something that the base commit did not do at all."""
    if key == "watch":
        return "pull_request" not in base_rules.triggers
    if key in ("fallback", "incremental"):
        return base_rules.mode != "live"
    if key == "on_inconclusive":
        return base_rules.deterministic
    return False


def _asks_no_less(key: str, base_rules: GateManifest, new: Any) -> bool:
    """Return whether a key asks at least as much with its new value as with a different old one."""
    old = getattr(base_rules, key)
    match GateManifest.stricter_way(key):
        case Stricter.HIGHER:
            return _is_tighter(old, new, gt)
        case Stricter.LOWER:
            return _is_tighter(old, new, lt)
        case Stricter.MORE_TRIALS:
            return _allows_enough_trials(key, base_rules, new)
        case Stricter.MORE_ITEMS:
            return set(old) <= set(new)
        case Stricter.LATER_CHOICE:
            choices = get_args(GateManifest.model_fields[key].annotation)
            return choices.index(new) > choices.index(old)
        case Stricter.SET:
            return old is None
        case Stricter.UNSET:
            return new is None
        case Stricter.MORE_OFTEN:
            return _runs_as_often(as_list(old), as_list(new))
        case Stricter.WIDER:
            return _watches_as_much(old, new)
        case Stricter.NEITHER:
            return False
        case Stricter.NO_RULE:
            return True


def _is_tighter(old: Any, new: Any, is_beyond: Callable[[Any, Any], bool]) -> bool:
    """Return whether a bound, or each bound of a mapping, is the same or tighter."""
    if isinstance(old, dict):
        return all(_is_tighter(bound, new.get(name), is_beyond) for name, bound in old.items())
    if old is None:
        return True
    if new is None:
        return False
    return bool(new == old or is_beyond(new, old))


def _allows_enough_trials(key: str, base_rules: GateManifest, new: int | None) -> bool:
    """Return whether a new number of trials lets the gate see as much as it did."""
    if new is None:
        return True
    old: int | None = getattr(base_rules, key)
    if old is not None:
        return new >= old
    # Too few trials leave a check inconclusive, which is a way to green only where that warns.
    return base_rules.on_inconclusive == "fail" and new >= _AMPLE_TRIALS[key]


def _runs_as_often(old: list[Trigger], new: list[Trigger]) -> bool:
    strength = get_args(Trigger).index
    if max(map(strength, new)) > max(map(strength, old)):
        return True
    # Any gate can be started by hand.
    return set(old) - {"manual"} <= set(new)


def _watches_as_much(old: list[str], new: list[str]) -> bool:
    # A gate that lists nothing watches every file.
    if not new:
        return True
    if not old:
        return False
    return all(covers(new, pattern) for pattern in old)


def _describe(key: str, value: object) -> str:
    if value is None and key in _AMPLE_TRIALS:
        return "as many as it needs"
    if value in (None, [], {}):
        return "every file" if key == "watch" else "none"
    if isinstance(value, dict):
        return listed(f"{name}: {bound}" for name, bound in value.items())
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return listed(map(str, as_list(value)))
