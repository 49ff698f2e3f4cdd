"""The cases that a command has drafted, and the turning of a brief's examples into cases.

A case is kept only if a right answer can pass it, and an empty one or an echo cannot.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.compiler.drafts import DraftMapping, as_id, without_empty_values
from gatewright.compiler.plan import Plan
from gatewright.features.authoring.briefs import all_examples
from gatewright.runtime.matching.words import content_words, fold, has_phrase
from gatewright.spec.base import as_list
from gatewright.spec.brief import BriefManifest, Example, Scenario
from gatewright.spec.cases import Turn
from gatewright.spec.diagnostics import listed

# Nobody would give a longer answer word for word.
_MOST_EXPECTED_WORDS = 12
_WORDS_IN_ID = 6


class RejectedInput(NamedTuple):
    """An input that became no case."""

    input: str
    reason: str


@dataclass
class NewCases:
    """The cases that were drafted, and what became of the attempts that gave none."""

    cases: list[DraftMapping] = field(default_factory=list)
    left_out: list[RejectedInput] = field(default_factory=list)
    # Why the Project's writer gave no reply, once for each time.
    writer_failures: list[str] = field(default_factory=list)

    def leave_out(self, input: str, reason: str) -> None:
        """Record why an input became no case."""
        self.left_out.append(RejectedInput(input, reason))

    def ids(self) -> list[str]:
        """Return the ids that the cases have taken."""
        return [str(case["id"]) for case in self.cases]


class CaseDrafter:
    """Turns examples into cases for a brief's target, and collects them in `new`."""

    def __init__(self, plan: Plan, brief: BriefManifest) -> None:
        self.brief = brief
        self.target = plan.target(brief.target)
        self.new = NewCases()
        self._has_judge = has_project_judge(plan)
        self._conversations: set[str] = set()

    def add_brief_examples(self) -> list[Example]:
        """Add a case for each sound example of the brief, and return those examples."""
        kept = []
        for example in all_examples(self.brief):
            tag = "scenario" if isinstance(example, Scenario) else "example"
            if self.add(example, tag):
                kept.append(example)
        return kept

    def add(self, example: Example, tag: str) -> bool:
        """Add the example as a case, or record why it is left out. Tell whether it was added."""
        phrases = _literal_phrases(example)
        rubric = self._rubric(example)
        conversation = _conversation_key(example)
        if conversation in self._conversations:
            flaw: str | None = "another case asks the same"
        else:
            flaw = self._why_it_cannot_pass(example, phrases)
            flaw = flaw or _why_it_cannot_fail(example, phrases, rubric)
        if flaw:
            self.new.leave_out(example.input, flaw)
            return False
        self._conversations.add(conversation)
        self.new.cases.append(self._as_case(example, phrases, rubric, tag))
        return True

    def _rubric(self, example: Example) -> list[str]:
        """Return what a judge is to check, where no short phrase shows a right answer."""
        if not self._has_judge or _literal_phrases(example):
            return []
        answers = _expected_answers(example)
        if answers:
            return [f"The answer says, in any words: {answers[0]}"]
        criteria = [f"The answer serves this goal: {self.brief.goal}"]
        for signal in self.brief.worse_signals:
            criteria.append(f"The answer does not show this fault: {signal}")
        return criteria

    def _why_it_cannot_pass(self, example: Example, phrases: Sequence[str]) -> str | None:
        if not example.input.strip():
            return "it asks nothing"
        undeclared = self._undeclared_tools(example)
        if undeclared:
            return f"the target does not declare the tool {listed(undeclared)}"
        forbidden = as_list(example.forbidden)
        if phrases and all(_has_any(phrase, forbidden) for phrase in phrases):
            return "what it expects is also forbidden"
        return None

    def _undeclared_tools(self, example: Example) -> list[str]:
        required = set(as_list(example.tools))
        for part in self.target.parts:
            if part.enabled("mcp"):
                return []  # A server may offer any tool.
            required -= {tool.name for tool in part.enabled("tool")}
        return sorted(required)

    def _as_case(
        self, example: Example, phrases: list[str], rubric: Sequence[str], tag: str
    ) -> DraftMapping:
        name = example.id or "-".join(content_words(example.input)[:_WORDS_IN_ID])
        case = {
            "id": as_id(name, self.new.ids()),
            "turns": [turn.model_dump(exclude_none=True) for turn in _history(example)],
            "input": example.input,
            "expected": phrases[0] if len(phrases) == 1 else phrases,
            "rubric": [as_criterion(text) for text in rubric],
            "checks": without_empty_values(
                {"required_tools": example.tools, "forbidden_terms": example.forbidden}
            ),
            "tags": [tag],
        }
        return without_empty_values(case)


def has_project_judge(plan: Plan) -> bool:
    """Tell whether the Project names a judge, which every eval can then use."""
    project = plan.manifests.project
    return bool(project and project.manifest.judge)


def as_criterion(text: str) -> str:
    """Return the text as a line of a rubric, in which `{{` would otherwise start a variable."""
    return text.replace("{{", "\\{{")


def _why_it_cannot_fail(
    example: Example, phrases: Sequence[str], rubric: Sequence[str]
) -> str | None:
    """Return why the checks would let a wrong answer through, if they would."""
    most = _MOST_EXPECTED_WORDS
    if rubric:
        return None
    if _expected_answers(example) and not phrases:
        return f"its `expected` has over {most} words, and the Project has no `judge`"
    if example.tools:
        return None
    if not phrases:
        return f"it needs an `expected` of up to {most} words, `tools`, or a Project `judge`"
    if _has_any(example.input, phrases):
        return "repeating the input would pass it"
    return None


def _expected_answers(example: Example) -> list[str]:
    return [text for text in as_list(example.expected) if text.strip()]


def _literal_phrases(example: Example) -> list[str]:
    """Return the expected answers, if all of them are short enough to be found word for word."""
    answers = _expected_answers(example)
    if any(len(text.split()) > _MOST_EXPECTED_WORDS for text in answers):
        return []
    return answers


def _has_any(text: str, phrases: Sequence[str]) -> bool:
    return any(has_phrase(fold(text), phrase) for phrase in phrases)


def _history(example: Example) -> list[Turn]:
    return example.turns if isinstance(example, Scenario) else []


def _conversation_key(example: Example) -> str:
    """Return a text that is equal for two examples that ask the same."""
    messages = [str(turn.content) for turn in _history(example)]
    return fold(" ".join([*messages, example.input]))
