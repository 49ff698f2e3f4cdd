"""The Project's settings for `gatewright lint`."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Model, Name, Text
from gatewright.spec.diagnostics import Code, Severity

Length = Annotated[int, Field(ge=0)]

# Errors break a skill or an agent. Warnings are house style.
LINT_RULES: dict[Code, Severity] = {
    Code.AGENT_CYCLE: "error",
    Code.BAD_CONTRACT: "error",
    Code.BAD_FRONT_MATTER: "error",
    Code.BROKEN_LINK: "error",
    Code.DUPLICATE_NAME: "error",
    Code.UNKNOWN_SUB_AGENT: "error",
    Code.UNRESOLVED_PRELOAD: "error",
    Code.BODY_TOO_LONG: "warning",
    Code.DESCRIPTION_DUPLICATE: "warning",
    Code.DESCRIPTION_FILLER: "warning",
    Code.DESCRIPTION_FIRST_PERSON: "warning",
    Code.DESCRIPTION_NO_TRIGGER: "warning",
    Code.DESCRIPTION_TOO_LONG: "warning",
    Code.DESCRIPTION_TOO_SHORT: "warning",
    Code.MISSING_SECTION: "warning",
    Code.NOT_A_SUB_AGENT: "warning",
    Code.PLACEHOLDER: "warning",
    Code.UNKNOWN_IDENTIFIER: "warning",
    Code.UNMENTIONED_SUB_AGENT: "warning",
    Code.UNRESOLVED_CALL: "warning",
}


class LintSettings(Model):
    """Which skills and agents are linted, and by which rules."""

    paths: list[Name] = Field(
        [], description="Files and folders. By default, the project's folder."
    )
    exclude: list[Name] = Field([], description="Patterns to leave out, as in .gitignore.")
    strict: bool = Field(False, description="Whether warnings fail the check too.")
    rules: dict[str, Literal["off", "warning", "error"]] = Field(
        {}, description="The severity of any rule: `{body-too-long: off}`."
    )
    identifiers: list[Text] = Field([], description="Backticked names to take as known.")
    skill_sections: list[Name] = Field([], description="Headings that every skill must have.")
    agent_sections: list[Name] = Field([], description="Headings that every agent must have.")
    min_description: Length = Field(20, description="In characters.")
    max_description: Length = Field(200, description="In characters.")
    max_skill_body: Length = Field(6000, description="In characters.")
    max_agent_body: Length = Field(4000, description="In characters.")
