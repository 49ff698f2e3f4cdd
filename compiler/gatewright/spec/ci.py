"""The Project's settings for the generated workflows."""

import re
from typing import Annotated

from pydantic import ConfigDict, Field

from gatewright.spec.base import Model, Name, Text, Variable

WORKFLOW_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}\.ya?ml$"
ACTION_PATTERN = r"[\w.-]+/[\w./-]+"
COMMIT_PATTERN = r"[0-9a-f]{40}"
VERSION_PATTERN = r"[\w.+/-]+"

# GitHub refuses variables of the first kind, and the workflows need the others for themselves.
_RESERVED_VARIABLE = re.compile(
    r"(?i)GITHUB_|"
    r"(?:PATH|RUNNER_TEMP|GATEWRIGHT_(?:BASE|REASON|SETUP_LACKED|TASKS|TRIGGER|VARIABLES))$"
)


def can_name_a_variable(name: str) -> bool:
    """Tell whether a workflow can take this variable from the repository's own."""
    return not _RESERVED_VARIABLE.match(name)


class Pin(Model):
    """The commit of an action."""

    commit: Text = Field(description="All 40 digits.")
    version: Text = Field(description="The tag of that commit, such as `v7.0.1`.")


# The actions that the generated workflows use. `model_construct` saves building a validator.
PINS = {
    "actions/cache": Pin.model_construct(
        commit="55cc8345863c7cc4c66a329aec7e433d2d1c52a9", version="v6.1.0"
    ),
    "actions/checkout": Pin.model_construct(
        commit="3d3c42e5aac5ba805825da76410c181273ba90b1", version="v7.0.1"
    ),
    "actions/download-artifact": Pin.model_construct(
        commit="3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", version="v8.0.1"
    ),
    "actions/setup-node": Pin.model_construct(
        commit="820762786026740c76f36085b0efc47a31fe5020", version="v7.0.0"
    ),
    "actions/upload-artifact": Pin.model_construct(
        commit="043fb46d1a93c77aae656e7c1c64a875d1fc6a0a", version="v7.0.1"
    ),
    "astral-sh/setup-uv": Pin.model_construct(
        commit="20cfd1bf945f4377ade1205e4dbc17946fc9a30d", version="v10.0.1"
    ),
}


class SetupStep(Model):
    """A step of your own: a script or an action."""

    model_config = ConfigDict(title="Step")

    name: Name | None = Field(None, description="What the log calls it.")
    run: Name | None = Field(None, description="A bash script, run in the project's folder.")
    uses: Name | None = Field(
        None, description="An action that `ci.actions` pins, or `./PATH` for a local one."
    )
    inputs: dict[str, Text] = Field({}, alias="with", description="The action's inputs.")
    env: dict[str, Text] = Field({}, description="Variables for the step. No secrets.")
    secrets: list[Variable] = Field([], description="Repository secrets, as variables.")


class Dependency(Model):
    """A file to install from, with more to say than its path."""

    path: Name = Field(description="A lock file, or any other entry of `dependencies`.")
    groups: list[Name] = Field([], description="Dependency groups, beside the default ones.")
    extras: list[Name] = Field([], description="Extras of the project.")
    environment: Name | None = Field(
        None, description="The virtual environment that it fills, as an agent's `python` names it."
    )


class CiSettings(Model):
    """How the generated workflows set themselves up."""

    github: bool = Field(
        True, description="Generate the GitHub workflows. Set it to false on another CI system."
    )
    gatewright: Name | None = Field(
        None,
        description="Where CI installs Gatewright from: a `git+https://` URL, the URL of a wheel, "
        "or the path of a wheel or checkout in this repository. "
        "By default, where the running copy came from.",
    )
    dependencies: list[Name | Dependency] = Field(
        [],
        description="What the agents need beside the lock files that are found: other lock files, "
        "requirements files, a `pyproject.toml`, wheels, or package folders (in editable mode).",
    )
    find_locks: bool = Field(
        True, description="Install from the lock files and requirements files that are found."
    )
    python: Text | None = Field(
        None,
        description="The agents' Python version, such as `3.12`. By default their project says.",
    )
    git_token: Variable | None = Field(
        None, description="The repository secret with a token that reads private git repositories."
    )
    git_hosts: dict[str, Variable] = Field(
        {}, description="The secrets with the tokens of other git hosts than GitHub, by host."
    )
    install_secrets: list[Variable] = Field(
        [],
        description="Repository secrets that only the install steps get, as variables, such as "
        "the password of a private index.",
    )
    submodules: bool | None = Field(
        None,
        description="Check out submodules, at every depth. By default, if the project names, "
        "imports or installs a file in one.",
    )
    lfs: bool | None = Field(
        None,
        description="Fetch the files in Git LFS. By default, if a `.gitattributes` in the project, "
        "or above a file that it names, has a rule for LFS.",
    )
    setup: list[SetupStep] = Field(
        [], description="Steps that follow the install, in each job that loads the project."
    )
    runner: Name | Annotated[list[Name], Field(min_length=1)] = Field(
        "ubuntu-latest", description="The label, or labels, of a Linux runner."
    )
    timeout_minutes: Annotated[int, Field(ge=1, le=7200)] = Field(
        360, description="Time allowed for each job that loads the project."
    )
    environment: Name | None = Field(
        None, description="The GitHub environment of the jobs that give an agent secrets."
    )
    schedule: Name = Field(
        "17 3 * * *", description="When gates with the trigger `schedule` run, as cron, in UTC."
    )
    comment: bool = Field(False, description="Keep the summary in one pull-request comment.")
    label: bool | Name = Field(
        False,
        description="Label a pull request that owes a live eval. `true` means `stage:needs-eval`.",
    )
    refresh: bool = Field(True, description="Generate the workflow that refreshes baselines.")
    actions: dict[str, Pin] = Field(
        {},
        description="Pins by action, over the built-in ones. `compile --adopt-pins` writes them.",
    )
    workflow: Annotated[str, Field(pattern=WORKFLOW_PATTERN)] = Field(
        "gatewright.yml",
        description="File name of the check under `.github/workflows/`. The other workflows are "
        "named after it.",
    )
