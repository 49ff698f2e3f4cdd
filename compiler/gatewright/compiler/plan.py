"""The Plan: a project with every reference, path and default resolved.

It is all that the renderer and the runtime know of the manifests.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from pydantic import JsonValue

from gatewright.compiler.problems import Place
from gatewright.compiler.repository.files import make_ignored_folder
from gatewright.compiler.repository.paths import WORKFLOWS
from gatewright.compiler.target_settings import TargetSettings
from gatewright.spec.agent import AgentManifest
from gatewright.spec.brief import BriefManifest
from gatewright.spec.budget import Budget
from gatewright.spec.cases import ToolFault, ToolReply
from gatewright.spec.ci import CiSettings, Pin
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest
from gatewright.spec.dialogues import Dialogue
from gatewright.spec.evals import EvalManifest
from gatewright.spec.gate import GateManifest
from gatewright.spec.handoffs import ORACLE
from gatewright.spec.models import ModelSettings
from gatewright.spec.readiness import CheckSettings
from gatewright.spec.registry import Traits
from gatewright.spec.secrets import SECRET_REFERENCE

if TYPE_CHECKING:
    from gatewright.compiler.loading.load import Declared, Manifests
    from gatewright.compiler.resolving.arms import Experiment
    from gatewright.compiler.resolving.models import Aliases
    from gatewright.compiler.workloads.graph import Graph

T = TypeVar("T")
CapabilityKind = Literal["tool", "skill", "plugin", "mcp"]
# The commands that judge files and run no trial.
Inspector = Literal["lint", "contracts", "check"]


class Check(NamedTuple):
    """One use of a scorer. Its value is reported under `metric`."""

    metric: str
    scorer: str
    config: JsonValue
    weight: float = 1
    # Whether, weighing nothing, it still keeps a failed trial from scoring more than its value.
    is_cap: bool = False
    # Where it is written, if that is not the case as a whole.
    place: Place | None = None


class CaseFile(NamedTuple):
    # Inside the trial's scratch folder.
    name: str
    path: Path
    fingerprint: str


class CaseFixture(NamedTuple):
    """What a case puts around the agent."""

    files: tuple[CaseFile, ...]
    tool_replies: list[ToolReply]
    dialogue: Dialogue | None
    tool_faults: tuple[ToolFault, ...] = ()


class Case(NamedTuple):
    id: str
    input: JsonValue
    turns: list[JsonValue]
    tags: tuple[str, ...]
    # The eval's checks too, with final weights.
    checks: tuple[Check, ...]
    fingerprint: str
    # Of the input and turns alone.
    input_fingerprint: str
    min_trials: int
    place: Place
    # As written, for the judge and for scorers of the user's own.
    expected: str | list[str] | None = None
    metadata: dict[str, JsonValue] | None = None
    setting: CaseFixture | None = None
    # Why it cannot be run, though it could be read.
    obstacles: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class Eval:
    id: str
    cases: tuple[Case, ...]
    splits: Mapping[str, frozenset[str]]
    # For each metric, what the eval itself sets for it.
    scoring: Mapping[str, JsonValue]
    # Its manifest and all that this names, as paths and globs from the repository's root.
    sources: frozenset[str]
    # Each is a `provider` target, and is absent where no case needs it.
    judge: "Target | None" = None
    user: "Target | None" = None
    # For each metric of a scorer of the user's own, its modules.
    code: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)
    # The `pack/name` of each scorer that comes from a pack.
    packs: frozenset[str] = frozenset()
    is_generated: bool = False

    @property
    def secrets(self) -> set[str]:
        return {name for each in (self.judge, self.user) if each for name in each.secrets}

    @cached_property
    def is_redteam(self) -> bool:
        return any(case.metadata and "redteam" in case.metadata for case in self.cases)

    @cached_property
    def by_id(self) -> Mapping[str, Case]:
        return {case.id: case for case in self.cases}


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    file: Path | None


@dataclass(frozen=True, slots=True)
class ResolvedCapability:
    kind: CapabilityKind
    name: str
    enabled: bool
    description: str | None
    files: tuple[Path, ...]
    # Of a tool.
    parameters: dict[str, JsonValue] | None = None
    entrypoint: str | None = None
    # Of an MCP server.
    command: list[str] | None = None
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    # Of a skill, for a model's prompt.
    text: str | None = None
    # Otherwise the agent gets its text when it calls for it, or if it is forked, only its answer.
    is_preloaded: bool = True
    is_forked: bool = False

    @property
    def secrets(self) -> set[str]:
        """Return the variables that an MCP server's URL and headers name."""
        texts = [self.url or "", *self.headers.values()]
        return {name for text in texts for name in SECRET_REFERENCE.findall(text)}


@dataclass(frozen=True, slots=True)
class Endpoint:
    base_url: str
    api_key_env: str | None
    # The request body, apart from messages and tools.
    settings: dict[str, JsonValue]
    # What a proxy serves under the model's name, where that is known.
    deployments: JsonValue = None
    # Whether `response_format` is Gatewright's own choice, which a provider's refusal may change.
    is_format_optional: bool = False

    def chat(self, messages: object, **settings: object) -> dict[str, object]:
        return {**self.settings, **settings, "messages": messages}


class ResolvedAttachment(NamedTuple):
    name: str
    entrypoint: str
    settings: dict[str, JsonValue]
    # Where its code starts, if that is in the project.
    files: tuple[Path, ...]


@dataclass(frozen=True)
class Target:
    id: str
    settings: TargetSettings
    prompts: Mapping[str, Prompt]
    prompt_variants: Mapping[str, Mapping[str, Prompt]]
    capabilities: tuple[ResolvedCapability, ...]
    # With any alias resolved.
    model: ModelSettings | None
    endpoint: Endpoint | None
    # Where its code starts. The modules that these import belong to it too.
    entry_files: tuple[Path, ...]
    files: tuple[Path, ...]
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
    # The version of the pack behind each `pack/name` that it uses.
    packs: Mapping[str, str] = field(default_factory=dict)
    # Of a workload that is no factory, with the targets of its nodes by id.
    graph: "Graph | None" = None
    members: Mapping[str, "Target"] = field(default_factory=dict)

    @property
    def traits(self) -> Traits:
        """Return what agents of its adapter are like."""
        return self.settings.traits

    @property
    def secrets(self) -> tuple[str, ...]:
        keys = {each.endpoint.api_key_env for each in self.parts if each.endpoint}
        declared = {name for each in self.parts for name in each.settings.secrets}
        return tuple(sorted(filter(None, keys | declared | self.server_secrets)))

    @property
    def server_secrets(self) -> set[str]:
        """Return the secrets of the MCP servers that are called for it, which replays need too."""
        providers = [each for each in self.parts if each.traits.is_model_loop]
        servers = [server for each in providers for server in each.enabled("mcp")]
        return {name for server in servers for name in server.secrets}

    @cached_property
    def parts(self) -> tuple["Target", ...]:
        """Itself, and each target within it once."""
        within = {part.id: part for each in self.members.values() for part in each.parts}
        return self, *within.values()

    @cached_property
    def depth(self) -> int:
        return max((each.depth + 1 for each in self.members.values()), default=0)

    @property
    def required_env(self) -> list[str]:
        return [name for each in self.parts for name in each.settings.required_env]

    @property
    def oracle(self) -> list[str]:
        """What its graphs ask to know that a real system would not."""
        used = {name for each in self.parts if each.graph for name in each.graph.names}
        return [name for name in ORACLE if name in used]

    @property
    def prefix(self) -> list[str | Path]:
        """The texts and the files that stand before the input in every request."""
        found: list[str | Path] = []
        for part in self.parts:
            found += [prompt.text for name, prompt in part.prompts.items() if name != "user"]
            for skill in part.enabled("skill"):
                own = [f for f in skill.files if f.name == "SKILL.md" or not skill.files[1:]]
                whole = min(own, key=lambda file: len(file.parts), default=skill.description)
                found += [whole] if whole and skill.is_preloaded else []
        return found

    @classmethod
    def bare(cls, manifest: AgentManifest) -> "Target":
        """One that Gatewright makes for its own use, which names no file."""
        return cls(
            manifest.id, TargetSettings.of(manifest), {}, {}, (), None, None, (), (), frozenset()
        )

    def enabled(self, kind: CapabilityKind) -> list[ResolvedCapability]:
        return [each for each in self.capabilities if each.kind == kind and each.enabled]

    def with_prompt_variant(self, name: str | None) -> "Target":
        if name is None:
            return self
        variant = _named("prompt variant", name, self.prompt_variants)
        members = {
            id: each.with_prompt_variant(name) if name in each.prompt_variants else each
            for id, each in self.members.items()
        }
        return replace(
            self, prompts={**self.prompts, **variant}, prompt_variant=name, members=members
        )

    def with_env(self, change: Callable[[dict[str, str]], dict[str, str]]) -> "Target":
        """With the variables changed that it, and each target within it, sets."""

        def changed(part: Target) -> Target:
            env = change(dict(part.settings.env))
            return replace(part, settings=replace(part.settings, env=env))

        return self.with_parts(changed)

    def with_parts(self, change: Callable[["Target"], "Target"]) -> "Target":
        """With itself, and each target within it, changed."""
        members = {id: each.with_parts(change) for id, each in self.members.items()}
        return replace(change(self), members=members)

    def owner_of(self, surface: str) -> tuple[str, str, str]:
        """The id of the part that has a surface, and the surface's kind and name in that part."""
        kind, _, name = surface.partition(":")
        member, slash, rest = name.partition("/")
        is_whole = kind in ("agent", "workload", "model", "stub", "traces")
        if (slash or is_whole) and any(member == part.id for part in self.parts[1:]):
            return member, kind, rest
        return self.id, kind, name


@dataclass(frozen=True)
class Gate:
    # With `watch` relative to the project's root.
    rules: GateManifest
    target: Target
    eval: Eval
    baseline_file: Path
    sources: frozenset[str]
    place: Place

    @property
    def id(self) -> str:
        return self.rules.id

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(sorted({*self.target.secrets, *self.eval.secrets}))


@dataclass(frozen=True, slots=True)
class Ci:
    settings: CiSettings
    # Where Gatewright comes from, and the rest of the arguments of `uv pip install`.
    source: str | None
    dependencies: tuple[str, ...]
    pins: Mapping[str, Pin]
    sources: frozenset[str]
    # Only `compile` has reason to show these.
    warnings: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class Plan:
    root: Path
    repository: Path
    manifest_files: tuple[Path, ...]
    runs_dir: Path
    env_files: tuple[Path, ...]
    budget: Budget | None
    ci: Ci
    targets: Mapping[str, Target]
    evals: Mapping[str, Eval]
    gates: Mapping[str, Gate]
    warnings: tuple[Diagnostic, ...]
    # As they were written, for the commands that edit them.
    manifests: "Manifests"
    aliases: "Aliases"
    experiments: Mapping[str, "Experiment"]
    writer: Target | None
    check: CheckSettings
    tokenizer: Path | None = None
    # What the required check runs beside the gates.
    inspections: tuple[Inspector, ...] = ()

    @property
    def has_check(self) -> bool:
        """Whether there is anything for a workflow to do."""
        return bool(self.gates or self.inspections)

    @property
    def secrets(self) -> frozenset[str]:
        """The names of all that any manifest declares."""
        users: list[Target | Eval | None] = [
            *self.targets.values(),
            *self.evals.values(),
            self.writer,
        ]
        return frozenset(name for each in users if each for name in each.secrets)

    @property
    def model_keys(self) -> frozenset[str]:
        """Return the names of the variables that any declared model takes its key from."""
        helpers = [helper for eval in self.evals.values() for helper in (eval.judge, eval.user)]
        targets = filter(None, [*self.targets.values(), *helpers, self.writer])
        names = {target.endpoint.api_key_env for target in targets if target.endpoint}
        return frozenset(filter(None, names | self.aliases.key_variables))

    def brief(self, id: str) -> "Declared[BriefManifest]":
        return _named("brief", id, {each.manifest.id: each for each in self.manifests.briefs})

    def declared_eval(self, id: str) -> "Declared[EvalManifest]":
        return _named("eval", id, {each.manifest.id: each for each in self.manifests.evals})

    def experiment(self, id: str) -> "Experiment":
        return _named("experiment", id, self.experiments)

    def target(self, id: str) -> Target:
        return _named("target", id, self.targets)

    def name(self, path: Path) -> str:
        """As git calls it."""
        return path.relative_to(self.repository).as_posix()

    def scratch(self, name: str) -> Path:
        """A place for output that git ignores."""
        make_ignored_folder(self.root / ".gatewright")
        return self.root / ".gatewright" / name

    def workflow_file(self, kind: str = "") -> Path:
        """The required check, or one of the workflows named after it."""
        check = self.repository / WORKFLOWS / self.ci.settings.workflow
        return check.with_stem(f"{check.stem}-{kind}") if kind else check

    def eval(self, id: str) -> Eval:
        return _named("eval", id, self.evals)

    def select_gates(self, ids: Iterable[str] = ()) -> list[Gate]:
        """The named gates, or all of them. Selecting none is an error."""
        gates = [_named("gate", id, self.gates) for id in dict.fromkeys(ids) or self.gates]
        if not gates:
            hint = "add a `kind: Gate` with an `id`, a `target` and an `eval`, or start a `brief`"
            raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "the project has no gate", hint))
        return gates


def _named(noun: str, name: str, choices: Mapping[str, T]) -> T:
    if name not in choices:
        message = f"there is no {noun} `{name}`"
        raise BadInput(Diagnostic(Code.DANGLING_REFERENCE, message, suggest(name, choices)))
    return choices[name]
