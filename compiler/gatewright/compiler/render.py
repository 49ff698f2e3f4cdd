"""The back half of the compiler: a Plan becomes the text of its generated files."""

from pathlib import Path

from gatewright.compiler.paths import ROOT_MANIFEST
from gatewright.compiler.plan import Plan
from gatewright.compiler.templating import fill, identifier, quoted
from gatewright.compiler.verify import verify_sessions, verify_workflow
from gatewright.spec.project import CiSettings

SESSIONS_FILE = "gatewright_nox.py"
WORKFLOWS = Path(".github", "workflows")


def manifest_name(plan: Plan) -> str:
    """How a generated file names the project that owns it."""
    return (plan.root / ROOT_MANIFEST).relative_to(plan.repository).as_posix()


def render(plan: Plan) -> dict[Path, str]:
    if not plan.gates:
        return {}
    return {
        plan.repository / WORKFLOWS / plan.ci.workflow: _workflow(plan),
        plan.root / SESSIONS_FILE: _sessions(plan),
    }


def _sessions(plan: Plan) -> str:
    gates = [quoted(id) for id in plan.gates]
    text = fill("sessions.py.j2", manifest=quoted(manifest_name(plan)), gates=gates)
    verify_sessions(text)
    return text


def _workflow(plan: Plan) -> str:
    ci = plan.ci
    # Each project of a repository needs a check name of its own.
    is_default = ci.workflow == CiSettings.model_fields["workflow"].default
    suffix = "" if is_default else f" ({Path(ci.workflow).stem})"
    secrets = sorted({name for gate in plan.gates.values() for name in gate.target.secrets})
    text = fill(
        "workflow/gates.yml.j2",
        manifest=quoted(manifest_name(plan)),
        name=quoted(f"Gatewright{suffix}"),
        check=quoted(f"Eval gates{suffix}"),
        folder=quoted(plan.root.relative_to(plan.repository).as_posix()),
        has_source=ci.source is not None,
        install=quoted("\n".join(filter(None, [*ci.dependencies, ci.source]))),
        python=ci.python and quoted(ci.python),
        secrets=[{"key": quoted(name), "name": identifier(name)} for name in secrets],
    )
    verify_workflow(text, secrets)
    return text
