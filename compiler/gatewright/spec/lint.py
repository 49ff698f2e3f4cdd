"""The Project's settings for `gatewright lint`."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Model, Name, Text
from gatewright.spec.diagnostics import Code, Diagnostic

Length = Annotated[int, Field(ge=0)]

RuleSeverity = Literal["off", "warning", "error"]

# Errors break a skill or an agent, and warnings are likely slips. Matters of taste are off.
LINT_RULES: dict[str, RuleSeverity] = {
    Code.AGENT_CYCLE: "error",
    Code.BAD_CONTRACT: "error",
    Code.BAD_FRONT_MATTER: "error",
    Code.BAD_NAME: "error",
    Code.BROKEN_LINK: "error",
    Code.DESCRIPTION_TOO_LONG: "error",
    Code.DUPLICATE_NAME: "error",
    Code.NAME_MISMATCH: "error",
    Code.UNKNOWN_SUB_AGENT: "error",
    Code.UNRESOLVED_PRELOAD: "error",
    Code.DESCRIPTION_DUPLICATE: "warning",
    Code.DESCRIPTION_NO_TRIGGER: "warning",
    Code.MISSING_SECTION: "warning",
    Code.NOT_A_SUB_AGENT: "warning",
    Code.PLACEHOLDER: "warning",
    Code.UNKNOWN_IDENTIFIER: "warning",
    Code.UNMENTIONED_SUB_AGENT: "warning",
    Code.UNRESOLVED_CALL: "warning",
    Code.BODY_TOO_LONG: "off",
    Code.DESCRIPTION_FILLER: "off",
    Code.DESCRIPTION_FIRST_PERSON: "off",
    Code.DESCRIPTION_TOO_SHORT: "off",
}


class LintSettings(Model):
    """Which skills and agents are linted, and by which rules."""

    paths: list[Name] = Field(
        [], description="Files and folders. By default, the project's folder."
    )
    exclude: list[Name] = Field([], description="Patterns to leave out, as in .gitignore.")
    strict: bool = Field(False, description="Whether warnings fail the check too.")
    rules: dict[str, RuleSeverity] = Field(
        {}, description="The severity of any rule: `{body-too-long: warning}`."
    )
    identifiers: list[Text] = Field([], description="Backticked names to take as known.")
    skill_sections: list[Name] = Field([], description="Headings that every skill must have.")
    agent_sections: list[Name] = Field([], description="Headings that every agent must have.")
    min_description: Length | None = Field(
        None, description="In characters. Setting it switches `description-too-short` on."
    )
    max_description: Length | None = Field(
        None, description="In characters. By default a skill's may have 1,024, and an agent's any."
    )
    max_skill_body: Length | None = Field(
        None, description="In characters. Setting it switches `body-too-long` on for skills."
    )
    max_agent_body: Length | None = Field(
        None, description="In characters. Setting it switches `body-too-long` on for agents."
    )

    def severity_of(self, diagnostic: Diagnostic) -> RuleSeverity:
        """Return how much a finding counts under these settings."""
        code = diagnostic.code
        if code in self.rules:
            return self.rules[code]
        if LINT_RULES.get(code) == "off" and not self._has_limit_for(code):
            return "off"
        return "error" if diagnostic.severity == "error" else "warning"

    def _has_limit_for(self, code: str) -> bool:
        if code == Code.BODY_TOO_LONG:
            return self.max_skill_body is not None or self.max_agent_body is not None
        return code == Code.DESCRIPTION_TOO_SHORT and self.min_description is not None
