"""The Project manifest."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Model, Name, Text
from gatewright.spec.budget import Budget

WORKFLOW_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}\.ya?ml$"


class CiSettings(Model):
    """How the generated workflow sets itself up."""

    gatewright: Name | None = Field(
        None,
        description="Where CI installs Gatewright from: a `git+https://` URL, the URL of a wheel, "
        "or the path of a wheel or checkout in this repository. "
        "By default, where the running copy came from.",
    )
    dependencies: list[Name] = Field(
        [],
        description="What the agents need: requirements files, a `pyproject.toml` (its "
        "dependencies only), wheels, or package folders (installed in editable mode).",
    )
    python: Text | None = Field(
        None, description="Python version, such as `3.12`. By default uv chooses."
    )
    workflow: Annotated[str, Field(pattern=WORKFLOW_PATTERN)] = Field(
        "gatewright.yml", description="File name of the workflow under `.github/workflows/`."
    )


class ProjectManifest(Model):
    """Settings of the whole project. Optional, and only in `gatewright.yaml`."""

    kind: Literal["Project"] = Field(description="The kind of manifest.")
    include: list[Name] = Field([], description="More manifest files, as paths or globs.")
    runs_dir: Name = Field(".gatewright/runs", description="The folder that keeps runs.")
    env_files: list[Name] = Field(
        [],
        description="Files of variables for runs, such as `.env`. They may be absent, and never "
        "replace a variable that is set.",
    )
    budget: Budget | None = Field(None, description="Limits on each run.")
    ci: CiSettings = Field(
        default_factory=CiSettings, description="Settings of the generated workflow."
    )
