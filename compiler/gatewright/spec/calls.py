"""An expected tool call, as data sets spell it, and the rules inside its arguments."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gatewright.spec.diagnostics import closest, listed

_NAME_KEYS = ("name", "tool_name", "tool")
_ARGUMENT_KEYS = ("arguments", "expected_args", "kwargs", "args", "tool_args", "input")
_CALL_KEYS = (*_NAME_KEYS, *_ARGUMENT_KEYS, "id", "type", "extra_arguments")

_RULES = ("$exact", "$fuzzy", "$number", "$one_of", "$any_order", "$ignore")
_RULE_OF_OPTION = {
    "$threshold": "$fuzzy",
    "$tolerance": "$number",
    "$relative_tolerance": "$number",
}
_NUMERIC_KEYS = {"$number", *_RULE_OF_OPTION}
_RULE_KEYS = {*_RULES, *_RULE_OF_OPTION, "$optional"}
# Another key with a `$` is taken for a misspelt rule only if it is this much like one.
_MIN_RULE_SIMILARITY = 0.8


@dataclass(frozen=True)
class ExpectedCall:
    """A call that an agent should make."""

    name: str
    # None where any arguments will do.
    arguments: Mapping[str, Any] | None = None
    # `ignore` or `forbid`, in place of the check's own setting.
    extra_arguments: str | None = None


def read_expected_call(written: object) -> ExpectedCall:
    """Return the call that a name or a mapping describes, or raise ValueError to say why not."""
    if isinstance(written, str):
        return ExpectedCall(written)
    if not isinstance(written, Mapping):
        raise ValueError("a call is a tool's name, or `{name, arguments}`")
    # OpenAI's form has the call under `function`.
    call = written["function"] if isinstance(written.get("function"), Mapping) else written
    _check_call_keys(call)

    name = _first_value(call, _NAME_KEYS)
    arguments = _first_value(call, _ARGUMENT_KEYS)
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    if not (name and isinstance(name, str) and isinstance(arguments, Mapping | None)):
        raise ValueError("a call needs a `name`, and its `arguments` are a mapping")
    extra_arguments = call.get("extra_arguments")
    if extra_arguments not in (None, "ignore", "forbid"):
        raise ValueError("`extra_arguments` is `ignore` or `forbid`")
    if arguments:
        _check_rules_within(list(arguments.values()))
    return ExpectedCall(name, arguments, extra_arguments)


def is_rule(value: object) -> bool:
    """Return whether a value is a rule. Other keys with a `$`, as in a database query, are data."""
    return isinstance(value, Mapping) and not _RULE_KEYS.isdisjoint(value)


def _check_call_keys(call: Mapping[str, Any]) -> None:
    for key in call:
        if key not in _CALL_KEYS:
            message = f"a call has no key `{key}`"
            near = closest(str(key), _CALL_KEYS)
            raise ValueError(f"{message}; did you mean `{near}`?" if near else message)


def _first_value(call: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((call[key] for key in keys if key in call), None)


def _check_rules_within(value: Any) -> None:
    if is_rule(value):
        _check_rule(value)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            _check_not_a_misspelt_rule(str(key))
            _check_rules_within(inner)
    elif isinstance(value, list):
        for inner in value:
            _check_rules_within(inner)


def _check_not_a_misspelt_rule(key: str) -> None:
    if not key.startswith("$"):
        return
    near = closest(key, _RULE_KEYS, alike=_MIN_RULE_SIMILARITY)
    if near:
        raise ValueError(f"there is no rule `{key}`; did you mean `{near}`?")


def _check_rule(rule: Mapping[str, Any]) -> None:
    kinds = [key for key in _RULES if key in rule]
    if len(kinds) != 1:
        raise ValueError(f"a rule has just one of {listed(_RULES, len(_RULES))}")
    kind = kinds[0]
    _check_options(kind, rule)
    if kind == "$fuzzy" and not isinstance(rule[kind], str):
        raise ValueError("`$fuzzy` takes text")
    if kind in ("$one_of", "$any_order"):
        if not isinstance(rule[kind], list):
            raise ValueError(f"`{kind}` takes a list")
        _check_rules_within(rule[kind])


def _check_options(kind: str, rule: Mapping[str, Any]) -> None:
    for key, value in rule.items():
        if key not in (kind, "$optional") and _RULE_OF_OPTION.get(key) != kind:
            raise ValueError(f"`{kind}` takes no `{key}`")
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if key in _NUMERIC_KEYS and not is_number:
            raise ValueError(f"`{key}` takes a number")
    if not 0 <= rule.get("$threshold", 1) <= 1:
        raise ValueError("`$threshold` is from 0 to 1")
