"""An expected tool call, as data sets spell it, and the rules inside its arguments."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gatewright.spec.diagnostics import closest, listed

_NAME_KEYS = ("name", "tool_name", "tool")
_ARGUMENT_KEYS = ("arguments", "expected_args", "kwargs", "args", "tool_args", "input")
_OTHER_KEYS = ("id", "type", "extra_arguments")
_RULES = ("$exact", "$fuzzy", "$number", "$one_of", "$any_order", "$ignore")
_OPTIONS = {"$threshold": "$fuzzy", "$tolerance": "$number", "$relative_tolerance": "$number"}
_RULE_KEYS = {*_RULES, *_OPTIONS, "$optional"}


@dataclass(frozen=True)
class ExpectedCall:
    name: str
    # None where any will do.
    arguments: Mapping[str, Any] | None = None
    extra_arguments: str | None = None


def read_expected_call(written: object) -> ExpectedCall:
    """Raises ValueError, saying what is wrong."""
    if isinstance(written, str):
        return ExpectedCall(written)
    if not isinstance(written, Mapping):
        raise ValueError("a call is a tool's name, or `{name, arguments}`")
    call = written["function"] if isinstance(written.get("function"), Mapping) else written
    known = *_NAME_KEYS, *_ARGUMENT_KEYS, *_OTHER_KEYS
    for key in call.keys() - known:
        near = closest(str(key), known)
        raise ValueError(f"a call has no key `{key}`" + (f"; did you mean `{near}`?" * bool(near)))
    name = next((call[key] for key in _NAME_KEYS if key in call), None)
    arguments = next((call[key] for key in _ARGUMENT_KEYS if key in call), None)
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    if not (name and isinstance(name, str) and isinstance(arguments, Mapping | None)):
        raise ValueError("a call needs a `name`, and its `arguments` are a mapping")
    if call.get("extra_arguments") not in (None, "ignore", "forbid"):
        raise ValueError("`extra_arguments` is `ignore` or `forbid`")
    for value in (arguments or {}).values():
        _check_rules(value)
    return ExpectedCall(name, arguments, call.get("extra_arguments"))


def is_rule(value: object) -> bool:
    """Other keys with a `$`, such as a database query's, are data."""
    return isinstance(value, Mapping) and not _RULE_KEYS.isdisjoint(value)


def _check_rules(value: Any) -> None:
    if is_rule(value):
        _check_rule(value)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            if str(key).startswith("$") and (near := closest(key, _RULE_KEYS, alike=0.8)):
                raise ValueError(f"there is no rule `{key}`; did you mean `{near}`?")
            _check_rules(inner)
    elif isinstance(value, list):
        for inner in value:
            _check_rules(inner)


def _check_rule(rule: Mapping[str, Any]) -> None:
    kinds = [key for key in _RULES if key in rule]
    if len(kinds) != 1:
        raise ValueError(f"a rule has just one of {listed(_RULES, 9)}")
    (kind,) = kinds
    for key, value in rule.items():
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if key not in (kind, "$optional") and _OPTIONS.get(key) != kind:
            raise ValueError(f"`{kind}` takes no `{key}`")
        if (key == "$number" or key in _OPTIONS) and not is_number:
            raise ValueError(f"`{key}` takes a number")
    if not 0 <= rule.get("$threshold", 1) <= 1:
        raise ValueError("`$threshold` is from 0 to 1")
    if kind == "$fuzzy" and not isinstance(rule[kind], str):
        raise ValueError("`$fuzzy` takes text")
    if kind in ("$one_of", "$any_order"):
        if not isinstance(rule[kind], list):
            raise ValueError(f"`{kind}` takes a list")
        _check_rules(rule[kind])
