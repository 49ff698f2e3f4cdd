"""The Gate manifest."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Id, Model, Share, Text


class GateManifest(Model):
    """A target, an eval, and the rules by which a change passes."""

    kind: Literal["Gate"] = Field(description="The kind of manifest.")
    id: Id = Field(description="Unique among gates. It names the baseline and the nox sessions.")
    description: str | None = Field(None, description="A note for readers.")
    target: Id = Field(description="The id of the agent to run.")
    eval: Id = Field(description="The id of the eval to run it on.")
    prompt_variant: str | None = Field(None, description="One of the target's `prompt_variants`.")
    deterministic: bool = Field(
        False, description="Run one trial a case and compare with `tolerance`."
    )
    tolerance: Share = Field(
        0.02, description="Deterministic gates: how far a case or a mean may fall."
    )
    min_average_score: Share | None = Field(None, description="The lowest mean score that passes.")
    min_passed_case_delta: int | None = Field(
        None, description="The lowest change in the number of passing cases that passes."
    )
    max_regressed_cases: Annotated[int, Field(ge=0)] = Field(
        0, description="How many single cases may regress."
    )
    must_pass_tags: list[Text] = Field(
        [], description="Cases with any of these tags must pass, whatever the baseline says."
    )
    require_clean_benchmark: bool = Field(
        True, description="Fail when cases or scorers differ from those of the baseline."
    )
    min_coverage: Annotated[float, Field(gt=0, le=1)] = Field(
        1, description="The share of trials that must be measured. Below it the gate is unknown."
    )
