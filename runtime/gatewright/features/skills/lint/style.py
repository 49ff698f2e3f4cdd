"""The rules on how one definition is written: its description, its sections and its length."""

import re
from collections.abc import Sequence

from gatewright.compiler.definitions.definition import Definition, DefinitionKind
from gatewright.compiler.problems import Problems
from gatewright.spec.diagnostics import Code, Location
from gatewright.spec.lint import LintSettings

_FILLER = re.compile(
    r"(?i)(?:this|the) (?:skill|agent|sub-?agent|component|tool|file|pipeline)\b|an?(?= )"
)
_PRONOUN = re.compile(r"\b(?:I(?:'m|'ll)?(?= [a-z])|[Ww]e(?= )|[Mm]y(?= )|[Oo]ur(?= ))|^Your?\b")
# What a description quotes are the user's words, which may be in the first person.
_QUOTED = re.compile(r"(?s)<example>.*|\"[^\"]*\"|“[^”]*”|`[^`]*`|(?<!\w)'.*?'(?!\w)")
_TRIGGER = re.compile(
    r"(?i)\b(?:when(?:ever)?|trigger\w*|proactively|if (?:the|a|you|someone|asked)"
    r"|(?:used?|useful|invoked?|spawn|call|run|apply|activates?)\b[^.]{0,30}?"
    r"\b(?:for|to|before|after|during|on|if|while))\b"
)
_PLACEHOLDER = re.compile(r"\[TODO:[^\]\n]*\]?")

_WHEN_TO_USE = "When to use"
_WITH_ARTICLE: dict[DefinitionKind, str] = {"skill": "a skill", "agent": "an agent"}
_CHARACTERS_SEARCHED_FOR_PRONOUNS = 5000
# A description with more letters than this outside ASCII is taken not to be English.
_MAX_FOREIGN_LETTERS = 3


def check_style(
    definition: Definition, has_contract: bool, settings: LintSettings, problems: Problems
) -> None:
    """Check the front matter, the body, and that no placeholder is left."""
    _check_front_matter(definition, settings, problems)
    _check_body(definition, has_contract, settings, problems)
    _check_placeholders(definition, problems)


def _check_front_matter(definition: Definition, settings: LintSettings, problems: Problems) -> None:
    # Front matter that is not valid was reported when it was read.
    front = definition.front_matter
    if not front.length:
        if front.is_valid:
            _report_no_front_matter(definition, problems)
    elif definition.description:
        _check_description_length(definition, settings, problems)
        _check_description_wording(definition, problems)
    elif front.is_valid:
        message = "there is no `description` in text, by which a model could choose it"
        hint = "add a line such as `description: Merges PDFs. Use when files must be joined.`"
        problems.error(Code.BAD_FRONT_MATTER, definition.at("description"), message, hint)

    if isinstance(front.values.get("name"), dict | list):
        hint = "write it like `name: pdf-merger`"
        problems.error(Code.BAD_FRONT_MATTER, definition.at("name"), "the `name` is not text", hint)


def _report_no_front_matter(definition: Definition, problems: Problems) -> None:
    # A file of plain instructions can have an agent's name or place, so that is only a warning.
    report = problems.error if definition.kind == "skill" else problems.warning
    kind = _WITH_ARTICLE[definition.kind]
    message = f"there is no front matter, so loaders do not take this for {kind}"
    hint = "start the file with `name` and `description` between two lines `---`"
    report(Code.BAD_FRONT_MATTER, definition.source.location(0), message, hint)


def _check_description_length(
    definition: Definition, settings: LintSettings, problems: Problems
) -> None:
    location = definition.at("description")
    length = len(definition.description)
    if length < settings.min_description:
        message = f"the description has {length:,} characters, under {settings.min_description:,}"
        hint = "say what it does, and when"
        problems.warning(Code.DESCRIPTION_TOO_SHORT, location, message, hint)
    if length > settings.max_description:
        message = f"the description has {length:,} characters, over {settings.max_description:,}"
        hint = "every request carries it, so move detail into the body"
        problems.warning(Code.DESCRIPTION_TOO_LONG, location, message, hint)


def _check_description_wording(definition: Definition, problems: Problems) -> None:
    location = definition.at("description")

    filler = _FILLER.match(definition.description)
    if filler:
        message = f"the description opens with the filler `{filler[0]}`"
        hint = "open with what it does: `Merges…`"
        problems.warning(Code.DESCRIPTION_FILLER, location, message, hint)

    unquoted = _QUOTED.sub('""', definition.description[:_CHARACTERS_SEARCHED_FOR_PRONOUNS])
    pronoun = _PRONOUN.search(unquoted)
    if pronoun:
        message = f"the description says `{pronoun[0]}`"
        hint = "write in the third person"
        problems.warning(Code.DESCRIPTION_FIRST_PERSON, location, message, hint)

    if _lacks_trigger(definition):
        message = "the description does not say when it applies"
        problems.warning(Code.DESCRIPTION_NO_TRIGGER, location, message, "add `Use when…`")


def _lacks_trigger(definition: Definition) -> bool:
    """Return whether a model has to choose the definition, and is not told when to."""
    if definition.text("disable-model-invocation") == "true":
        return False
    if _TRIGGER.search(definition.description) or definition.text("when_to_use"):
        return False
    for heading, text in definition.prose.sections.items():
        if text and _WHEN_TO_USE.casefold() in heading:
            return False
    # The pattern knows only English.
    letters = filter(str.isalpha, definition.description)
    return sum(not letter.isascii() for letter in letters) <= _MAX_FOREIGN_LETTERS


def _check_body(
    definition: Definition, has_contract: bool, settings: LintSettings, problems: Problems
) -> None:
    start = _start_of_body(definition)
    if start is None:
        location = definition.source.location(max(definition.front_matter.length - 1, 0))
        hint = "write its instructions"
        problems.warning(Code.MISSING_SECTION, location, "the body is empty", hint)
        return

    if definition.kind == "skill":
        limit = settings.max_skill_body
        hint = "move detail into files under references/"
    else:
        limit = settings.max_agent_body
        hint = "move detail into skills"
    if len(definition.body) > limit:
        kind = _WITH_ARTICLE[definition.kind]
        message = f"the body has {len(definition.body):,} characters, over {limit:,} for {kind}"
        problems.warning(Code.BODY_TOO_LONG, start, message, hint)

    for name in _required_sections(definition, has_contract, settings):
        if not any(name.casefold() in heading for heading in definition.prose.sections):
            message = f"there is no section `{name}`"
            problems.warning(Code.MISSING_SECTION, start, message, f"add `## {name}`")


def _start_of_body(definition: Definition) -> Location | None:
    source = definition.source
    for line_number in range(definition.front_matter.length, len(source.lines)):
        if source.lines[line_number].strip():
            return source.location(line_number)
    return None


def _required_sections(
    definition: Definition, has_contract: bool, settings: LintSettings
) -> Sequence[str]:
    if definition.kind == "agent":
        return settings.agent_sections
    if "skill_sections" in settings.model_fields_set or not definition.description:
        return settings.skill_sections
    if has_contract or _lacks_trigger(definition):
        return [_WHEN_TO_USE]
    # Most public skills say when they apply in the description, and need no such section.
    return []


def _check_placeholders(definition: Definition, problems: Problems) -> None:
    source = definition.source
    locations = []
    for line_number, line in enumerate(source.lines):
        for placeholder in _PLACEHOLDER.finditer(line):
            locations.append(source.location(line_number, placeholder.start(), len(placeholder[0])))
    if not locations:
        return
    message = "this is still to write"
    if len(locations) > 1:
        message += f", as are {len(locations) - 1} more"
    problems.warning(Code.PLACEHOLDER, locations[0], message, "fill it in")
