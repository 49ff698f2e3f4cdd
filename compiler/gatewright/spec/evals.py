"""The Eval manifest."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, JsonValue

from gatewright.spec.agent import StubReply
from gatewright.spec.base import Id, Model, Name, Text, Texts
from gatewright.spec.brief import HumanReview
from gatewright.spec.cases import Checks, Weights
from gatewright.spec.models import ModelSettings
from gatewright.spec.on_demand import OnDemand
from gatewright.spec.trajectories import TrajectoryCheck
from gatewright.spec.workspaces import WrittenWorkspace

FULL_SPLIT = "full"


Bundle = Literal[
    "default", "support_agent", "coding_agent", "retrieval_agent", "router_agent", "release_gate"
]


class Helper(Model):
    """A model that serves an eval: as its judge, by playing its users, or by writing for it."""

    model: Name | ModelSettings = Field(description="An alias, or the model's settings.")
    instructions: str | None = Field(None, description="Added to what it is told.")
    stub: list[StubReply] = Field([], description="Its replies in the mode `stub`.")
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = Field(
        60, description="Time allowed for one reply."
    )


class Fields(Model):
    """What the keys of a case are called in the file. `a.b` reaches into a mapping."""

    id: Name | None = Field(None, description="The field that holds the id.")
    input: Name | None = Field(None, description="The field that holds the input.")
    expected: Name | None = Field(None, description="The field that holds the accepted answers.")
    rubric: Name | None = Field(None, description="The field that holds the rubric.")
    tags: Name | None = Field(None, description="The field that holds the tags.")
    turns: Name | None = Field(None, description="The field that holds the earlier turns.")
    checks: Name | None = Field(None, description="The field that holds the checks.")
    expected_calls: Name | None = Field(None, description="The field that holds the tool calls.")
    dialogue: Name | None = Field(None, description="The field that holds the dialogue.")
    files: Name | None = Field(None, description="The field that holds the paths of files.")
    workspace: Name | None = Field(None, description="The field that holds the workspace.")
    tool_replies: Name | None = Field(None, description="The field that holds canned results.")
    weights: Name | None = Field(None, description="The field that holds the weights.")
    metadata: Name | None = Field(None, description="The field that holds the metadata.")


class TagSplit(Model):
    """A split chosen by tag."""

    tags: Texts = Field(description="Cases with any of these tags.")


class ScorerFile(Model):
    """Scoring as in Agent Workbench."""

    model_config = ConfigDict(title="WorkbenchScorer")

    scorer: Name | None = Field(None, description="Its scorer file. By default, its stock bundle.")
    weights: Weights = Field({}, description="Its suite's `score_weights`.")


class EvalManifest(Model):
    """A set of cases."""

    kind: Literal["Eval"] = Field(description="The kind of manifest.")
    id: Id = Field(description="Unique among evals.")
    description: str | None = Field(None, description="A note for readers.")
    generated: bool = Field(False, description="If true, it is a draft until it is approved.")
    cases: Name | list[JsonValue] = Field(
        description="A list of cases, or the path of a .jsonl, .json, .yaml, .csv or .tsv file."
    )
    added_cases: Name | None = Field(None, description="A file of more. `evals expand` writes it.")
    skill: Text | None = Field(
        None,
        description="The skill that its triggers or tasks are about. By default, the one whose "
        "folder holds the cases.",
    )
    brief: Id | None = Field(None, description="The brief that it was generated from.")
    reviews: OnDemand[list[HumanReview]] = Field([], description="Answers to its checkpoints.")
    workbench: OnDemand[ScorerFile | None] = Field(
        None, description="If given, this judges `expected` and the expectations in `metadata`."
    )
    fields: OnDemand[Fields | None] = Field(
        None, description="Other names for the keys of a case. Unmapped ones become metadata."
    )
    scorer: Literal["contains", "equals", "regex", "number"] = Field(
        "contains", description="The scorer that compares `expected` with the output."
    )
    literal: bool = Field(False, description="Compare `expected` exactly as it is written.")
    workspace: OnDemand[WrittenWorkspace | None] = Field(
        None, description="The folder that each trial of every case works in."
    )
    checks: OnDemand[Checks | list[Checks]] = Field([], description="Checks added to every case.")
    trajectory: OnDemand[TrajectoryCheck | None] = Field(
        None, description="Settings of every `trajectory` check, unless it has its own."
    )
    judge: OnDemand[Helper | None] = Field(
        None, description="Grades rubrics. By default, the Project's."
    )
    user: OnDemand[Helper | None] = Field(
        None, description="Plays the user in dialogues with no paths."
    )
    bundle: Bundle | None = Field(None, description="A named set of weights for groups of checks.")
    weights: Weights = Field(
        {}, description="Weights by metric (`expected`, or a scorer's name). The default is 1."
    )
    splits: dict[str, list[Text] | TagSplit] = Field(
        {}, description="Named subsets, as case ids or by tag. `full` is always every case."
    )

    @property
    def scorer_file(self) -> ScorerFile | None:
        """Return the other tool's scorer that grades each case, if it has one."""
        return self.workbench
