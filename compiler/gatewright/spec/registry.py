"""Everything that Gatewright finds by name, and where its code is.

The core reaches a feature only through these tables. Each entry is imported when it is first
used. Workers read this module too, so it needs the standard library only.

What a pack adds is not listed. It runs in a worker, as a user's own code does, where a hang or a
crash costs one trial.
"""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple


class Traits(NamedTuple):
    """What the agents of an adapter are like. Code asks these, never the adapter's name."""

    # Gatewright itself calls the model and the tools in a loop, so it sees every step.
    is_model_loop: bool = False
    # The agent is the user's own program.
    runs_own_code: bool = False
    # That program is Python code in a worker, where its tools can be faked.
    runs_in_worker: bool = False
    # The `entrypoint` of a declared tool names a function that the agent itself calls.
    calls_declared_tools: bool = False
    # The entry point is a factory, which builds the agent afresh for each trial.
    is_built_per_trial: bool = False
    # It is Claude Code or Codex, which is given the project's skills and runs its own tools.
    is_coding_agent: bool = False
    # The agent works in a workspace, which is empty if the case gives none.
    needs_workspace: bool = False
    # Its processes run in a sandbox, unless its manifest says `sandbox: none`.
    is_confined_by_default: bool = False


class AdapterEntry(NamedTuple):
    """One way to call a target."""

    # None where no agent is called, since its trials were recorded elsewhere.
    code: str | None
    # The key that an Agent cannot do without. None if there is none, as for workloads.
    required_key: str | None
    traits: Traits


_CODING_AGENT = AdapterEntry(
    "runtime.targets.coding.adapter:CodingAdapter",
    None,
    Traits(is_coding_agent=True, needs_workspace=True, is_confined_by_default=True),
)

ADAPTERS = {
    "python": AdapterEntry(
        "runtime.targets.python:PythonAdapter",
        "entrypoint",
        Traits(runs_own_code=True, runs_in_worker=True, calls_declared_tools=True),
    ),
    "command": AdapterEntry(
        "runtime.targets.command:CommandAdapter", "command", Traits(runs_own_code=True)
    ),
    "provider": AdapterEntry(
        "runtime.targets.provider.adapter:ProviderAdapter", "model", Traits(is_model_loop=True)
    ),
    "http": AdapterEntry(
        "runtime.targets.http.adapter:http_adapter", "url", Traits(runs_own_code=True)
    ),
    "claude-code": _CODING_AGENT,
    "codex": _CODING_AGENT,
    "traces": AdapterEntry(None, "traces", Traits()),
    "pack": AdapterEntry(
        "runtime.targets.python:PythonAdapter",
        "pack",
        Traits(runs_own_code=True, runs_in_worker=True),
    ),
    "graph": AdapterEntry("runtime.targets.workloads.engine:GraphAdapter", None, Traits()),
    "factory": AdapterEntry(
        "runtime.targets.workloads.factory:FactoryAdapter",
        None,
        Traits(
            runs_own_code=True,
            runs_in_worker=True,
            calls_declared_tools=True,
            is_built_per_trial=True,
        ),
    ),
}

SCORERS = {
    "command": "runtime.scoring.scorers.end_state:Command",
    "contains": "runtime.scoring.scorers.text:Contains",
    "dialogue": "runtime.scoring.scorers.dialogue:DialogueScorer",
    "equals": "runtime.scoring.scorers.structure:Equals",
    "file": "runtime.scoring.scorers.end_state:File",
    "forbidden_terms": "runtime.scoring.scorers.text:ForbiddenTerms",
    "forbidden_tools": "runtime.scoring.scorers.tools:ForbiddenTools",
    "grounding": "runtime.scoring.scorers.evidence:Grounding",
    "json_schema": "runtime.scoring.scorers.structure:JsonSchema",
    "number": "runtime.scoring.scorers.number:Number",
    "per_turn": "runtime.scoring.scorers.per_turn:PerTurn",
    "plan": "runtime.scoring.scorers.plan:PlanScorer",
    "process": "runtime.scoring.scorers.process:Process",
    "python": "runtime.scoring.scorers.custom:Custom",
    "regex": "runtime.scoring.scorers.text:Regex",
    "required_terms": "runtime.scoring.scorers.text:RequiredTerms",
    "required_tools": "runtime.scoring.scorers.tools:RequiredTools",
    "retrieval": "runtime.scoring.scorers.evidence:Retrieval",
    "rubric": "runtime.scoring.scorers.judge:Rubric",
    "skill_trigger": "runtime.scoring.scorers.skill_trigger:SkillTrigger",
    "trajectory": "runtime.scoring.scorers.trajectory:TrajectoryScorer",
}

# What every model call passes on its way to the provider, innermost first.
GATEWAY_LAYERS = {
    "retries": "runtime.gateway.providers.retries:retry_layer",
    "adapting": "runtime.gateway.compatibility.adapting:adapting_layer",
    "recorder": "runtime.gateway.recording.layer:recorder_layer",
    "reasoning": "runtime.gateway.compatibility.reasoning:reasoning_layer",
    "meter": "runtime.gateway.metering.meter:meter_layer",
    "conversation": "runtime.gateway.metering.conversation_layer:conversation_layer",
    "budget": "runtime.gateway.metering.budget:budget_layer",
    "trigger-stop": "runtime.gateway.metering.trigger_stop:trigger_stop_layer",
}

# The formats of the model calls that the gateway reads. A call is in the first whose pattern is
# found in its path.
WIRE_PROTOCOLS = (
    "runtime.gateway.protocols.azure:AzureChat",
    "runtime.gateway.protocols.azure:AzureResponses",
    "runtime.gateway.protocols.azure:AzureEmbeddings",
    "runtime.gateway.protocols.openai_chat:OpenAiChat",
    "runtime.gateway.protocols.openai_responses:OpenAiResponses",
    "runtime.gateway.protocols.openai_text:OpenAiCompletions",
    "runtime.gateway.protocols.openai_text:OpenAiEmbeddings",
    "runtime.gateway.protocols.anthropic:AnthropicMessages",
    "runtime.gateway.protocols.gemini:Gemini",
    "runtime.gateway.protocols.gemini:GeminiEmbeddings",
    "runtime.gateway.protocols.unbilled:Unbilled",
)

# Stored baselines and approvals have these two names inside their fingerprints, so the names never
# change. They only look like import paths: HOSTED says where the code is.
TOKEN_CAP = "gatewright.runtime.hosted.cap:TokenCap"
SCORER_FILE = "gatewright.runtime.workbench.scoring:score"
# Code that comes with Gatewright and runs in a worker, as a user's own does.
HOSTED = {
    TOKEN_CAP: "runtime.worker.child.token_cap:TokenCap",
    SCORER_FILE: "features.workbench.scoring:score",
}

# The key of an Eval that hands its scoring to a scorer file of Agent Workbench. That score is
# reported under the same name.
SCORER_FILE_KEY = "workbench"
# The key of an Agent that has it called as Agent Workbench does, and the class that does so.
# That class is a `runtime.contract.convention.ConventionClass`.
CONVENTION_KEY = "workbench"
CONVENTION = "features.workbench.convention:WorkbenchConvention"
# The tools whose whole projects `gatewright import` reads, each with the function that tries to.
PROJECT_IMPORTERS = {"Agent Workbench": "features.workbench.importer:import_project"}


@cache
def load(code: str) -> Any:
    """Import an entry of these tables, which is `module` or `module:name` within Gatewright."""
    module_name, _, name = code.partition(":")
    module = import_module(f"gatewright.{module_name}")
    return getattr(module, name) if name else module
