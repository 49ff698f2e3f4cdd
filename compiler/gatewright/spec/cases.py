"""A case and its checks, as written."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field, JsonValue, ValidatorFunctionWrapHandler, WrapValidator

from gatewright.spec.base import (
    VARIABLE_PATTERN,
    Entrypoint,
    FromPack,
    Model,
    Name,
    Share,
    Text,
    Texts,
    Variable,
)
from gatewright.spec.dialogues import Dialogue
from gatewright.spec.trajectories import (
    GroundingCheck,
    PlanCheck,
    ProcessCheck,
    RetrievalCheck,
    TrajectoryCheck,
    TurnCheck,
)
from gatewright.spec.triggers import SkillTriggerCheck
from gatewright.spec.workspaces import WrittenWorkspace

Weights = dict[str, Annotated[float, Field(ge=0)]]
ExitStatus = Annotated[int, Field(ge=0, le=255)]


def _with_all_digits(written: object, read: ValidatorFunctionWrapHandler) -> float:
    """Read a number as a float, unless it is a whole number that would lose digits in one."""
    number: float = read(written)
    if isinstance(written, int) and Decimal(str(number)) != written:
        return written
    return number


ExpectedNumber = Annotated[float, WrapValidator(_with_all_digits)]


class NumberCheck(Model):
    """A number and how far from it an answer may be."""

    value: Annotated[float, Field(allow_inf_nan=False), WrapValidator(_with_all_digits)] = Field(
        description="The right number."
    )
    tolerance: Annotated[float, Field(ge=0)] = Field(0, description="Allowed distance.")
    relative_tolerance: Annotated[float, Field(ge=0)] = Field(
        0, description="Allowed distance as a share of `value`. The larger allowance counts."
    )


class Negated(Model):
    """A criterion that must not hold."""

    text: Text = Field(alias="not", description="What must not be true of the answer.")


Rubric = Text | Negated | list[Text | Negated]


class CodeCheck(Model):
    """What the scorers that are not Gatewright's own have in common."""

    name: Annotated[str, Field(pattern=VARIABLE_PATTERN)] | None = Field(
        None, description="Its metric. By default, the scorer's own name."
    )
    settings: dict[str, JsonValue] = Field({}, description="Keyword arguments of the function.")
    pass_mark: Share = Field(1, description="What a bare number must reach to pass.")


class PythonCheck(CodeCheck):
    """A scorer of your own."""

    entrypoint: Entrypoint = Field(description="`module:function`, imported from the project root.")


class PackCheck(CodeCheck):
    """A scorer from an installed pack."""

    scorer: FromPack = Field(description="`pack/name`.")


class TextChecks(Model):
    """The checks of a text: an answer, a file, or what a command prints."""

    contains: Texts | None = Field(
        None,
        description="The output contains this text, or one of these, ignoring case and "
        "emphasis, and at word boundaries.",
    )
    equals: Texts | dict[str, JsonValue] | None = Field(
        None,
        description="The output is exactly this text, or one of these, apart from white space "
        "around it, invisible characters and the kind of space or hyphen. A mapping is "
        "compared with the structured output.",
    )
    regex: Texts | None = Field(
        None, description="This regular expression, or one of these, is found in the output."
    )
    number: ExpectedNumber | NumberCheck | None = Field(
        None, description="The boxed or else the last number in the output is this one."
    )
    required_terms: Texts | None = Field(
        None, description="The output contains all of these. The value is the share found."
    )
    forbidden_terms: Texts | None = Field(None, description="The output contains none of these.")
    json_schema: Name | dict[str, JsonValue] | None = Field(
        None,
        description="The structured output, or else the output read as JSON, fits this JSON "
        "Schema, given in place or as a path.",
    )
    literal: bool | None = Field(
        None,
        description="The text checks beside this key compare text exactly as it is written: "
        "with its case, spacing and Markdown, and even inside a word.",
    )


class FileCheck(TextChecks):
    """A path in the workspace, as the agent left it. Its text stands for the output."""

    path: Text = Field(description="From the top of the workspace.")
    exists: bool | None = Field(None, description="Whether anything must be there, or nothing.")
    rubric: Rubric | None = Field(None, description="The judge finds that these hold of its text.")
    name: Variable | None = Field(None, description="Its metric. By default, `file`.")


class CommandCheck(TextChecks):
    """A command to run in the workspace once the agent has ended."""

    run: Annotated[list[Text], Field(min_length=1)] = Field(
        description="The program and its arguments, with no shell."
    )
    add: Name | None = Field(
        None, description="A folder of hidden files, which are copied over the workspace first."
    )
    restore: Name | list[Name] = Field(
        [], description="Paths or patterns to put back first, as they were after the set-up."
    )
    remove: Name | list[Name] = Field([], description="Paths or patterns to delete first.")
    keep: Name | list[Name] = Field(
        [], description="Tests and settings of a test runner that the agent may add or change."
    )
    exit_status: ExitStatus | Annotated[list[ExitStatus], Field(min_length=1)] = Field(
        0, description="The status that passes, or several."
    )
    env: dict[str, Text] = Field({}, description="Variables to set for it. No secrets.")
    secrets: list[Variable] = Field([], description="The secret variables that it needs.")
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = Field(
        60, description="Time allowed for it. One that takes longer fails."
    )
    name: Variable | None = Field(None, description="Its metric. By default, `command`.")


class Checks(TextChecks):
    """Scorers by name, each with what it looks for."""

    command: CommandCheck | None = Field(
        None, description="This command succeeds in the workspace, once the agent has ended."
    )
    file: FileCheck | None = Field(None, description="The agent left this file as described.")
    required_tools: Texts | None = Field(
        None, description="The agent called all of these tools. The value is the share called."
    )
    forbidden_tools: Texts | None = Field(None, description="The agent called none of these tools.")
    trajectory: TrajectoryCheck | None = Field(
        None, description="The agent made these calls, with these arguments, and wasted no step."
    )
    process: ProcessCheck | None = Field(
        None, description="The agent kept to these rules. The value is the share kept."
    )
    per_turn: list[TurnCheck] | None = Field(
        None, description="The agent did these things in these turns of the conversation."
    )
    grounding: bool | GroundingCheck | None = Field(
        None, description="The answer rests on the agent's evidence."
    )
    plan: PlanCheck | None = Field(None, description="The agent made a valid, complete plan.")
    retrieval: RetrievalCheck | None = Field(None, description="The agent found these documents.")
    skill_trigger: SkillTriggerCheck | None = Field(
        None, description="The agent used this skill if it should, and otherwise did not."
    )
    rubric: Rubric | None = Field(
        None, description="The judge finds that all these hold. The value is the share that do."
    )
    python: Entrypoint | PythonCheck | None = Field(None, description="Your own scorer passes it.")
    pack: FromPack | PackCheck | None = Field(None, description="A pack's scorer passes it.")


# The one key of `Checks` that names no scorer, and the scorers that it applies to.
LITERAL = "literal"
TEXT_SCORERS = (
    "contains",
    "equals",
    "regex",
    "required_terms",
    "forbidden_terms",
    "per_turn",
    "grounding",
    "trajectory",
)


class ToolReply(Model):
    """What a tool answers a `provider` or `python` agent in this case."""

    tool: Name = Field(description="The tool.")
    when: dict[str, JsonValue] = Field({}, description="Arguments that the call must have.")
    reply: JsonValue = Field(None, description="Its result.")
    error: Text | None = Field(None, description="Its complaint, in place of a result.")


class ToolFault(Model):
    """Something that goes wrong with a tool in this case."""

    tool: Name = Field("*", description="The tool, or `*` for all.")
    error: Text | None = Field(None, description="It fails, with this complaint.")
    append: Text = Field("", description="Or else it runs, and this is added to its result.")


class Turn(Model):
    """One earlier message of a conversation."""

    role: Literal["system", "developer", "user", "assistant", "tool"] = Field(
        description="Who spoke."
    )
    content: Text | list[JsonValue] | None = Field(None, description="What was said.")
    name: str | None = Field(None, description="The speaker's name.")
    tool_calls: list[JsonValue] | None = Field(None, description="Calls made in this turn.")
    tool_call_id: str | None = Field(None, description="The call that this turn answers.")


class CaseEntry(Model):
    """One input with its checks."""

    id: Text | None = Field(
        None, description="Unique in the eval. By default it is derived from the input."
    )
    input: JsonValue = Field(
        None,
        description="Text, a message list or any JSON value. By default, the last of `turns`.",
    )
    expected: Texts | None = Field(
        None, description="The answer to find in the output, or several accepted answers."
    )
    rubric: Rubric | None = Field(None, description="Criteria in prose, for the eval's judge.")
    expected_calls: list[JsonValue] | None = Field(
        None, description="Short for a `trajectory` check with these."
    )
    tags: Texts | None = Field(None, description="Labels for selection and for gate rules.")
    turns: list[Turn] = Field(
        default_factory=list, description="The conversation before the input."
    )
    dialogue: Dialogue | None = Field(None, description="How the user goes on after each reply.")
    files: Name | list[Name] = Field(
        default_factory=list, description="Images and other files for the agent, as paths or globs."
    )
    workspace: WrittenWorkspace | None = Field(
        None, description="The folder that each trial works in, on top of the eval's."
    )
    tool_replies: list[ToolReply] = Field(
        default_factory=list,
        description="Canned results of tools. The first that fits a call is used.",
    )
    tool_faults: list[ToolFault] = Field(
        default_factory=list, description="For a `provider` or `python` agent."
    )
    checks: Checks | list[Checks] = Field(
        default_factory=list, description="Checks beside `expected`."
    )
    weights: Weights = Field(
        default_factory=dict, description="Weights by metric, over those of the eval."
    )
    min_trials: Annotated[int, Field(ge=1, le=1000)] = Field(
        1, description="The fewest trials of this case in a run, a check or a baseline."
    )
    metadata: dict[str, JsonValue] = Field(
        default_factory=dict, description="Free-form. Never shown to the agent."
    )
