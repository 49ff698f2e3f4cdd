"""Render a Plan as the text of its workflows and its nox sessions."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.templating import (
    Safe,
    fill,
    identifier,
    pinned,
    quoted,
    quoted_list,
    quoted_or_none,
)
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.spec.base import as_list
from gatewright.spec.ci import PINS, CiSettings, Pin, SetupStep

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
    files = _render_workflows(plan) if plan.has_check else {}
    if files or plan.experiments:
        files[plan.root / SESSIONS_FILE] = _render_sessions(plan)
    return files


def manifest_name(plan: Plan) -> str:
    """Return how a generated file names the project that owns it."""
    return plan.name(plan.root / ROOT_MANIFEST)


def gate_secrets(plan: Plan) -> set[str]:
    """Return the names of the secrets that any gate needs."""
    return {name for gate in plan.gates.values() for name in gate.secrets}


def _render_sessions(plan: Plan) -> str:
    return fill(
        "sessions.py.j2",
        manifest=quoted(manifest_name(plan)),
        gates=[quoted(id) for id in plan.gates],
        experiments=[quoted(id) for id in sorted(plan.experiments)],
        inspections=plan.inspections,
    )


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
    return {
        "runner": _runner(as_list(settings.runner)),
        "manifest": quoted(manifest_name(plan)),
        "folder": quoted(plan.name(plan.root)),
        "has_source": ci.source is not None,
        "source": quoted(ci.source or ""),
        "dependencies": quoted("\n".join(ci.dependencies)),
        "python": quoted_or_none(settings.python),
        "timeout": Safe(settings.timeout_minutes),
        "environment": quoted_or_none(settings.environment),
        "has_shards": any(gate.rules.shards > 1 for gate in plan.gates.values()),
        "pins": {action.partition("/")[2]: pinned(action, ci.pins[action]) for action in PINS},
        "setup": [_step_values(step, ci.pins) for step in settings.setup],
        "secrets": _secret_values(gate_secrets(plan)),
    }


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
        "secrets": _secret_values(step.secrets),
    }


def _action_reference(action: str, pins: Mapping[str, Pin]) -> Safe:
    if action in pins:
        return pinned(action, pins[action])
    return quoted(action)


def _secret_values(names: Iterable[str]) -> list[dict[str, Safe]]:
    return [{"key": quoted(name), "name": identifier(name)} for name in sorted(set(names))]
