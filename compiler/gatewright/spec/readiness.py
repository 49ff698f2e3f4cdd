"""The Project's settings for `gatewright check` and `gatewright assurance`."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Model, Name

# The severities of findings, from the lowest to the highest.
FindingSeverity = Literal["info", "warning", "critical"]
Threshold = Literal["info", "warning", "critical", "none"]


class CheckSettings(Model):
    """What `gatewright check` fails on."""

    fail_on: Threshold = Field("critical", description="The mildest severity that fails it.")
    ignore: list[Name] = Field(
        [], description="Findings to leave out: `CODE`, or `CODE:FILE` for one file."
    )
    max_file_lines: Annotated[int, Field(ge=1)] = Field(500, description="For a target's code.")
    max_function_lines: Annotated[int, Field(ge=1)] = Field(80, description="Likewise.")


class AssuranceSettings(Model):
    """What an evidence pack needs to be `ready`."""

    require_redteam: bool = Field(True, description="If false, it may lack a red-team run.")
    max_failed_attacks: Annotated[int, Field(ge=0)] = Field(0, description="More block it.")
