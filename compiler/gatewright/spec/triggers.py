"""The check of a trigger eval."""

from pydantic import Field

from gatewright.spec.base import Model, Text

SKILL_TRIGGER = "skill_trigger"


class SkillTriggerCheck(Model):
    """Whether a skill should be used. A row of `{query, should_trigger}` is short for this."""

    should_trigger: bool = Field(description="True if it must be used, and false if it must not.")
    skill: Text | None = Field(None, description="Its name. By default, the target's only skill.")
