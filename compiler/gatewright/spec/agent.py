"""The Agent manifest, and what a Workload shares with it."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, ValidationInfo, model_validator

from gatewright.spec.base import (
    PARTIAL,
    Entrypoint,
    FromPack,
    Id,
    Model,
    Name,
    Text,
    Texts,
    Variable,
)
from gatewright.spec.coding_agents import CODING_PROGRAMS, CODING_TIMEOUT_SECONDS
from gatewright.spec.models import URL_PATTERN, Mode, ModelSettings
from gatewright.spec.registry import ADAPTERS
from gatewright.spec.sandbox import SandboxAllowances, SandboxKey
from gatewright.spec.service import Service

# The key that each adapter cannot do without.
ADAPTER_KEYS = {name: entry.required_key for name, entry in ADAPTERS.items() if entry.required_key}


class StubCall(Model):
    """A tool call that the stub model makes."""

    name: Name = Field(description="The tool.")
    arguments: dict[str, JsonValue] = Field({}, description="Its arguments.")


class StubReply(Model):
    """What the stub model says to some requests."""

    when: Text = Field("", description="Text to find in the last message, ignoring case.")
    reply: Texts | None = Field(None, description="The reply, or one for each trial in turn.")
    echo: bool = Field(False, description="Repeat the last message, after any `reply`.")
    tool_calls: list[StubCall] = Field([], description="Calls to make.")


class InlinePrompt(Model):
    """A prompt written in the manifest."""

    text: str = Field(description="The prompt.")


class Capability(Model):
    """A skill, plugin or MCP server that the agent may use."""

    name: Name = Field(description="The name that the agent knows it by.")
    enabled: bool = Field(True, description="Whether the agent is offered it.")
    description: str | None = Field(None, description="What it does.")
    path: Name | None = Field(None, description="Its file or folder, which is fingerprinted.")


class Tool(Capability):
    """A tool that the agent may call."""

    parameters: dict[str, JsonValue] | None = Field(
        None, description="JSON Schema of the tool's arguments."
    )
    entrypoint: Entrypoint | None = Field(
        None,
        description="The function that carries it out. A `provider` agent has it run, and a "
        "`python` agent has it faked where a case has `tool_replies` or `tool_faults`.",
    )
    read_only: bool = Field(
        False,
        description="It changes nothing, so a `provider` agent's call that fits none of a case's "
        "`tool_replies` for it may run for real.",
    )


class McpServer(Capability):
    """An MCP server whose tools the agent may call."""

    command: Annotated[list[Text], Field(min_length=1)] | None = Field(
        None, description="For a `provider` agent: how to start it, to speak over standard input."
    )
    url: Annotated[str, Field(pattern=URL_PATTERN)] | None = Field(
        None, description="In place of `command`: where it runs, to speak over streamable HTTP."
    )
    headers: dict[str, Text] = Field(
        {},
        description="Sent with each request to `url`. Here and in the URL's path or query, "
        "`${NAME}` stands for a secret variable.",
    )


Prompts = dict[str, Name | InlinePrompt]


class Attachment(Model):
    """A tool that wraps the model client or the event hook from outside."""

    name: Id = Field(description="`token-cap`, or any name beside an `entrypoint` or a `pack`.")
    entrypoint: Entrypoint | None = Field(
        None, description="The class or function that makes it, once for each trial."
    )
    pack: FromPack | None = Field(None, description="In place of that: `pack/name`.")
    settings: dict[str, JsonValue] = Field({}, description="Keyword arguments for that.")


class CallingConvention(Model):
    """How to call an agent that was written for Agent Workbench."""

    model_config = ConfigDict(title="WorkbenchAgent")

    root: Name = Field(".", description="That project's folder, from this one's root.")
    cwd: Name = Field(".", description="Where the agent runs, from there.")
    spec: dict[str, JsonValue] = Field({}, description="The rest of what it is told of itself.")


class FrameworkSettings(Model):
    """What a framework's agent object is run with."""

    context: JsonValue = Field(
        None,
        description="The Agents SDK's or LangGraph's context, Pydantic AI's `deps`, the state "
        "of an ADK session, or a crew's other inputs. A mapping gives the fields of the type that "
        "the agent declares.",
    )
    context_factory: Entrypoint | None = Field(
        None, description="In place of that: a function that makes it, called for each trial."
    )
    configurable: dict[str, JsonValue] = Field(
        {}, description="For LangChain and LangGraph: `configurable` values of the run's config."
    )
    input_key: Name | None = Field(
        None, description="For them and CrewAI: the key that takes the input."
    )
    output_key: Name | None = Field(
        None, description="For LangChain and LangGraph: the key that holds the answer."
    )

    @model_validator(mode="after")
    def _has_one_context(self) -> Self:
        if self.context is not None and self.context_factory:
            raise ValueError("give `context` or `context_factory`, not both")
        return self


class TargetManifest(Model):
    """What agents and workloads have in common."""

    id: Id = Field(description="Unique among agents and workloads.")
    description: str | None = Field(None, description="A note for readers.")
    version: Text | None = Field(
        None, description="Of its contract: `parameters`, `results` and its tools' `parameters`."
    )
    parameters: dict[str, JsonValue] | None = Field(
        None, description="What it takes, as fields by name or as a JSON Schema."
    )
    results: dict[str, JsonValue] | None = Field(None, description="Likewise, what it returns.")
    model: Name | ModelSettings | None = Field(
        None,
        description="The model that a `provider` agent is, or that the model client calls: an "
        "alias, or its settings. A coding agent also takes any name that its program knows.",
    )
    prompts: Prompts = Field(
        {},
        description="Prompts by name, each a path or `{text: ...}`. A `provider` agent sends "
        "`system`, and `user` with the input in place of `{input}`.",
    )
    prompt_variants: dict[str, Prompts] = Field(
        {}, description="Named sets of prompts that replace some of `prompts` when chosen."
    )
    tools: list[Name | Tool] = Field([], description="Its tools.")
    skills: list[Name | Capability] = Field([], description="Its skills.")
    plugins: list[Name | Capability] = Field([], description="Its plugins.")
    mcps: list[Name | McpServer] = Field([], description="Its MCP servers.")
    files: list[Name] = Field(
        [],
        description="Paths or globs of other files that shape its behaviour. "
        "Local Python modules that it imports are found without this.",
    )
    python: Name | None = Field(
        None,
        description="The interpreter that runs its code, tools and scorers: its path, its "
        "environment's folder, or a name such as `python3.12`. By default, that of VIRTUAL_ENV or "
        "CONDA_PREFIX, else of the project's `.venv`, else Gatewright's own.",
    )
    env: dict[str, Text] = Field({}, description="Variables to set for it. No secrets.")
    secrets: list[Variable] = Field(
        [],
        description="Names of secret variables that it needs. The workflow passes the "
        "repository secrets of the same names.",
    )
    required_env: list[Variable] = Field(
        [], description="Names of other variables without which a run is unknown."
    )
    stub: list[StubReply] = Field(
        [], description="Replies of the stub model. The first whose `when` is found is used."
    )
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = Field(
        60,
        description=f"Time allowed for one trial. For a coding agent, {CODING_TIMEOUT_SECONDS} by "
        "default.",
    )
    concurrency: Annotated[int, Field(ge=1, le=1024)] = Field(
        4, description="Trials that run at once."
    )
    default_mode: Mode = Field("live", description="The mode of `gatewright run` without --mode.")
    attachments: list[Attachment] = Field([], description="Outermost first.")


class AgentManifest(Service, TargetManifest):
    """Something that answers a case: a Python function, a command, a model, or traces."""

    model_config = ConfigDict(
        json_schema_extra={
            "allOf": [
                {
                    "if": {"properties": {"adapter": {"const": adapter}}, "required": ["adapter"]},
                    "then": {"required": [key]},
                }
                for adapter, key in ADAPTER_KEYS.items()
            ]
        }
    )

    kind: Literal["Agent"] = Field(description="The kind of manifest.")
    adapter: Literal[
        "python", "command", "provider", "traces", "pack", "http", "claude-code", "codex"
    ] = Field(description="How the agent is called.")
    entrypoint: Entrypoint | None = Field(
        None,
        description="For `python`: `module:name` of a function or of a framework's agent object, "
        "imported from the project root.",
    )
    framework: FrameworkSettings | None = Field(
        None, description="For such an object: what it is run with."
    )
    command: Annotated[list[Text], Field(min_length=1)] | None = Field(
        None,
        description="For `command`: the program and its arguments, run from the project root "
        "with no shell. For a coding agent: another place of its program, or more arguments.",
    )
    traces: Name | list[Name] | None = Field(
        None, description="For `traces`: files of recorded conversations, as paths or globs."
    )
    pack: FromPack | None = Field(None, description="For `pack`: its adapter, as `pack/name`.")
    settings: dict[str, JsonValue] = Field({}, description="For `pack`: keyword arguments.")
    workbench: CallingConvention | None = Field(
        None, description="For `python` and `command`: call it as Agent Workbench does."
    )
    sandbox: SandboxKey | None = Field(
        None,
        description="`bubblewrap` confines it, a mapping confines it and allows more, and `none` "
        "does not confine it. By default, only the coding agents are confined.",
    )
    definition: Name | None = Field(
        None,
        description="The path of an agent's or a skill's Markdown file. Its body is the `system` "
        "prompt, and the skills that it preloads or calls are the agent's.",
    )
    skills_roots: list[Name] = Field(
        [], description="The folders that hold those skills. By default, the usual ones."
    )
    max_skill_depth: Annotated[int, Field(ge=1, le=100)] = Field(
        3, description="How far calls from skill to skill are followed."
    )
    max_steps: Annotated[int, Field(ge=1, le=1000)] = Field(
        10,
        description="For `provider` and a coding agent: the most model calls in reply to one "
        "message. A coding agent has no limit by default.",
    )

    @property
    def convention(self) -> CallingConvention | None:
        """Return how it is called, if it was written for another tool."""
        return self.workbench

    @property
    def service(self) -> Service | None:
        """Return the keys of a web service by themselves, if it is one."""
        if self.url is None:
            return None
        keys = {key: getattr(self, key) for key in Service.model_fields}
        return Service.model_construct(**keys)

    @property
    def allowed_in_sandbox(self) -> SandboxAllowances | None:
        """Return what it may do in its sandbox beyond the least, or None if it is not confined."""
        if isinstance(self.sandbox, SandboxAllowances):
            return self.sandbox
        is_confined = self.sandbox in ("bubblewrap", True)
        if self.sandbox is None:
            is_confined = ADAPTERS[self.adapter].traits.is_confined_by_default
        return SandboxAllowances() if is_confined else None

    @model_validator(mode="before")
    @classmethod
    def _gives_a_coding_agent_time(cls, written: object) -> object:
        if isinstance(written, dict) and str(written.get("adapter")) in CODING_PROGRAMS:
            return {"timeout_seconds": CODING_TIMEOUT_SECONDS, **written}
        return written

    @model_validator(mode="after")
    def _has_its_adapters_key(self, info: ValidationInfo) -> Self:
        key = ADAPTER_KEYS.get(self.adapter)
        if key and key not in self.model_fields_set and info.context != PARTIAL:
            raise ValueError(f"`{key}` is missing")
        return self
