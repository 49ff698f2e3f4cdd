"""What is expected of the steps that an agent takes."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from gatewright.spec.base import Amount, Model, Name, Share, Text, Texts

Match = Literal["any_order", "in_order", "exact", "subset"]
Weight = Annotated[float, Field(ge=0, le=1e9)]
Extras = Literal["ignore", "forbid"]

# The kinds of step that a check may name as `kind:name`, and the keys of `process` that do.
STEP_KINDS = ("tool", "model", "delegate", "prompt", "skill", "plugin", "mcp")
STEP_KEYS = ("required_steps", "forbidden_steps", "order")


class TrajectoryWeights(Model):
    """Each metric's share of the overall score. One that weighs 0 is not checked."""

    tool_accuracy: Weight = Field(0.3, description="Whether the right tools were called.")
    argument_fidelity: Weight = Field(0.3, description="Whether their arguments were right.")
    length_efficiency: Weight = Field(0.2, description="Whether no step was wasted.")
    completion: Weight = Field(0.2, description="Whether there is an answer, with its keywords.")


class ToolRules(Model):
    """How the calls of one tool are compared."""

    extra_arguments: Extras | None = Field(None, description="In place of the check's setting.")
    arguments: dict[str, Literal["exact", "fuzzy", "ignore"] | Amount] = Field(
        {}, description="By argument: `exact`, `fuzzy`, `ignore`, or a number's tolerance."
    )


class TrajectoryCheck(Model):
    """Expected calls, and how to compare the actual ones with them."""

    expected_tools: list[Name] | None = Field(
        None, description="Tools that must be called, each as often as it is listed."
    )
    expected_calls: list[JsonValue] | None = Field(
        None, description="Every call to be made, as `{name, arguments}`. `[]` means none."
    )
    optimal_steps: Annotated[int, Field(ge=0)] | None = Field(
        None, description="A call and its result are two steps, and the answer is one."
    )
    completion_keywords: list[Text] = Field([], description="Words that the answer must hold.")
    tool_registry: list[Name] | None = Field(None, description="Every tool that exists.")
    match: Match = Field(
        "any_order",
        description="`in_order` and `exact` demand the order. `subset` allows any extra call, and "
        "`exact` none, not even a read-only one.",
    )
    extra_arguments: Extras | None = Field(
        None, description="By default they are ignored, except with `match: exact`."
    )
    text: Literal["loose", "exact"] | None = Field(
        None,
        description="By default text must be equal. `loose` ignores case, and allows more words or "
        "another order. `exact` heeds case in `$one_of` too.",
    )
    tools: dict[str, ToolRules] = Field({}, description="Rules by tool, or by glob of tools.")
    read_only: list[Name] = Field([], description="Tools or globs whose extra calls are harmless.")
    ignore_tools: list[Name] = Field([], description="Tools or globs left out on both sides.")
    ignore_rejected: bool | Name = Field(
        False, description="Leave out calls that failed, or whose result matches this pattern."
    )
    weights: TrajectoryWeights = Field(
        default_factory=TrajectoryWeights, description="Of the four metrics."
    )


class ProcessCheck(Model):
    """Which surfaces the agent must and must not use, and in what order."""

    required_tools: Texts | None = Field(None, description="All must be called.")
    forbidden_tools: Texts | None = Field(None, description="None may be called.")
    required_skills: Texts | None = Field(None, description="All must be used.")
    forbidden_skills: Texts | None = Field(None, description="None may be used.")
    required_plugins: Texts | None = Field(None, description="All must be used.")
    forbidden_plugins: Texts | None = Field(None, description="None may be used.")
    required_mcps: Texts | None = Field(None, description="All must be used.")
    forbidden_mcps: Texts | None = Field(None, description="None may be used.")
    required_prompts: Texts | None = Field(None, description="All must be used.")
    forbidden_prompts: Texts | None = Field(None, description="None may be used.")
    required_steps: Texts | None = Field(None, description="As `kind:name`. All must be taken.")
    forbidden_steps: Texts | None = Field(None, description="As `kind:name`. None may be taken.")
    order: Texts | None = Field(
        None, description="Steps, as `kind:name` or a tool's name, in order. Others may intervene."
    )
    max_steps: Annotated[int, Field(ge=0)] | None = Field(
        None, description="The most tool, model and delegate steps."
    )


class TurnCheck(Model):
    """What the agent must do in reply to one user message."""

    turn: Annotated[int, Field(ge=0)] = Field(description="Counts user messages from 0.")
    tools: Texts | None = Field(None, description="All must be called in that turn.")
    skills: Texts | None = Field(None, description="All must be used in that turn.")
    contains: Texts | None = Field(None, description="The reply holds this, or one of these.")


class GroundingCheck(Model):
    """The answer must rest on the evidence that the agent reports."""

    terms: Texts | None = Field(
        None, description="All must be in the evidence. By default, the case's `required_terms`."
    )
    selected: bool = Field(False, description="Count only evidence that is marked `selected`.")
    min_overlap: Share = Field(
        0.5, description="With no terms: the share of the answer's words that must be there."
    )


class PlanCheck(Model):
    """The structured output is a plan: a list of steps, alone or under `steps`."""

    components: Texts | None = Field(None, description="All must be in the plan.")
    forbidden: Texts | None = Field(None, description="None may be in it.")
    known: Texts | None = Field(None, description="A plan that has any other is not valid.")


class RetrievalCheck(Model):
    """The evidence, or else the structured output, is a ranked list of documents."""

    relevant: Texts = Field(description="The ids or paths of those that should be found.")
    k: Annotated[int, Field(ge=1)] | None = Field(None, description="Count only the first k.")
    min_recall: Share = Field(1, description="The share that must be found to pass.")
