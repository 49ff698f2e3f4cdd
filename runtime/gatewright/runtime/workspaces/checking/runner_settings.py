"""Put back a test runner's settings in a file that holds other things too.

An agent may have good reason to edit such a file, and a hidden test may look for that edit.
"""

import configparser
import json
import re
import tomllib
from collections.abc import Callable
from functools import partial
from typing import Any

# These options of pytest decide neither which tests run nor how they end.
_HARMLESS_OPTION = re.compile(r"(?i)markers|minversion|pythonpath|(?:asyncio|log|django)_\w+")
_PYTEST_SECTION = re.compile(r"(?ms)^\[(?:tool[.:])?pytest[].].*?(?=^\[|\Z)")
_TOX_SECTION = re.compile(r"tox|testenv.*")
_NODE_RUNNER_KEYS = ("ava", "jest", "mocha", "vitest")
_TEST_SCRIPT = re.compile(r"(?:pre|post)?test(?::.*)?")
# A rule with its recipe, whose lines start with a tab.
_RULE = re.compile(r"(?m)^[\w.-]+[ \t]*:(?!=).*(?:\n+\t.*)*")
_TEST_RULE = re.compile(r"(?s)(?:tests?|check|\.IGNORE)[ \t]*:|.*\t.*\b(?:py|unit)test\b")
_PROGRAM_VARIABLE = re.compile(r"\t@?\$[({](\w+)")


def has_other_settings(name: str) -> bool:
    """Return whether a file of this name holds a runner's settings among other things."""
    return name in _RESTORERS


def with_settings_restored(name: str, before: str, now: str) -> str | None:
    """Return the agent's text with the runner's settings as they were, or None if it cannot be."""
    try:
        return _RESTORERS[name](before, now)
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        # The runner may read it all the same. Otherwise it fails on the agent's own mistake.
        return None if "test" in now else now


def _restored_pytest_section(
    read_options: Callable[[str], dict[str, Any]], before: str, now: str
) -> str | None:
    def deciding_options(text: str) -> dict[str, Any]:
        options = read_options(text)
        return {name: options[name] for name in options if not _HARMLESS_OPTION.fullmatch(name)}

    if deciding_options(now) == deciding_options(before):
        return now
    restored = "\n".join([_PYTEST_SECTION.sub("", now), *_PYTEST_SECTION.findall(before)])
    return restored if deciding_options(restored) == deciding_options(before) else None


def _options_in_toml(text: str) -> dict[str, Any]:
    table = tomllib.loads(text).get("tool", {}).get("pytest", {})
    return dict(table.pop("ini_options", {}) | table)


def _options_in_ini(text: str) -> dict[str, Any]:
    """Return the options of pytest, and the sections of tox."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_file(text.splitlines())
    options: dict[str, Any] = {}
    for name, section in parser.items():
        if name in ("pytest", "tool:pytest"):
            options.update(section)
        elif _TOX_SECTION.fullmatch(name):
            options[name] = section.get("commands")
    return options


def _restored_package(before: str, now: str) -> str:
    original = json.loads(before or "{}")
    package = json.loads(now)
    scripts = package.get("scripts", {})
    original_scripts = original.get("scripts", {})

    for key in _NODE_RUNNER_KEYS:
        _copy_key(key, original, package)
    for name in sorted(filter(_TEST_SCRIPT.fullmatch, {*scripts, *original_scripts})):
        # A package that had no test script can only be tested by the agent's.
        if "test" in original_scripts or name in original_scripts:
            _copy_key(name, original_scripts, scripts)
    if scripts:
        package["scripts"] = scripts
    return now if package == json.loads(now) else json.dumps(package, indent=2)


def _copy_key(key: str, source: dict[str, Any], target: dict[str, Any]) -> None:
    if key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)


def _restored_makefile(before: str, now: str) -> str:
    """Restore the rules that run tests, and the variables that name their programs."""
    rules = _test_rules(before)
    if not rules:
        return now
    names = "|".join(["SHELL", "MAKEFLAGS", *_PROGRAM_VARIABLE.findall("\n".join(rules))])
    assignment = re.compile(rf"(?m)^(?:{names})[ \t]*[:?+]?=.*")
    variables = assignment.findall(before)
    if rules == _test_rules(now) and variables == assignment.findall(now):
        return now
    rest = _RULE.sub(lambda rule: "" if _TEST_RULE.match(rule[0]) else rule[0], now)
    return "\n".join([assignment.sub("", rest), *variables, *rules, ""])


def _test_rules(makefile: str) -> list[str]:
    return list(filter(_TEST_RULE.match, _RULE.findall(makefile)))


_RESTORERS: dict[str, Callable[[str, str], str | None]] = {
    "pyproject.toml": partial(_restored_pytest_section, _options_in_toml),
    "setup.cfg": partial(_restored_pytest_section, _options_in_ini),
    "tox.ini": partial(_restored_pytest_section, _options_in_ini),
    "package.json": _restored_package,
    "Makefile": _restored_makefile,
}
