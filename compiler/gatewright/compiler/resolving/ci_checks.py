"""Refuse CI settings that GitHub would misread or reject."""

import re
from collections.abc import Iterator
from dataclasses import replace

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.validating.literal_secrets import check_secret_name
from gatewright.spec.base import VARIABLE_PATTERN
from gatewright.spec.ci import ACTION, COMMIT, PINS, VERSION, CiSettings, Step
from gatewright.spec.diagnostics import Code, suggest

_CRON_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec", "sun mon tue wed thu fri sat"
_CRON_FIELDS = (
    (0, 59, ""),
    (0, 23, ""),
    (1, 31, ""),
    (1, 12, _CRON_NAMES[0]),
    (0, 6, _CRON_NAMES[1]),
)
_LONGEST_LABEL = 50


def check_settings(settings: CiSettings, place: Place, paths: Paths) -> None:
    problems = paths.problems

    def refuse(at: Place, message: str, hint: str) -> None:
        problems.error(Code.BAD_VALUE, at, message, hint)

    written = settings.model_dump(by_alias=True, exclude={"dependencies", "gatewright"})
    for at, text in _texts(written, place):
        if "${{" in text:
            hint = "write plain text; a step gets secrets as variables, with `secrets: [NAME]`"
            refuse(at, "GitHub would evaluate `${{` here", hint)
            problems.explain(at)
    if settings.python and not re.fullmatch(r"3\.(1[1-9]|[2-9]\d)(\.\d+)?", settings.python):
        refuse(place / "python", "`python` must be a version from 3.11 on", "write it like `3.12`")
    if not _is_cron(settings.schedule):
        hint = 'write minute, hour, day, month and weekday: `"17 3 * * 1-5"`'
        refuse(place / "schedule", "GitHub cannot read this schedule", hint)
    if settings.environment and not re.fullmatch(r"\w[\w ./:-]{0,254}", settings.environment):
        hint = "use letters, digits, spaces and `._/:-`"
        refuse(place / "environment", "this is no name of an environment", hint)
    if isinstance(settings.label, str) and len(settings.label) > _LONGEST_LABEL:
        refuse(place / "label", "this label is too long", f"use up to {_LONGEST_LABEL} characters")

    used = {*PINS, *(step.uses for step in settings.setup if step.uses)}
    for action, pin in settings.actions.items():
        at = place / "actions" / action
        if action not in used or not re.fullmatch(ACTION, action):
            message = f"no step uses the action `{action}`"
            problems.error(Code.DANGLING_REFERENCE, at.key_location, message, suggest(action, used))
        if not re.fullmatch(COMMIT, pin.commit):
            refuse(at / "commit", "this is no commit", "write all 40 digits, in lower case")
        if not re.fullmatch(VERSION, pin.version):
            refuse(at / "version", "this is no tag", "write it like `v7.0.1`")
    for index, step in enumerate(settings.setup):
        _check_step(step, settings, place / "setup" / index, paths)


def _check_step(step: Step, settings: CiSettings, place: Place, paths: Paths) -> None:
    problems = paths.problems
    if (step.run is None) == (step.uses is None) or (step.inputs and step.run):
        if not problems.explains_part_of(place):
            hint = "give it either `run`, or `uses` and `with`"
            problems.error(Code.BAD_VALUE, place, "a step is a script or an action", hint)
    elif step.uses and step.uses.startswith("./"):
        replace(paths, folder=paths.repository).existing(step.uses, place / "uses", folders=True)
    elif step.uses and step.uses not in PINS | settings.actions:
        _report_unpinned(step.uses, place / "uses", problems)
    for index, name in enumerate(step.secrets):
        check_secret_name(name, place / "secrets" / index, problems)
    for name in step.env:
        if not re.fullmatch(VARIABLE_PATTERN, name) or name in step.secrets:
            hint = "name it once, with letters, digits and `_`"
            at = (place / "env" / name).key_location
            problems.error(Code.BAD_VALUE, at, f"cannot set `{name}`", hint)


def _report_unpinned(uses: str, place: Place, problems: Problems) -> None:
    action, _, ref = uses.partition("@")
    is_commit = re.fullmatch(COMMIT, ref)
    commit, version = (ref, "TAG") if is_commit else ("COMMIT", ref or "TAG")
    pin = f"actions: {{{action}: {{commit: {commit}, version: {version}}}}}"
    hint = f"write `uses: {action}`, and under `ci`, `{pin}`"
    problems.error(Code.BAD_VALUE, place, f"`ci.actions` does not pin `{uses}`", hint)


def _texts(value: object, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield place / key, key
            yield from _texts(inner, place / key)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _texts(inner, place / index)
    elif isinstance(value, str):
        yield place, value


def _is_cron(text: str) -> bool:
    fields = text.lower().split(" ")
    if len(fields) != len(_CRON_FIELDS):
        return False
    for field, (low, high, names) in zip(fields, _CRON_FIELDS, strict=True):
        values = {str(n): n for n in range(low, high + 1)} | {
            f"{n:02}": n for n in range(low, high + 1)
        }
        values |= {name: low + n for n, name in enumerate(names.split())}
        for part in field.split(","):
            found = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/[1-9][0-9]?)?", part)
            ends = [values.get(end, -1) for end in found.groups() if end] if found else [-1]
            if -1 in ends or ends != sorted(ends):
                return False
    return True
