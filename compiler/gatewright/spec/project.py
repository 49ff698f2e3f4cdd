"""The Project manifest."""

from typing import Literal

from pydantic import Field

from gatewright.spec.base import Model, Name
from gatewright.spec.budget import Budget
from gatewright.spec.ci import CiSettings
from gatewright.spec.evals import Helper
from gatewright.spec.lint import LintSettings
from gatewright.spec.models import LiteLlm, ModelSettings
from gatewright.spec.readiness import AssuranceSettings, CheckSettings

DEFAULT_RUNS_DIR = ".gatewright/runs"


class ProjectManifest(Model):
    """Settings of the whole project. Optional, and only in `gatewright.yaml`."""

    kind: Literal["Project"] = Field(description="The kind of manifest.")
    include: list[Name] = Field([], description="More manifest files, as paths or globs.")
    runs_dir: Name = Field(DEFAULT_RUNS_DIR, description="The folder that keeps runs.")
    env_files: list[Name] = Field(
        [],
        description="Files of variables for runs, such as `.env`. They may be absent, and never "
        "replace a variable that is set.",
    )
    budget: Budget | None = Field(None, description="Limits on each run.")
    models: dict[str, ModelSettings] = Field({}, description="Model aliases, for agents to name.")
    litellm: LiteLlm | None = Field(None, description="More aliases, from a LiteLLM file.")
    judge: Helper | None = Field(None, description="The judge of evals that name none.")
    writer: Helper | None = Field(None, description="The model that writes cases and patches.")
    assurance: AssuranceSettings | None = Field(None, description="The policy of evidence packs.")
    check: bool | CheckSettings = Field(
        False, description="Make `gatewright check` a part of the required check."
    )
    lint: bool | LintSettings | None = Field(
        None,
        description="Lint every skill and agent in the required check. By default, only those "
        "that a `definition` brings in.",
    )
    contracts: bool | None = Field(
        None,
        description="Compare versioned contracts in the required check. By default it does, "
        "wherever a gate or `lint` gives the project such a check.",
    )
    tokenizer: Name | None = Field(
        None, description="The path of a `tokenizer.json`. By default, tokens are estimated."
    )
    ci: CiSettings = Field(
        default_factory=CiSettings, description="Settings of the generated workflows."
    )
