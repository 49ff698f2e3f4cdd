"""The back half of the compiler: a Plan becomes the text of its generated files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gatewright.compiler.plan import Ci, Plan
from gatewright.compiler.rendering.templating import Safe, fill, identifier, pinned, quoted
from gatewright.compiler.rendering.verify import verify_sessions, verify_workflow
from gatewright.compiler.repository.paths import ROOT_MANIFEST
from gatewright.spec.base import as_list
from gatewright.spec.ci import PINS, CiSettings, Step

SESSIONS_FILE = "gatewright_nox.py"
_LABEL = "stage:needs-eval"


def manifest_name(plan: Plan) -> str:
    """How a generated file names the project that owns it."""
    return plan.name(plan.root / ROOT_MANIFEST)


def render(plan: Plan) -> dict[Path, str]:
    files = dict(_workflows(plan)) if plan.has_check else {}
    if files or plan.experiments:
        files[plan.root / SESSIONS_FILE] = _sessions(plan)
    return files


def _sessions(plan: Plan) -> str:
    gates = [quoted(id) for id in plan.gates]
    text = fill(
        "sessions.py.j2",
        manifest=quoted(manifest_name(plan)),
        gates=gates,
        experiments=[quoted(id) for id in sorted(plan.experiments)],
        inspections=plan.inspections,
    )
    verify_sessions(text)
    return text


def _workflows(plan: Plan) -> Iterator[tuple[Path, str]]:
    settings = plan.ci.settings
    # Each project of a repository needs names of its own.
    is_default = settings.workflow == CiSettings.model_fields["workflow"].default
    suffix = "" if is_default else f" ({Path(settings.workflow).stem})"
    secrets = {name for gate in plan.gates.values() for name in gate.secrets}
    shared = _shared_values(plan) | {"secrets": _secrets(secrets)}

    def workflow(kind: str, template: str, name: str, **values: object) -> tuple[Path, str]:
        text = fill(f"workflow/{template}.yml.j2", name=quoted(name + suffix), **shared, **values)
        names = secrets.union(*(step.secrets for step in settings.setup))
        verify_workflow(text, names, [step.run for step in settings.setup if step.run])
        return plan.workflow_file(kind), text

    yield workflow("", "gates", "Gatewright", is_check=True, check=quoted(f"Eval gates{suffix}"))
    triggers = {trigger for gate in plan.gates.values() for trigger in gate.rules.triggers}
    if triggers - {"pull_request"}:
        yield workflow(
            "scheduled",
            "gates",
            "Gatewright scheduled and manual gates",
            is_check=False,
            check=quoted(f"Scheduled and manual gates{suffix}"),
            schedule="schedule" in triggers and quoted(settings.schedule),
        )
    if settings.refresh and plan.gates:
        yield workflow("refresh", "refresh", "Gatewright baseline refresh")
    if settings.comment or settings.label:
        yield workflow(
            "comment",
            "comment",
            "Gatewright comment",
            check_workflow=quoted(f"Gatewright{suffix}"),
            comment=settings.comment and quoted(settings.workflow),
            label=settings.label and quoted(_LABEL if settings.label is True else settings.label),
        )


def _shared_values(plan: Plan) -> dict[str, object]:
    ci, settings = plan.ci, plan.ci.settings
    labels = [quoted(label) for label in as_list(settings.runner)]
    return {
        "manifest": quoted(manifest_name(plan)),
        "folder": quoted(plan.name(plan.root)),
        "has_source": ci.source is not None,
        "source": quoted(ci.source or ""),
        "dependencies": quoted("\n".join(ci.dependencies)),
        "python": settings.python and quoted(settings.python),
        "runner": Safe(f"[{', '.join(labels)}]") if labels[1:] else labels[0],
        "timeout": Safe(settings.timeout_minutes),
        "environment": settings.environment and quoted(settings.environment),
        "has_shards": any(gate.rules.shards > 1 for gate in plan.gates.values()),
        "pins": {action.partition("/")[2]: pinned(action, ci.pins[action]) for action in PINS},
        "setup": [_step(step, ci) for step in settings.setup],
    }


def _step(step: Step, ci: Ci) -> dict[str, object]:
    pin = ci.pins.get(step.uses or "")
    return {
        "name": quoted(step.name or step.uses or "Set up"),
        "uses": step.uses and (pinned(step.uses, pin) if pin else quoted(step.uses)),
        "run": step.run and quoted(step.run),
        "inputs": [(quoted(key), quoted(value)) for key, value in step.inputs.items()],
        "env": [(quoted(key), quoted(value)) for key, value in step.env.items()],
        "secrets": _secrets(step.secrets),
    }


def _secrets(names: Iterable[str]) -> list[dict[str, Safe]]:
    return [{"key": quoted(name), "name": identifier(name)} for name in sorted({*names})]
