"""The Eval manifest."""

from typing import Literal

from pydantic import Field, JsonValue

from gatewright.spec.base import Id, Model, Name, Text, Texts
from gatewright.spec.cases import Checks, Weights

FULL_SPLIT = "full"


class Fields(Model):
    """What the keys of a case are called in the file. `a.b` reaches into a mapping."""

    id: Name | None = Field(None, description="The field that holds the id.")
    input: Name | None = Field(None, description="The field that holds the input.")
    expected: Name | None = Field(None, description="The field that holds the accepted answers.")
    rubric: Name | None = Field(None, description="The field that holds the rubric.")
    tags: Name | None = Field(None, description="The field that holds the tags.")
    turns: Name | None = Field(None, description="The field that holds the earlier turns.")
    checks: Name | None = Field(None, description="The field that holds the checks.")
    weights: Name | None = Field(None, description="The field that holds the weights.")
    metadata: Name | None = Field(None, description="The field that holds the metadata.")


class TagSplit(Model):
    """A split chosen by tag."""

    tags: Texts = Field(description="Cases with any of these tags.")


class EvalManifest(Model):
    """A set of cases."""

    kind: Literal["Eval"] = Field(description="The kind of manifest.")
    id: Id = Field(description="Unique among evals.")
    description: str | None = Field(None, description="A note for readers.")
    cases: Name | list[JsonValue] = Field(
        description="A list of cases, or the path of a .jsonl, .json, .yaml, .csv or .tsv file."
    )
    fields: Fields | None = Field(
        None, description="Other names for the keys of a case. Unmapped ones become metadata."
    )
    scorer: Literal["contains", "equals", "regex", "number"] = Field(
        "contains", description="The scorer that compares `expected` with the output."
    )
    checks: Checks | list[Checks] = Field([], description="Checks added to every case.")
    weights: Weights = Field(
        {}, description="Weights by metric (`expected`, or a scorer's name). The default is 1."
    )
    splits: dict[str, list[Text] | TagSplit] = Field(
        {}, description="Named subsets, as case ids or by tag. `full` is always every case."
    )
