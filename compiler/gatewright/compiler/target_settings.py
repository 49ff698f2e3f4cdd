"""How a target is called, as typed values. The runtime reads these, and never a manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from pydantic import JsonValue

from gatewright.spec.agent import AgentManifest, CallingConvention, FrameworkSettings, StubReply
from gatewright.spec.coding_agents import CODING_PROGRAMS, CodingProgram
from gatewright.spec.fingerprinted import calling_form
from gatewright.spec.models import Mode
from gatewright.spec.registry import ADAPTERS, Traits
from gatewright.spec.sandbox import SandboxAllowances
from gatewright.spec.service import Service

if TYPE_CHECKING:
    from gatewright.spec.workload import WorkloadManifest


@dataclass(frozen=True)
class TargetSettings:
    """The settings of an Agent or a Workload that name no prompt, tool or model."""

    # Its name in the registry. To know what it can do, ask `traits`.
    adapter: str
    timeout_seconds: float = 60
    is_workload: bool = False
    description: str | None = None
    # The version of its contract.
    version: str | None = None

    entrypoint: str | None = None
    # What Gatewright runs: a command agent, or a service's `start`.
    command: Sequence[str] = ()
    service: Service | None = None
    # A pack's adapter, as `pack/name`, and its keyword arguments.
    pack: str | None = None
    pack_arguments: Mapping[str, JsonValue] = field(default_factory=dict)
    framework: FrameworkSettings | None = None
    # Set for an agent that was written for another tool, and is called as that tool does.
    convention: CallingConvention | None = None

    # Its `python` key, or that of a workload that it is in. A path that starts with a dot starts
    # at the repository's top. To know what runs it, ask `Target.find_interpreter`.
    python: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: Sequence[str] = ()
    required_env: Sequence[str] = ()
    # What it may do in its sandbox beyond the least. None where it is not confined.
    sandbox: SandboxAllowances | None = None

    stub: Sequence[StubReply] = ()
    default_mode: Mode = "live"
    # The most model calls of a `provider` agent, or visits to the nodes of a workload.
    max_steps: int | None = None
    concurrency: int = 4
    # Whether the user chose that number.
    has_own_concurrency: bool = False

    # The part of its fingerprint that says how it is called, apart from `env`.
    calling_form: Mapping[str, JsonValue] = field(default_factory=dict)
    # The whole manifest as JSON, only for comparing and searching its text.
    written: Mapping[str, JsonValue] = field(default_factory=dict)

    @property
    def traits(self) -> Traits:
        """Return what agents of its adapter are like."""
        return ADAPTERS[self.adapter].traits

    @property
    def program(self) -> CodingProgram | None:
        """Return the program that it is, if it is a coding agent."""
        return CODING_PROGRAMS.get(self.adapter)

    @property
    def is_outside_service(self) -> bool:
        """Return whether it is a service that Gatewright does not start, and cannot see into."""
        return self.service is not None and not self.service.start

    @classmethod
    def of(cls, manifest: "AgentManifest | WorkloadManifest") -> "TargetSettings":
        """Return the settings that a manifest gives."""
        shared = cls(
            adapter=manifest.adapter,
            timeout_seconds=manifest.timeout_seconds,
            is_workload=not isinstance(manifest, AgentManifest),
            description=manifest.description,
            version=manifest.version,
            entrypoint=manifest.entrypoint,
            env=manifest.env,
            secrets=manifest.secrets,
            required_env=manifest.required_env,
            stub=manifest.stub,
            default_mode=manifest.default_mode,
            max_steps=manifest.max_steps,
            concurrency=manifest.concurrency,
            has_own_concurrency="concurrency" in manifest.model_fields_set,
            calling_form=calling_form(manifest),
            written=manifest.model_dump(mode="json"),
        )
        if not isinstance(manifest, AgentManifest):
            return shared
        if shared.program and "max_steps" not in manifest.model_fields_set:
            shared = replace(shared, max_steps=None)
        return replace(
            shared,
            command=manifest.command or manifest.start or (),
            service=manifest.service,
            pack=manifest.pack,
            pack_arguments=manifest.settings,
            framework=manifest.framework,
            convention=manifest.convention,
            sandbox=manifest.allowed_in_sandbox,
        )
