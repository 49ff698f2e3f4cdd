"""The Experiment manifest."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from gatewright.spec.base import Id, Model, Name
from gatewright.spec.gate import Trials
from gatewright.spec.models import Mode

Design = Literal["matrix", "ablate", "factorial", "optimize"]


class ExperimentManifest(Model):
    """Several arms of a target on one eval, each compared with a control."""

    kind: Literal["Experiment"] = Field(description="The kind of manifest.")
    id: Id = Field(description="Unique among experiments. It names the nox session.")
    description: str | None = Field(None, description="A note for readers.")
    design: Design = Field("matrix", description="How the arms are chosen and compared.")
    target: Id = Field(description="The id of the agent or workload to vary.")
    eval: Id = Field(description="The id of the eval to run each arm on.")
    vary: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = Field(
        {},
        description="The levels of each factor: `target`, `model`, `prompt_variant`, "
        "`temperature`, `max_tokens`, `parameters.KEY`, `env.NAME`, or a surface such as "
        "`tool:search`, which is `on` or `off`.",
    )
    surfaces: list[Name] = Field(
        [], description="For `ablate`: the surfaces, or kinds of them. By default, all."
    )
    trials: Trials | None = Field(None, description="Trials of each case in each arm.")
    budget: Annotated[int, Field(ge=1, le=10**9)] | None = Field(
        None, description="For `optimize`: the most trials in all. By default, 60 for each case."
    )
    split: Name = Field("full", description="The cases to use. Finalists always get them all.")
    mode: Mode | None = Field(None, description="By default, the target's `default_mode`.")
