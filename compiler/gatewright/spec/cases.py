"""A case and its checks, as written."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from gatewright.spec.base import Model, Name, Text, Texts

Weights = dict[str, Annotated[float, Field(ge=0)]]


class NumberCheck(Model):
    """A number and how far from it an answer may be."""

    value: float = Field(allow_inf_nan=False, description="The right number.")
    tolerance: Annotated[float, Field(ge=0)] = Field(0, description="Allowed distance.")
    relative_tolerance: Annotated[float, Field(ge=0)] = Field(
        0, description="Allowed distance as a share of `value`. The larger allowance counts."
    )


class Checks(Model):
    """Scorers by name, each with what it looks for."""

    contains: Texts | None = Field(
        None,
        description="The output contains this text, or one of these, ignoring case and at word "
        "boundaries.",
    )
    equals: Texts | dict[str, JsonValue] | None = Field(
        None,
        description="The output is exactly this text, or one of these, apart from white space "
        "around it. A mapping is compared with the structured output.",
    )
    regex: Texts | None = Field(
        None, description="This regular expression, or one of these, is found in the output."
    )
    number: float | NumberCheck | None = Field(
        None, description="The last number in the output is this one."
    )
    required_terms: Texts | None = Field(
        None, description="The output contains all of these. The value is the share found."
    )
    forbidden_terms: Texts | None = Field(None, description="The output contains none of these.")
    json_schema: Name | dict[str, JsonValue] | None = Field(
        None,
        description="The structured output, or else the output read as JSON, fits this JSON "
        "Schema, given in place or as a path.",
    )
    required_tools: Texts | None = Field(
        None, description="The agent called all of these tools. The value is the share called."
    )
    forbidden_tools: Texts | None = Field(None, description="The agent called none of these tools.")


class Turn(Model):
    """One earlier message of a conversation."""

    role: Literal["system", "developer", "user", "assistant", "tool"] = Field(
        description="Who spoke."
    )
    content: Text | list[JsonValue] | None = Field(None, description="What was said.")
    name: str | None = Field(None, description="The speaker's name.")
    tool_calls: list[JsonValue] | None = Field(None, description="Calls made in this turn.")
    tool_call_id: str | None = Field(None, description="The call that this turn answers.")


class CaseEntry(Model):
    """One input with its checks."""

    id: Text | None = Field(
        None, description="Unique in the eval. By default it is derived from the input."
    )
    input: JsonValue = Field(
        None,
        description="Text, a message list or any JSON value. By default, the last of `turns`.",
    )
    expected: Texts | None = Field(
        None, description="The answer to find in the output, or several accepted answers."
    )
    rubric: Texts | None = Field(None, description="Criteria in prose. Kept, but not graded.")
    tags: Texts | None = Field(None, description="Labels for selection and for gate rules.")
    turns: list[Turn] = Field(
        default_factory=list, description="The conversation before the input."
    )
    checks: Checks | list[Checks] = Field(
        default_factory=list, description="Checks beside `expected`."
    )
    weights: Weights = Field(
        default_factory=dict, description="Weights by metric, over those of the eval."
    )
    min_trials: Annotated[int, Field(ge=1, le=1000)] = Field(
        1, description="The fewest trials of this case, except under a deterministic gate."
    )
    metadata: dict[str, JsonValue] = Field(
        default_factory=dict, description="Free-form. Never shown to the agent."
    )
