"""A resolved agent or workload, and the parts that it is made of."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import JsonValue

from gatewright.compiler.plan.capabilities import CapabilityKind, Furnishing, ResolvedCapability
from gatewright.compiler.plan.installs import Install
from gatewright.compiler.plan.lookup import get_by_name
from gatewright.compiler.plan.models import Endpoint
from gatewright.compiler.repository.installed import packages_of
from gatewright.compiler.repository.interpreter import (
    OWN_INTERPRETER,
    Interpreter,
    find_interpreter,
)
from gatewright.compiler.target_settings import TargetSettings
from gatewright.spec.agent import AgentManifest
from gatewright.spec.handoffs import ORACLE_NAMES
from gatewright.spec.models import ModelSettings
from gatewright.spec.registry import Traits

if TYPE_CHECKING:
    from gatewright.compiler.workloads.graph import Graph

# A target has at most one surface of each of these kinds, so a member's is `kind:member`.
_UNNAMED_SURFACE_KINDS = ("agent", "workload", "model", "stub", "traces", "service")


@dataclass(frozen=True, slots=True)
class Prompt:
    """A prompt's text, and its file unless it was written in the manifest."""

    text: str
    file: Path | None


class ResolvedAttachment(NamedTuple):
    """A tool that wraps a target's model client or event hook."""

    name: str
    entrypoint: str
    settings: dict[str, JsonValue]
    # Where its code starts, if that is in the project.
    files: tuple[Path, ...]


class SurfaceOwner(NamedTuple):
    """The part of a target that has a surface, and the surface's kind and name in that part."""

    part_id: str
    kind: str
    name: str


@dataclass(frozen=True)
class Target:
    """Anything that answers a case: an agent, a workload, or a model that serves an eval."""

    id: str
    settings: TargetSettings
    prompts: Mapping[str, Prompt]
    prompt_variants: Mapping[str, Mapping[str, Prompt]]
    capabilities: tuple[ResolvedCapability, ...]
    # Its model's settings, with any alias filled in.
    model: ModelSettings | None
    endpoint: Endpoint | None
    # Where its code starts. The modules that these import belong to it too.
    entry_files: tuple[Path, ...]
    # The other files that its manifest says shape its behaviour.
    files: tuple[Path, ...]
    # Its manifest and all that this names, as paths and globs from the repository's root.
    sources: frozenset[str]
    prompt_variant: str | None = None
    # What an experiment has changed in it.
    arm: str | None = None
    traces: tuple[Path, ...] = ()
    # The field of a trace that names its case, where the usual ones do not.
    case_field: str | None = None
    attachments: tuple[ResolvedAttachment, ...] = ()
    definition: Path | None = None
    skills_roots: tuple[Path, ...] = ()
    # Those of its `files` that it has only because its command starts a coding agent.
    wrapped_files: frozenset[Path] = frozenset()
    # The version of the pack behind each `pack/name` that it uses.
    packs: Mapping[str, str] = field(default_factory=dict)
    # A workload that is no factory has a graph, and the targets of its nodes by id.
    graph: "Graph | None" = None
    members: Mapping[str, "Target"] = field(default_factory=dict)
    # What fills the environments that its code and its members' code run in.
    installs: tuple[Install, ...] = ()
    # The interpreter that one arm was given, in place of the one that would be found.
    given_interpreter: Interpreter | None = None
    # The variables that one arm does not inherit, since they belong to another version.
    withheld_variables: frozenset[str] = frozenset()

    @classmethod
    def bare(cls, manifest: AgentManifest) -> "Target":
        """Return a target that names no file, for Gatewright's own use."""
        return cls(
            id=manifest.id,
            settings=TargetSettings.of(manifest),
            prompts={},
            prompt_variants={},
            capabilities=(),
            model=None,
            endpoint=None,
            entry_files=(),
            files=(),
            sources=frozenset(),
        )

    @property
    def traits(self) -> Traits:
        """Return what agents of its adapter are like."""
        return self.settings.traits

    @cached_property
    def parts(self) -> tuple["Target", ...]:
        """Return the target itself, and then each target within it once."""
        within = {part.id: part for member in self.members.values() for part in member.parts}
        return (self, *within.values())

    @cached_property
    def depth(self) -> int:
        """Return how many levels of members it has. An agent has none."""
        return max((member.depth + 1 for member in self.members.values()), default=0)

    @property
    def secrets(self) -> tuple[str, ...]:
        """Return the sorted names of the secret variables that any of its parts needs."""
        names = self.server_secrets
        for part in self.parts:
            names.update(part.settings.secrets, part.program_keys)
            if part.endpoint and part.endpoint.api_key_env:
                names.add(part.endpoint.api_key_env)
        return tuple(sorted(names))

    @property
    def program_keys(self) -> tuple[str, ...]:
        """Return the variables of which a coding agent needs one, unless its `model` has others."""
        program = self.settings.program
        model = self.model
        if program is None:
            return ()
        if model and (model.base_url or model.api_key_env or model.provider != program.provider):
            return ()
        return program.key_variables

    def spare_keys(self, variables: Mapping[str, str]) -> set[str]:
        """Return those of its secrets that need not be set, since another key serves instead."""
        spare: set[str] = set()
        for part in self.parts:
            is_set = [bool(variables.get(name, "").strip()) for name in part.program_keys]
            # With none set, only the usual one is asked for, which is the last.
            spare.update(part.program_keys if any(is_set) else part.program_keys[:-1])
        for part in self.parts:
            spare.difference_update(part.settings.secrets)
            if part.endpoint and part.endpoint.api_key_env:
                spare.discard(part.endpoint.api_key_env)
        return spare

    @property
    def server_secrets(self) -> set[str]:
        """Return the secrets that its services and MCP servers are sent, even in a replay."""
        names: set[str] = set()
        for part in self.parts:
            if part.settings.service:
                names |= part.settings.service.secret_names
            if part.traits.is_model_loop or part.settings.program:
                for server in part.enabled("mcp"):
                    names |= server.secrets
        return names

    @property
    def required_env(self) -> list[str]:
        """Return the other variables without which one of its parts cannot run."""
        return [name for part in self.parts for name in part.settings.required_env]

    @property
    def oracle_names(self) -> list[str]:
        """Return the names that its graphs use and that a real system could not know."""
        used: set[str] = set()
        for part in self.parts:
            if part.graph:
                used |= part.graph.names
        return [name for name in ORACLE_NAMES if name in used]

    @property
    def prefix(self) -> list[str | Path]:
        """Return the texts and the files that stand before the input in every request."""
        prefix: list[str | Path] = []
        for part in self.parts:
            prefix += [prompt.text for name, prompt in part.prompts.items() if name != "user"]
            for skill in part.enabled("skill"):
                body = skill.main_file or skill.description
                if body and skill.is_preloaded:
                    prefix.append(body)
        return prefix

    def find_interpreter(self, root: Path, repository: Path) -> Interpreter:
        """Return the interpreter that runs it in the project at `root`, and why that one."""
        if self.given_interpreter:
            return self.given_interpreter
        variables = {**os.environ, **self.settings.env}
        interpreter = find_interpreter(self.settings.python, root, repository, variables)
        if self.settings.pack and not self.settings.python:
            from gatewright.compiler.pack_loans import can_run_among

            # A pack's adapter is the whole agent, so it can stay where its own packages are.
            if not can_run_among(self.settings.pack, packages_of(interpreter, root, variables)):
                return OWN_INTERPRETER
        return interpreter

    def enabled(self, kind: CapabilityKind) -> list[ResolvedCapability]:
        """Return its own capabilities of that kind that are switched on."""
        return [capability for capability in self._switched_on if capability.kind == kind]

    def skill_named(self, name: str) -> ResolvedCapability | None:
        """Return its skill, on or off, that a program calls so, perhaps after `plugin:`."""
        skills = [capability for capability in self.capabilities if capability.kind == "skill"]
        plugin, _, bare_name = name.rpartition(":")
        known_so = [skill for skill in skills if bare_name in (skill.name, *skill.aliases)]
        named_so = [skill for skill in skills if skill.name == name]
        of_plugin = [skill for skill in known_so if (skill.plugin or "") == plugin]
        return next(iter(named_so + of_plugin + known_so), None)

    @property
    def furnishings(self) -> list[Furnishing]:
        """Return the files that a coding agent's workspace is given."""
        return [each for capability in self._switched_on for each in capability.furnishings]

    @property
    def plugin_folders(self) -> list[str]:
        """Return where the plugins among those lie, from the top of the workspace."""
        return [plugin.folder for plugin in self.enabled("plugin") if plugin.folder]

    @property
    def vacant_places(self) -> list[str]:
        """Return the places of what is switched off, where a fixture must not leave a copy."""
        places = []
        for capability in self.capabilities:
            if capability not in self._switched_on:
                files = [each.place for each in capability.furnishings if not each.is_borrowed]
                places += [capability.folder] if capability.folder else files
        return places

    @property
    def absent_skills(self) -> list[ResolvedCapability]:
        """Return the skills that a coding agent would be given, were they not switched off."""
        skills = [each for each in self.capabilities if each.kind == "skill" and each.furnishings]
        return [skill for skill in skills if skill not in self._switched_on]

    @property
    def system_prompt(self) -> str:
        """Return its `system` prompt, followed by the skills that are loaded from the start."""
        parts = [self.prompts["system"].text] if "system" in self.prompts else []
        for skill in self.enabled("skill"):
            text = "\n\n".join(filter(None, [skill.description, skill.text]))
            if skill.is_preloaded and text:
                if skill.folder:
                    # A coding agent needs this to find the skill's scripts and references.
                    text = f"Base directory for this skill: {skill.folder}\n\n{text}"
                parts.append(f"# Skill: {skill.name}\n\n{text}")
        return "\n\n".join(parts)

    @cached_property
    def _switched_on(self) -> list[ResolvedCapability]:
        enabled = [capability for capability in self.capabilities if capability.enabled]
        plugins = {capability.name for capability in enabled if capability.kind == "plugin"}
        return [each for each in enabled if each.plugin is None or each.plugin in plugins]

    def owner_of(self, surface: str) -> SurfaceOwner:
        """Return the part that has a surface, given as `kind:name` or `kind:member/name`."""
        kind, _, name = surface.partition(":")
        member_id, slash, name_in_member = name.partition("/")
        may_name_a_member = bool(slash) or kind in _UNNAMED_SURFACE_KINDS
        parts_within = self.parts[1:]
        if may_name_a_member and any(part.id == member_id for part in parts_within):
            return SurfaceOwner(member_id, kind, name_in_member)
        return SurfaceOwner(self.id, kind, name)

    def with_prompt_variant(self, name: str | None) -> "Target":
        """Return a copy that uses the variant's prompts, as does each member that has it."""
        if name is None:
            return self
        variant = get_by_name("prompt variant", name, self.prompt_variants)
        members = dict(self.members)
        for member_id, member in self.members.items():
            if name in member.prompt_variants:
                members[member_id] = member.with_prompt_variant(name)
        prompts = {**self.prompts, **variant}
        return replace(self, prompts=prompts, prompt_variant=name, members=members)

    def with_env(self, change: Callable[[dict[str, str]], dict[str, str]]) -> "Target":
        """Return a copy in which `change` is applied to the variables that each part sets."""

        def change_part(part: Target) -> Target:
            env = change(dict(part.settings.env))
            return replace(part, settings=replace(part.settings, env=env))

        return self.with_parts(change_part)

    def with_interpreter(self, choose: Callable[["Target"], Interpreter | None]) -> "Target":
        """Return a copy in which each part runs under the interpreter that is chosen for it.

        A part for which None is chosen keeps this checkout's, as the project's scorers always do.
        """
        return self.with_parts(lambda part: replace(part, given_interpreter=choose(part)))

    def with_parts(self, change: Callable[["Target"], "Target"]) -> "Target":
        """Return a copy in which `change` is applied to itself and to each target within it."""
        members = {id: member.with_parts(change) for id, member in self.members.items()}
        return replace(change(self), members=members)
