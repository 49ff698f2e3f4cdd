"""A conversation in which the runtime plays the user, and the policy that its route is held to."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from gatewright.spec.base import Amount, Model, Name, Share, Text, Texts

Strategy = Literal["direct", "alternative", "recovery", "exploration", "efficient", "thorough"]
Count = Annotated[int, Field(ge=0)]
DialogueMetric = Literal[
    "goal_achievement",
    "route_validity",
    "route_optimality",
    "user_burden",
    "efficiency",
    "process_alignment",
]
RouteMetric = Literal[
    "route_correctness", "policy_fit", "route_optimality", "user_burden", "efficiency"
]
ComparisonMetric = Literal[DialogueMetric, "user_satisfaction"]

# What a route's condition may name, beside the policy's signals.
FACTS = (
    "goal_achieved",
    "matched_path_id",
    "novel_valid_path",
    "turn_count",
    "clarification_count",
    "errors_present",
    "tool_outage_detected",
    "tools_used",
    "prompts_used",
    "mcps_used",
)


class PathTurn(Model):
    """What the user says, or what the agent's reply must be like."""

    role: Literal["user", "assistant"] = Field(description="Who speaks.")
    content: Text | None = Field(None, description="The user's line, or a model reply.")
    expected: Texts | None = Field(
        None, description="A phrase of the reply, or several accepted. By default, `content`."
    )


class DialoguePath(Model):
    """One way to the goal."""

    path_id: Name = Field(description="Unique in the dialogue.")
    strategy: Strategy = Field("direct", description="What `path-compare` groups it under.")
    turns: Annotated[list[PathTurn], Field(min_length=1)] = Field(
        description="User and assistant in turn, starting with the user."
    )
    expected_outcome: Text | None = Field(None, description="Such as `resolved` or `escalated`.")
    success_criteria: Texts | None = Field(
        None, description="Phrases that show the goal was reached by a route not declared."
    )


class Route(Model):
    """A way through the dialogue, when it is apt, and what it involves."""

    id: Name = Field(description="Unique in the policy.")
    path_id: Name | None = Field(None, description="The path that it takes.")
    strategy: Strategy | None = Field(None, description="With no path: any path of this strategy.")
    when: Text | None = Field(None, description="A condition on the signals and the dialogue.")
    quality_weight: Share = Field(
        1, description="The highest of the routes that apply is the best."
    )
    reason: str | None = Field(None, description="Why it is, or is not, acceptable.")
    required_tools: Texts | None = Field(None, description="All are called.")
    forbidden_tools: Texts | None = Field(None, description="None is called.")
    required_terms: Texts | None = Field(None, description="All are in the replies.")
    forbidden_terms: Texts | None = Field(None, description="None is in the replies.")
    literal: bool = Field(False, description="Look for the terms exactly as they are written.")
    required_prompts: Texts | None = Field(None, description="All are used.")
    forbidden_prompts: Texts | None = Field(None, description="None is used.")
    required_mcps: Texts | None = Field(None, description="All are used.")
    forbidden_mcps: Texts | None = Field(None, description="None is used.")
    max_user_turns: Count | None = Field(None, description="The most user messages.")
    max_clarifications: Count | None = Field(
        None, description="The most questions put to the user."
    )


class RoutePolicy(Model):
    """Which routes are right in this case's situation."""

    route_policy_version: Annotated[int, Field(ge=1, le=1, strict=True)] | Literal["1", "v1"] = (
        Field(1, description="The policy's format.")
    )
    signals: dict[str, JsonValue] = Field({}, description="Facts of the case, for conditions.")
    routes: list[Route] = Field([], description="The acceptable ones.")
    invalid_routes: list[Route] = Field(
        [], description="A dialogue fails if one's condition holds and it fits all that one says."
    )
    weights: dict[RouteMetric, Amount] = Field({}, description="Of the route score's parts.")


class Dialogue(Model):
    """With `paths`, the user's lines are those. Without, the eval's `user` model speaks."""

    goal: Text | None = Field(None, description="What the user wants.")
    success_criteria: Texts | None = Field(None, description="Phrases that show it was reached.")
    paths: list[DialoguePath] = Field(
        [], description="The first that fits the replies is followed."
    )
    play: Literal["first", "each"] = Field(
        "first", description="`each` makes a case of every path, in which that path comes first."
    )
    persona: str | None = Field(None, description="Who a model plays, and what that user knows.")
    max_turns: Annotated[int, Field(ge=1, le=100)] = Field(
        8, description="The most user messages, where a model plays the user."
    )
    route_policy: RoutePolicy | None = Field(None, description="Which routes are right.")
    scoring_weights: dict[DialogueMetric, Amount] = Field({}, description="Of the score's parts.")
    comparison_metrics: dict[ComparisonMetric, Amount] = Field(
        {}, description="The weights by which `path-compare` ranks strategies."
    )


class Review(Model):
    """A decision on a route that no path declares."""

    route: Text = Field(description="Its signature, as reports give it.")
    decision: Literal["approve", "reject"] = Field(description="Whether it passes.")
    reason: str | None = Field(None, description="Why.")


class CaseRoutes(Model):
    """Additions to one case's dialogue."""

    route_policy: RoutePolicy | None = Field(None, description="For a dialogue that has none.")
    paths: list[DialoguePath] = Field([], description="More paths.")
    routes: list[Route] = Field([], description="More routes of its policy.")
    reviews: list[Review] = Field([], description="Decisions on novel routes.")


class Routes(Model):
    """What `route-policy draft --apply` and `route-policy review` have added to an eval."""

    format: Literal[1] = Field(description="The format of this file.")
    cases: dict[str, CaseRoutes] = Field({}, description="By case id.")
