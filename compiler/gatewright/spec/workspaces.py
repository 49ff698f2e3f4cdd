"""The workspace of a case, as written."""

import re
from typing import Annotated

from pydantic import Field

from gatewright.spec.base import Model, Name, Text, Variable

# `${project}` is a shell's variable, and `{{project}}` a template's.
FOLDER_PLACEHOLDER = re.compile(r"(?<![${])\{(project|workspace)\}")
PROJECT = "{project}"
DEFAULT_TIMEOUT_SECONDS = 600

Commands = Name | list[Text | list[Text]]


class Workspace(Model):
    """The folder in which each trial works."""

    fixture: Name | list[Name] = Field(
        [],
        alias="from",
        description="The folder or the file that it starts as a copy of. Several are copied over "
        "each other.",
    )
    setup: Commands = Field(
        [], description="Commands to run in it first, each a list of words or a line for `sh`."
    )
    teardown: Commands = Field([], description="Commands to run in it, however the trial ends.")
    env: dict[str, Text] = Field({}, description="Variables of those commands.")
    secrets: list[Variable] = Field([], description="The secret variables that they need.")
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = Field(
        DEFAULT_TIMEOUT_SECONDS, description="Time allowed for each of those commands."
    )
    inherit: bool = Field(True, description="If false, a case takes nothing from its eval's.")


# A path is short for `from`, true for an empty folder, and false for no workspace.
WrittenWorkspace = Name | bool | Workspace

_KEYS = {field.alias or name for name, field in Workspace.model_fields.items()}


def has_workspace_keys(value: object) -> bool:
    """Return whether a value is surely a workspace, and no other data that goes by that name."""
    return isinstance(value, dict) and bool(value) and value.keys() <= _KEYS


def from_project_root(word: str) -> str:
    """Return a word of a command as it would be written without `{project}`, to read its paths."""
    return FOLDER_PLACEHOLDER.sub(lambda found: "." if found[0] == PROJECT else found[0], word)
