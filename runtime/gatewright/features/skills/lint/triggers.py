"""The rule that a model is told when to choose a skill or an agent."""

import re

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.problems import Problems
from gatewright.spec.diagnostics import Code
from gatewright.spec.lint import LintSettings

_CONDITION = (
    r"when(?:ever)?|any ?time|trigger\w*|proactively|always|unless|in case|on (?:request|demand)"
    r"|if (?:the|an?|you|someone|asked|users?|there|it)"
)
_MOMENT = (
    r"before|after|during|while|upon|once|prior to|as soon as|(?:each|every) time"
    r"|(?:at|on) (?:the )?(?:start|end|beginning|each|every)"
)
_INSTRUCTION = (
    r"(?:used?|invoked?|spawn|call|run|load|read|consult|appl(?:y|ies)|activates?)\b"
    r"[^.]{0,30}?\b(?:for|to|on|if|at|in|with|as)"
)
_PURPOSE = r"for (?:\w+ing|any|all|questions|requests|tasks)|useful (?:for|to|in|if)"
_TRIGGER = re.compile(rf"(?i)\b(?:{_CONDITION}|{_MOMENT}|{_INSTRUCTION}|{_PURPOSE})\b")
_TRIGGER_HEADING = re.compile(r"when to (?:use|apply|activate|invoke)|use when|triggers")
_NOT_IMPLICIT = re.compile(r"(?m)^\s*allow_implicit_invocation: *false\b")

_WORD = re.compile(r"[^\W\d_]+")
_ENGLISH_WORD = re.compile(
    r"the|and|of|for|to|with|from|into|that|this|by|or|its?|their|your|using|about"
    r"|help(?:s|ers?)?|utilit(?:y|ies)|stuff|things?|useful|various"
)
# The commonest words of other languages that are written in Latin letters.
_FOREIGN_WORD = re.compile(
    r"l[aeo]s?|de[lrs]?|d[iu]|da[ns]?|e[lnt]?|il|y|une?|una|uma?|para|pour|per|por|con|avec|que"
    r"|die|und|ein\w*|mit|von|het|een|van|voor|og|och|til|af|yang|untuk|ve|na|[iwz]"
)
# These could stand in any description.
_EMPTY_WORD = re.compile(
    rf"{_ENGLISH_WORD.pattern}|an?|as|at|in|on|is|are|can|do|does|you|all|any|many|some|more|other"
    r"|very|really|different|general|powerful|simple|etc|skill|agent|tool|tasks?|handles?"
)
# With this many other words, a description holds enough to match a request against.
_FEWEST_SPECIFIC_WORDS = 7
_FEWEST_SPECIFIC_WORDS_IN_A_LIST = 4


def check_trigger(definition: Definition, settings: LintSettings, problems: Problems) -> None:
    """Warn of a description that does not say when it applies.

    One that is specific says so well enough unless the rule is asked for.
    """
    description = definition.description
    if not _is_english(description) or _has_trigger(definition):
        return
    if _is_specific(description) and Code.DESCRIPTION_NO_TRIGGER not in settings.rules:
        return
    if _is_chosen_by_model(definition):
        message = "the description does not say when it applies"
        location = definition.at("description")
        problems.warning(Code.DESCRIPTION_NO_TRIGGER, location, message, "add `Use when…`")


def _is_specific(description: str) -> bool:
    words = _WORD.findall(description.casefold())
    count = sum(not _EMPTY_WORD.fullmatch(word) for word in words)
    fewest = _FEWEST_SPECIFIC_WORDS_IN_A_LIST if "," in description else _FEWEST_SPECIFIC_WORDS
    return count >= fewest


def _has_trigger(definition: Definition) -> bool:
    if _TRIGGER.search(definition.description):
        return True
    if any(definition.names(key) for key in ("when_to_use", "triggers", "paths")):
        return True
    sections = definition.prose.sections.items()
    return any(text and _TRIGGER_HEADING.search(heading) for heading, text in sections)


def _is_english(text: str) -> bool:
    """Tell whether the text shows more signs of English than of another language."""
    words = _WORD.findall(text.casefold())
    english_signs = sum(bool(_ENGLISH_WORD.fullmatch(word)) for word in words)
    # A terse description may have no sign but its verb, as in "Merges PDF files".
    if words and re.fullmatch("[a-z]{3,}s", words[0]):
        english_signs += 1
    foreign_signs = sum(bool(_FOREIGN_WORD.fullmatch(word)) for word in words)
    foreign_signs += sum(not letter.isascii() for letter in "".join(words))
    return english_signs > foreign_signs


def _is_chosen_by_model(definition: Definition) -> bool:
    """Tell whether neither Claude Code's key nor Codex's leaves it to the user to call."""
    if definition.text("disable-model-invocation") == "true":
        return False
    codex_settings = definition.file.parent / "agents" / "openai.yaml"
    if not codex_settings.is_file():
        return True
    return not _NOT_IMPLICIT.search(codex_settings.read_text("utf-8", "replace"))
