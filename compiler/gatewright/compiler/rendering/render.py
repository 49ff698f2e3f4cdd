"""Render a Plan as the text of its workflows and its nox sessions."""

import ast
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.checkout import Checkout
from gatewright.compiler.rendering.install_steps import (
    install_secrets,
    install_values,
    secret_values,
)
from gatewright.compiler.rendering.templating import (
    Safe,
    fill,
    identifier,
    pinned,
    quoted,
    quoted_list,
    quoted_or_none,
)
from gatewright.compiler.rendering.variables import variable_values
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.spec.base import as_list
from gatewright.spec.ci import PINS, CiSettings, Pin, SetupStep, can_name_a_variable

SESSIONS_FILE = "gatewright_nox.py"
_DEFAULT_LABEL = "stage:needs-eval"


class _WorkflowSpec(NamedTuple):
    """A workflow that the project needs."""

    file: Path
    template: str
    # The name that GitHub shows, before any suffix.
    title: str
    # What its template needs beside the values that all share.
    values: Mapping[str, object]


def render(plan: Plan) -> dict[Path, str]:
    """Return the text of each generated file. None of them has been verified yet."""
    files = _render_workflows(plan) if plan.has_workflows else {}
    if plan.has_check or plan.experiments:
        files[plan.root / SESSIONS_FILE] = _render_sessions(plan)
    return files


def manifest_name(plan: Plan) -> str:
    """Return how a generated file names the project that owns it."""
    return plan.name(plan.root / ROOT_MANIFEST)


def gate_secrets(plan: Plan) -> set[str]:
    """Return the names of the secrets that any gate needs."""
    return {name for gate in plan.gates.values() for name in gate.secrets}


def gate_variables(plan: Plan) -> list[str]:
    """Return the sorted names of the repository variables that any gate needs."""
    names = {name for gate in plan.gates.values() for name in gate.target.required_env}
    return sorted(filter(can_name_a_variable, names))


def each_secret_of(step: SetupStep) -> Safe:
    """Return what, in place of NAME, makes `secrets.NAME == ''` ask about any of the step's."""
    return Safe(" == '' || secrets.".join(map(identifier, sorted(set(step.secrets)))))


def _render_sessions(plan: Plan) -> str:
    return fill(
        "sessions.py.j2",
        manifest=quoted(manifest_name(plan)),
        gates=[quoted(id) for id in plan.gates],
        experiments=[quoted(id) for id in sorted(plan.experiments)],
        inspections=plan.inspections,
        lookalikes=[quoted(name) for name in _lookalike_sessions(plan)],
    )


def _lookalike_sessions(plan: Plan) -> list[str]:
    """Return the names of the sessions that nox cannot tell from another."""
    names = [f"{kind}({id})" for id in plan.gates for kind in ("gate", "baseline")]
    names += [f"experiment({id})" for id in sorted(plan.experiments)]
    readings = {name: _as_nox_reads(name) for name in names}
    counts = Counter(readings.values())
    return [name for name in names if counts[readings[name]] > 1]


def _as_nox_reads(name: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(name))
    except SyntaxError:
        return name


def _render_workflows(plan: Plan) -> dict[Path, str]:
    suffix = _name_suffix(plan.ci.settings)
    shared_values = _shared_values(plan)
    files = {}
    for workflow in _needed_workflows(plan, suffix):
        files[workflow.file] = fill(
            f"workflow/{workflow.template}.yml.j2",
            name=quoted(workflow.title + suffix),
            **shared_values,
            **workflow.values,
        )
    return files


def _name_suffix(settings: CiSettings) -> str:
    """Return what sets this project's names apart from those of others in the repository."""
    if settings.workflow == CiSettings.model_fields["workflow"].default:
        return ""
    return f" ({Path(settings.workflow).stem})"


def _needed_workflows(plan: Plan, suffix: str) -> Iterator[_WorkflowSpec]:
    settings = plan.ci.settings
    check_values = {"is_check": True, "check": quoted(f"Eval gates{suffix}")}
    yield _WorkflowSpec(plan.workflow_file(), "gates", "Gatewright", check_values)

    triggers = {trigger for gate in plan.gates.values() for trigger in gate.rules.triggers}
    if triggers - {"pull_request"}:
        yield _scheduled_workflow(plan, suffix, has_schedule="schedule" in triggers)
    if settings.refresh and plan.gates:
        title = "Gatewright baseline refresh"
        yield _WorkflowSpec(plan.workflow_file("refresh"), "refresh", title, {})
    if settings.comment or settings.label:
        yield _comment_workflow(plan, suffix)


def _scheduled_workflow(plan: Plan, suffix: str, has_schedule: bool) -> _WorkflowSpec:
    values = {
        "is_check": False,
        "check": quoted(f"Scheduled and manual gates{suffix}"),
        "schedule": quoted(plan.ci.settings.schedule) if has_schedule else None,
    }
    title = "Gatewright scheduled and manual gates"
    return _WorkflowSpec(plan.workflow_file("scheduled"), "gates", title, values)


def _comment_workflow(plan: Plan, suffix: str) -> _WorkflowSpec:
    settings = plan.ci.settings
    label = _DEFAULT_LABEL if settings.label is True else settings.label
    values = {
        "check_workflow": quoted(f"Gatewright{suffix}"),
        "comment": quoted(settings.workflow) if settings.comment else None,
        "label": quoted(label) if label else None,
    }
    return _WorkflowSpec(plan.workflow_file("comment"), "comment", "Gatewright comment", values)


def _shared_values(plan: Plan) -> dict[str, object]:
    """Return the values that every workflow's template gets."""
    ci = plan.ci
    settings = ci.settings
    checkout = Checkout(plan)
    return {
        "runner": _runner(as_list(settings.runner)),
        "manifest": quoted(manifest_name(plan)),
        "folder": quoted(plan.name(plan.root)),
        **install_values(plan),
        "timeout": Safe(settings.timeout_minutes),
        "environment": quoted_or_none(settings.environment),
        "has_shards": any(gate.rules.shards > 1 for gate in plan.gates.values()),
        "has_sandbox": _has_confined_agent(plan),
        "pins": {action.partition("/")[2]: pinned(action, ci.pins[action]) for action in PINS},
        "restore_cache": pinned("actions/cache/restore", ci.pins["actions/cache"]),
        "save_cache": pinned("actions/cache/save", ci.pins["actions/cache"]),
        "setup": [_step_values(step, ci.pins) for step in settings.setup],
        "secrets": secret_values(gate_secrets(plan)),
        "variables": variable_values(gate_variables(plan), gate_secrets(plan)),
        "fallback_secrets": secret_values(_fallback_secrets(plan)),
        "has_submodules": checkout.has_submodules,
        "has_lfs": checkout.has_lfs,
        "is_source_local": (ci.gatewright.location or "").startswith("."),
        # Even a step that names no secret may fetch one, and have it masked.
        "relays_outputs": bool(settings.setup or install_secrets(settings)),
    }


def _has_confined_agent(plan: Plan) -> bool:
    parts = (part for gate in plan.gates.values() for part in gate.target.parts)
    return any(part.settings.sandbox for part in parts)


def _fallback_secrets(plan: Plan) -> list[str]:
    """Return the set-up's secrets, if they are all that could make some gate fall back."""
    if any(gate.rules.fallback and not gate.secrets for gate in plan.gates.values()):
        return [name for step in plan.ci.settings.setup for name in step.secrets]
    return []


def _runner(labels: list[str]) -> Safe:
    if len(labels) == 1:
        return quoted(labels[0])
    return Safe(f"[{quoted_list(labels)}]")


def _step_values(step: SetupStep, pins: Mapping[str, Pin]) -> dict[str, object]:
    return {
        "name": quoted(step.name or step.uses or "Set up"),
        "uses": _action_reference(step.uses, pins) if step.uses else None,
        "run": quoted_or_none(step.run),
        "inputs": [(quoted(key), quoted(value)) for key, value in step.inputs.items()],
        "env": [(quoted(key), quoted(value)) for key, value in step.env.items()],
        "secrets": secret_values(step.secrets),
        "each_secret": each_secret_of(step),
    }


def _action_reference(action: str, pins: Mapping[str, Pin]) -> Safe:
    if action in pins:
        return pinned(action, pins[action])
    return quoted(action)
