"""The forms in which parts of a manifest go into a fingerprint.

Stored baselines, approvals and acceptances hold those fingerprints. So these forms stay as they
are when a model gains a key, or a rule gets another default.
"""

from typing import TYPE_CHECKING

from pydantic import JsonValue

from gatewright.spec.agent import AgentManifest, StubReply
from gatewright.spec.base import Model
from gatewright.spec.registry import CONVENTION_KEY
from gatewright.spec.sandbox import SandboxAllowances
from gatewright.spec.service import Service

if TYPE_CHECKING:
    from gatewright.spec.gate import GateManifest
    from gatewright.spec.workload import WorkloadManifest

# The first default of each rule that has one. A rule with this value counts as not written.
_FIRST_DEFAULTS: dict[str, JsonValue] = {
    "baseline_trials": 10,
    "deterministic": False,
    "drop_to_catch": 0.1,
    "false_alarm_rate": 0.03,
    "incremental": False,
    "max_regressed_cases": 0,
    "max_trials": 50,
    "min_coverage": 1,
    "min_stability_runs": 1,
    "mode": "live",
    "on_inconclusive": "warn",
    "require_approval": False,
    "require_clean_benchmark": True,
    "tolerance": 0.02,
    "trigger": "pull_request",
}


def written_rules(gate: "GateManifest") -> dict[str, JsonValue]:
    """Return the keys that the manifest sets, except those that are empty or at a first default."""
    return {
        key: value
        for key, value in gate.model_dump(exclude_unset=True).items()
        if value not in (None, [], {}) and value != _FIRST_DEFAULTS.get(key)
    }


def calling_form(manifest: "AgentManifest | WorkloadManifest") -> dict[str, JsonValue]:
    """Return the keys that say how a target is called, apart from `env`."""
    keys = {"adapter", "entrypoint", "factory", "command", "timeout_seconds"}
    keys |= manifest.model_fields_set & {"max_steps", "pack", "settings", CONVENTION_KEY}
    form = manifest.model_dump(include=keys)
    if isinstance(manifest, AgentManifest):
        if manifest.convention:
            form[CONVENTION_KEY] = _form(manifest.convention, {"root", "cwd", "spec"})
        if manifest.framework:
            form["framework"] = manifest.framework.model_dump(exclude_defaults=True)
        if manifest.service:
            form["service"] = service_form(manifest.service)
        if manifest.allowed_in_sandbox:
            form["sandbox"] = sandbox_form(manifest.allowed_in_sandbox)
    return form


def sandbox_form(allowed: SandboxAllowances) -> dict[str, JsonValue]:
    """Return what a sandbox allows, in whatever order that is written."""
    written = allowed.model_dump(exclude_defaults=True)
    return {key: each if key == "network" else sorted(set(each)) for key, each in written.items()}


def service_form(service: Service) -> dict[str, JsonValue]:
    """Return the keys of a web service, without those that only say how to wait for it."""
    return service.model_dump(exclude={"ready", "start_timeout_seconds"}, exclude_defaults=True)


def stub_form(reply: StubReply) -> dict[str, JsonValue]:
    """Return the form of a stubbed reply of a judge or a simulated user."""
    calls: list[JsonValue] = [_form(call, {"name", "arguments"}) for call in reply.tool_calls]
    return _form(reply, {"when", "reply", "echo"}) | {"tool_calls": calls}


def _form(model: Model, always: set[str]) -> dict[str, JsonValue]:
    """Return the keys that are always counted, and any other that differs from its default."""
    return model.model_dump(exclude_defaults=True) | model.model_dump(include=always)
