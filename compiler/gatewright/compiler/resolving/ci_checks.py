"""The checks that refuse CI settings which GitHub would misread or reject."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.validating.literal_secrets import check_secret_name
from gatewright.spec.base import VARIABLE_PATTERN
from gatewright.spec.ci import (
    ACTION_PATTERN,
    COMMIT_PATTERN,
    PINS,
    VERSION_PATTERN,
    CiSettings,
    SetupStep,
)
from gatewright.spec.diagnostics import Code, suggest

_MAX_LABEL_LENGTH = 50
_SUPPORTED_PYTHON = r"3\.(1\d|[2-9]\d)(\.\d+)?"
_HOST = r"\w[\w.-]*(:\d+)?"
_ENVIRONMENT_NAME = r"\w[\w ./:-]{0,254}"
# `*`, a value or a range, with an optional step.
_CRON_TERM = r"(?:\*|(\w+)(?:-(\w+))?)(?:/[1-9][0-9]?)?"


class _CronField(NamedTuple):
    """The values that one field of a schedule may have."""

    lowest: int
    highest: int
    # The names of the values from the lowest on, with spaces between.
    names: str = ""


_CRON_FIELDS = (
    _CronField(0, 59),
    _CronField(0, 23),
    _CronField(1, 31),
    _CronField(1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _CronField(0, 6, "sun mon tue wed thu fri sat"),
)


def check_ci_settings(settings: CiSettings, place: Place, paths: Paths) -> None:
    """Report each fault in the Project's `ci`, apart from those in what it installs."""
    _check_no_expressions(settings, place, paths.problems)
    _check_job_settings(settings, place, paths.problems)
    _check_pins(settings, place / "actions", paths.problems)
    _check_credentials(settings, place, paths.problems)
    for index, step in enumerate(settings.setup):
        _check_step(step, settings, place / "setup" / index, paths)
        _check_step_variables(step, place / "setup" / index, paths.problems)


def _check_no_expressions(settings: CiSettings, place: Place, problems: Problems) -> None:
    written = settings.model_dump(by_alias=True, exclude={"dependencies", "gatewright"})
    for text_place, text in _all_texts(written, place):
        if "${{" in text:
            hint = "write plain text; a step gets secrets as variables, with `secrets: [NAME]`"
            problems.error(Code.BAD_VALUE, text_place, "GitHub would evaluate `${{` here", hint)
            problems.explain(text_place)


def _all_texts(value: object, place: Place) -> Iterator[tuple[Place, str]]:
    """Yield every key and every text within a value, each with its place."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield place / key, key
            yield from _all_texts(inner, place / key)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _all_texts(inner, place / index)
    elif isinstance(value, str):
        yield place, value


def _check_job_settings(settings: CiSettings, place: Place, problems: Problems) -> None:
    def refuse(key: str, message: str, hint: str) -> None:
        problems.error(Code.BAD_VALUE, place / key, message, hint)

    if settings.python and not re.fullmatch(_SUPPORTED_PYTHON, settings.python):
        refuse("python", "`python` must be a version from 3.10 on", "write it like `3.12`")
    if not _is_cron(settings.schedule):
        hint = 'write minute, hour, day, month and weekday: `"17 3 * * 1-5"`'
        refuse("schedule", "GitHub cannot read this schedule", hint)
    if settings.environment and not re.fullmatch(_ENVIRONMENT_NAME, settings.environment):
        hint = "use letters, digits, spaces and `._/:-`"
        refuse("environment", "this is no name of an environment", hint)
    if isinstance(settings.label, str) and len(settings.label) > _MAX_LABEL_LENGTH:
        refuse("label", "this label is too long", f"use up to {_MAX_LABEL_LENGTH} characters")


def _check_credentials(settings: CiSettings, place: Place, problems: Problems) -> None:
    if settings.git_token:
        check_secret_name(settings.git_token, place / "git_token", problems)
    for index, name in enumerate(settings.install_secrets):
        check_secret_name(name, place / "install_secrets" / index, problems)
    for host, name in settings.git_hosts.items():
        host_place = place / "git_hosts" / host
        check_secret_name(name, host_place, problems)
        if not re.fullmatch(_HOST, host):
            message = "this is no name of a host"
            problems.error(Code.BAD_VALUE, host_place.key_location, message, "write `gitlab.com`")


def _check_pins(settings: CiSettings, place: Place, problems: Problems) -> None:
    used = set(PINS) | {step.uses for step in settings.setup if step.uses}
    for action, pin in settings.actions.items():
        pin_place = place / action
        if action not in used or not re.fullmatch(ACTION_PATTERN, action):
            message = f"no step uses the action `{action}`"
            hint = suggest(action, used)
            problems.error(Code.DANGLING_REFERENCE, pin_place.key_location, message, hint)
        if not re.fullmatch(COMMIT_PATTERN, pin.commit):
            hint = "write all 40 digits, in lower case"
            problems.error(Code.BAD_VALUE, pin_place / "commit", "this is no commit", hint)
        if not re.fullmatch(VERSION_PATTERN, pin.version):
            hint = "write it like `v7.0.1`"
            problems.error(Code.BAD_VALUE, pin_place / "version", "this is no tag", hint)


def _check_step(step: SetupStep, settings: CiSettings, place: Place, paths: Paths) -> None:
    problems = paths.problems
    is_script = step.run is not None and step.uses is None and not step.inputs
    if is_script:
        return
    if step.uses is None or step.run is not None:
        if not problems.explains_part_of(place):
            hint = "give it either `run`, or `uses` and `with`"
            problems.error(Code.BAD_VALUE, place, "a step is a script or an action", hint)
    elif step.uses.startswith("./"):
        from_repository = replace(paths, folder=paths.repository)
        from_repository.existing(step.uses, place / "uses", folders=True)
    elif step.uses not in PINS and step.uses not in settings.actions:
        _report_unpinned(step.uses, place / "uses", problems)


def _check_step_variables(step: SetupStep, place: Place, problems: Problems) -> None:
    for index, name in enumerate(step.secrets):
        check_secret_name(name, place / "secrets" / index, problems)
    for name in step.env:
        if not re.fullmatch(VARIABLE_PATTERN, name) or name in step.secrets:
            key = (place / "env" / name).key_location
            hint = "name it once, with letters, digits and `_`"
            problems.error(Code.BAD_VALUE, key, f"cannot set `{name}`", hint)


def _report_unpinned(uses: str, place: Place, problems: Problems) -> None:
    action, _, ref = uses.partition("@")
    if re.fullmatch(COMMIT_PATTERN, ref):
        pin = f"commit: {ref}, version: TAG"
    else:
        pin = f"commit: COMMIT, version: {ref or 'TAG'}"
    hint = f"write `uses: {action}`, and under `ci`, `actions: {{{action}: {{{pin}}}}}`"
    problems.error(Code.BAD_VALUE, place, f"`ci.actions` does not pin `{uses}`", hint)


def _is_cron(schedule: str) -> bool:
    texts = schedule.lower().split(" ")
    if len(texts) != len(_CRON_FIELDS):
        return False
    for text, field in zip(texts, _CRON_FIELDS, strict=True):
        values = _cron_values(field)
        if not all(_is_cron_term(term, values) for term in text.split(",")):
            return False
    return True


def _cron_values(field: _CronField) -> dict[str, int]:
    """Return the number that each spelling of a field's values stands for."""
    values = {name: number for number, name in enumerate(field.names.split(), field.lowest)}
    for number in range(field.lowest, field.highest + 1):
        values[str(number)] = number
        values[f"{number:02}"] = number
    return values


def _is_cron_term(term: str, values: dict[str, int]) -> bool:
    match = re.fullmatch(_CRON_TERM, term)
    if match is None:
        return False
    ends = [end for end in match.groups() if end]
    if not all(end in values for end in ends):
        return False
    numbers = [values[end] for end in ends]
    return numbers == sorted(numbers)
