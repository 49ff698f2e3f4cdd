"""The Brief manifest, and the reviews that briefs and evals keep."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Id, Model, Name, Text, Texts
from gatewright.spec.cases import Turn

# Room for a preference, and not for an answer.
MAX_GUIDANCE_LENGTH = 280
Decision = Literal["approve", "reject"]


class HumanReview(Model):
    """What a person said at a checkpoint. `human-review apply` writes these."""

    checkpoint: Name = Field(description="As `human-review list` names it.")
    decision: Decision | None = Field(None, description="For a case, `reject` leaves it out.")
    guidance: Annotated[str, Field(max_length=MAX_GUIDANCE_LENGTH)] | None = Field(
        None, description="For the judge of that case, or the writer of the brief's cases."
    )


class Example(Model):
    """Something that a user asks, and how to know a good answer."""

    id: Text | None = Field(None, description="The id of its case.")
    input: Text = Field(description="What the user says.")
    expected: Texts | None = Field(None, description="A short phrase of any right answer.")
    forbidden: Texts | None = Field(None, description="Phrases that no right answer has.")
    tools: Texts | None = Field(None, description="Tools that must be called.")


class Scenario(Example):
    """An example that comes after some conversation."""

    turns: list[Turn] = Field([], description="What was said before.")


class BriefManifest(Model):
    """What better means for a target. Evals are generated from it."""

    kind: Literal["Brief"] = Field(description="The kind of manifest.")
    id: Id = Field(description="Unique among briefs.")
    target: Id = Field(description="The id of the agent or workload.")
    status: Literal["draft", "final"] = Field("draft", description="`brief finalize` sets it.")
    goal: Text = Field("", description="What the target is for.")
    desired: list[Text] = Field([], description="Behaviours to encourage.")
    worse_signals: list[Text] = Field([], description="Signs that it has got worse.")
    preferred_surfaces: list[Name] = Field([], description="Where changes should be made first.")
    examples: list[Example] = Field([], description="Single questions.")
    scenarios: list[Scenario] = Field([], description="Questions within a conversation.")
    reviews: list[HumanReview] = Field([], description="Answers to its checkpoints.")
