"""Check that a project can run on this machine.

Every check yields a `Diagnostic`: `info` if it passes, `error` if it fails, or a `warning`.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from importlib.util import find_spec

from gatewright.compiler.packs import pack_entrypoint
from gatewright.compiler.plan import Endpoint, Gate, Plan, Target
from gatewright.compiler.plan.extras import own_extras
from gatewright.compiler.rendering.pipeline import pending_changes, workflow_warnings
from gatewright.features.health.endpoints import EndpointProbe
from gatewright.features.health.incremental import examine_incremental
from gatewright.features.health.status import GateStatus, gate_statuses
from gatewright.runtime.gateway.routing.routes import agent_routes
from gatewright.runtime.locks.installed import why_out_of_sync
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.running.preflight import why_not_importable
from gatewright.runtime.running.used_interpreters import (
    as_used,
    commands_of,
    own_interpreters,
    worker_setups,
)
from gatewright.runtime.setup.bubblewrap import why_no_sandbox
from gatewright.runtime.setup.coding_program import how_to_install, program_of
from gatewright.runtime.setup.command_python import (
    find_program,
    missing_program_advice,
    why_no_python,
)
from gatewright.runtime.setup.environment import load_env_files, own_variables
from gatewright.runtime.setup.interpreter_check import why_no_worker
from gatewright.runtime.setup.readiness import why_variables_fail
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.placing import setup_for_attachments, setup_for_scorer
from gatewright.spec.coding_agents import CodingProgram
from gatewright.spec.diagnostics import Diagnostic, Severity
from gatewright.spec.extras import how_to_add
from gatewright.spec.providers import PRESETS
from gatewright.spec.registry import TOKEN_CAP

# The variables that an agent's own OpenAI client reads.
_OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_URL = "OPENAI_BASE_URL"
# How an import fails that needs a file or a table from a case's fixture or set-up.
_ERRORS_OF_MISSING_DATA = ("FileNotFoundError", "OperationalError")


class DoctorCode(StrEnum):
    """What `gatewright doctor` examines, by the name that its report shows."""

    BASELINE = "baseline"
    ENDPOINT = "endpoint"
    ENTRY_POINT = "entry point"
    EXTRAS = "extras"
    GATES = "gates"
    GENERATED_FILES = "generated files"
    INCREMENTAL = "incremental"
    PYTHON = "python"
    PACKAGES = "packages"
    SANDBOX = "sandbox"
    TARGETS = "targets"
    VARIABLES = "variables"
    WORKFLOW = "workflow"


def examine_setup(plan: Plan, is_offline: bool) -> list[Diagnostic]:
    """Return the outcome of every check, with secrets hidden. Offline, no endpoint is asked."""
    load_env_files(plan.env_files)
    redactor = Redactor(plan)
    probe = None if is_offline else EndpointProbe()
    diagnostics = [
        *_examine_extras(plan),
        *_examine_targets(plan, probe),
        *_examine_generated_files(plan),
        *_examine_gates(plan),
    ]
    return [
        replace(diagnostic, message=redactor.text(diagnostic.message))
        for diagnostic in dict.fromkeys(diagnostics)
    ]


def _diagnostic(
    code: DoctorCode, severity: Severity, message: str, owner: str | None = None
) -> Diagnostic:
    """Return the outcome of one check. `owner` is the id of its target or gate, if it has one."""
    subject = f"{owner}: {code}" if owner else code.value
    return Diagnostic(code, message, severity=severity, subject=subject)


def _examine_targets(plan: Plan, probe: EndpointProbe | None) -> Iterator[Diagnostic]:
    if not plan.targets:
        message = "there is none; `gatewright learn` drafts one"
        yield _diagnostic(DoctorCode.TARGETS, "error", message)
    for target in _targets_and_helpers(plan):
        yield from _examine_target(plan, target, probe)
    for gate in plan.gates.values():
        yield from _examine_scorers(plan, gate)


def _targets_and_helpers(plan: Plan) -> list[Target]:
    """Return the project's targets, its judges, the models that play users, and its writer."""
    targets: list[Target | None] = [*_targets_as_they_run(plan)]
    for eval in plan.evals.values():
        targets += [eval.judge, eval.user]
    targets.append(plan.writer)
    return [target for target in targets if target]


def _targets_as_they_run(plan: Plan) -> Iterator[Target]:
    """Yield each target, and a member that inherits `python` with the key that it gets."""
    members = [part for target in plan.targets.values() for part in target.parts[1:]]
    gated_ids = {gate.target.id for gate in plan.gates.values()}
    for target in plan.targets.values():
        by_python = {part.settings.python: part for part in members if part.id == target.id}
        if target.id in gated_ids or not by_python:
            by_python[target.settings.python] = target
        yield from by_python.values()


def _examine_target(
    plan: Plan, target: Target, probe: EndpointProbe | None
) -> Iterator[Diagnostic]:
    setup = RunSetup.outside_a_run(plan, target)
    # A target that is never run live can do without its variables and its endpoint.
    fault_severity: Severity = "error" if _runs_live(plan, target) else "warning"

    yield from _examine_sandbox(target)
    unready = why_variables_fail(setup)
    if unready:
        yield _diagnostic(DoctorCode.VARIABLES, fault_severity, unready, target.id)
    elif target.secrets or target.required_env:
        yield _diagnostic(DoctorCode.VARIABLES, "info", "all are set", target.id)

    out_of_sync = why_out_of_sync(target, plan.root, plan.repository)
    if out_of_sync:
        yield _diagnostic(DoctorCode.PACKAGES, "warning", out_of_sync, target.id)

    import_setup = replace(setup, mode="stub") if unready else setup
    fault = _why_python_fails(import_setup)
    if fault:
        yield _diagnostic(DoctorCode.PYTHON, "error", fault, target.id)
    else:
        for interpreter in own_interpreters(setup):
            used = as_used(interpreter, [target.id], setup)
            yield _diagnostic(DoctorCode.PYTHON, "info", str(used), target.id)
        yield from _examine_program(import_setup)
        yield from _examine_imports(import_setup, _has_workspace(plan, target))

    if target.settings.program:
        # The probe speaks another protocol than its program does.
        return
    endpoint = target.endpoint
    if endpoint is None and _OPENAI_KEY in target.secrets:
        endpoint = _own_client_endpoint(setup)
        if plan.ci.settings.github:
            yield from _examine_own_client_url(target)
    if endpoint and probe and not unready:
        yield _examine_endpoint(target, endpoint, probe, fault_severity)


def _examine_sandbox(target: Target) -> Iterator[Diagnostic]:
    fault = why_no_sandbox(target)
    if fault:
        yield _diagnostic(DoctorCode.SANDBOX, "error", fault, target.id)
    elif target.settings.sandbox:
        yield _diagnostic(DoctorCode.SANDBOX, "info", "bubblewrap works", target.id)


def _runs_live(plan: Plan, target: Target) -> bool:
    """Return whether a gate runs the target live or, if no gate uses it, a plain run would."""
    modes = set()
    for gate in plan.gates.values():
        participants = (*gate.target.parts, gate.eval.judge, gate.eval.user)
        if any(participant and participant.id == target.id for participant in participants):
            modes.add(gate.rules.mode)
    if not modes:
        return target.settings.default_mode == "live"
    return "live" in modes


def _why_python_fails(setup: RunSetup) -> str | None:
    """Return why the target's code or its commands have no interpreter that works, if so."""
    faults = [why_no_python(command, setup) for command in commands_of(setup.target)]
    faults += map(why_no_worker, worker_setups(setup))
    return next(filter(None, faults), None)


def _examine_program(setup: RunSetup) -> Iterator[Diagnostic]:
    target = setup.target
    if target.settings.program:
        yield _examine_coding_program(setup, target.settings.program)
        return
    if not target.settings.command:
        return
    program = target.settings.command[0]
    if find_program(program, setup):
        yield _diagnostic(DoctorCode.ENTRY_POINT, "info", f"`{program}` is found", target.id)
    else:
        advice = missing_program_advice(target.settings.command, setup)
        message = f"there is no program `{program}`{advice}"
        yield _diagnostic(DoctorCode.ENTRY_POINT, "error", message, target.id)


def _examine_coding_program(setup: RunSetup, program: CodingProgram) -> Diagnostic:
    installed = program_of(setup)
    target = setup.target
    if installed is None:
        return _diagnostic(DoctorCode.ENTRY_POINT, "error", how_to_install(target), target.id)
    name = " ".join(filter(None, [program.title, installed.version]))
    return _diagnostic(DoctorCode.ENTRY_POINT, "info", f"{name} is found", target.id)


def _has_workspace(plan: Plan, target: Target) -> bool:
    """Return whether any case that the target is gated on, or else any at all, has a workspace."""
    gates = [gate for gate in plan.gates.values() if target.id in _part_ids(gate.target)]
    evals = [gate.eval for gate in gates] or plan.evals.values()
    return any(case.workspace for eval in evals for case in eval.cases)


def _part_ids(target: Target) -> list[str]:
    return [part.id for part in target.parts]


def _examine_imports(setup: RunSetup, has_workspace: bool) -> Iterator[Diagnostic]:
    target = setup.target
    entrypoints = [target.settings.entrypoint]
    entrypoints += [tool.entrypoint for tool in target.enabled("tool")]
    if target.settings.pack:
        entrypoints.append(pack_entrypoint("adapter", target.settings.pack))
    for entrypoint in entrypoints:
        if entrypoint:
            yield _examine_import(setup, entrypoint, target.id, has_workspace)
    for attachment in target.attachments:
        if attachment.entrypoint != TOKEN_CAP:
            yield _examine_import(setup_for_attachments(setup), attachment.entrypoint, target.id)


def _examine_scorers(plan: Plan, gate: Gate) -> Iterator[Diagnostic]:
    """Import the project's scorers where the gate runs them."""
    target_setup = RunSetup.outside_a_run(plan, gate.target)
    for entrypoint in sorted(gate.eval.entrypoints):
        setup = setup_for_scorer(target_setup, entrypoint)
        fault = why_no_worker(setup)
        if fault is None:
            used = as_used(setup.interpreter, [gate.eval.id], setup)
            yield _diagnostic(DoctorCode.PYTHON, "info", str(used), gate.eval.id)
            yield _examine_import(setup, entrypoint, gate.eval.id)
        elif fault != _why_python_fails(target_setup):
            yield _diagnostic(DoctorCode.PYTHON, "error", fault, gate.eval.id)


def _examine_extras(plan: Plan) -> Iterator[Diagnostic]:
    """Look for the libraries that Gatewright itself needs for this project."""
    for extra in own_extras(plan):
        # Each of these extras is named after its library.
        if find_spec(extra) is None:
            yield _diagnostic(DoctorCode.EXTRAS, "error", how_to_add(extra))


def _examine_import(
    setup: RunSetup, entrypoint: str, owner: str, has_workspace: bool = False
) -> Diagnostic:
    error = why_not_importable(setup, entrypoint, has_workspace)
    if error is None:
        return _diagnostic(DoctorCode.ENTRY_POINT, "info", f"`{entrypoint}` imports", owner)
    if has_workspace and error.startswith(_ERRORS_OF_MISSING_DATA):
        message = f"`{entrypoint}` does not import in an empty workspace: {error}"
        return _diagnostic(DoctorCode.ENTRY_POINT, "warning", message, owner)
    message = f"`{entrypoint}` does not import: {error}"
    return _diagnostic(DoctorCode.ENTRY_POINT, "error", message, owner)


def _own_client_endpoint(setup: RunSetup) -> Endpoint:
    """Return where the calls of the agent's own OpenAI client go."""
    routes = agent_routes(setup, own_variables(setup))
    urls = (route.upstream.base_url for route in routes if route.provider == "openai")
    return Endpoint(next(urls, PRESETS["openai"].base_url), _OPENAI_KEY, {})


def _examine_own_client_url(target: Target) -> Iterator[Diagnostic]:
    """Warn if the URL for the agent's own client is set on this machine alone."""
    is_declared = _OPENAI_URL in target.settings.env or _OPENAI_URL in target.required_env
    if os.getenv(_OPENAI_URL) and not is_declared:
        message = f"CI gets the key but not {_OPENAI_URL}, so it would call OpenAI; set it in `env`"
        yield _diagnostic(DoctorCode.VARIABLES, "warning", message, target.id)


def _examine_endpoint(
    target: Target, endpoint: Endpoint, probe: EndpointProbe, fault_severity: Severity
) -> Diagnostic:
    fault = probe.why_unreachable(endpoint)
    if fault:
        message = f"{endpoint.base_url}: {fault}"
        return _diagnostic(DoctorCode.ENDPOINT, fault_severity, message, target.id)
    return _diagnostic(DoctorCode.ENDPOINT, "info", f"{endpoint.base_url}: it answers", target.id)


def _examine_generated_files(plan: Plan) -> Iterator[Diagnostic]:
    if pending_changes(plan):
        message = "they are absent or stale; run `gatewright compile`"
        yield _diagnostic(DoctorCode.GENERATED_FILES, "error", message)
    elif plan.has_workflows:
        yield _diagnostic(DoctorCode.GENERATED_FILES, "info", "they are up to date")
    for warning in workflow_warnings(plan):
        message = f"{warning.message}; {warning.hint}"
        yield _diagnostic(DoctorCode.WORKFLOW, warning.severity, message)


def _examine_gates(plan: Plan) -> Iterator[Diagnostic]:
    if not plan.gates:
        message = "there is none; `gatewright brief start` leads to one"
        yield _diagnostic(DoctorCode.GATES, "warning", message)
    for status in gate_statuses(plan, list(plan.gates.values()), plan.runs_dir):
        yield _examine_baseline(status)
        if status.has_usable_baseline:
            for severity, message in examine_incremental(plan, plan.gates[status.id]):
                yield _diagnostic(DoctorCode.INCREMENTAL, severity, message, status.id)


def _examine_baseline(status: GateStatus) -> Diagnostic:
    if status.unapproved:
        return _diagnostic(DoctorCode.BASELINE, "error", status.unapproved, status.id)
    if status.has_usable_baseline:
        return _diagnostic(DoctorCode.BASELINE, "info", f"it is {status.baseline}", status.id)
    message = f"it is {status.baseline}; run `{status.next_step}`"
    return _diagnostic(DoctorCode.BASELINE, "error", message, status.id)
