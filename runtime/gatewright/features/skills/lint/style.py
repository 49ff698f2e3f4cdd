"""The rules on how one definition is written: its description, its sections and its length."""

import re

from gatewright.compiler.definitions.definition import Definition, DefinitionKind
from gatewright.compiler.problems import Problems
from gatewright.features.skills.lint.specification import MAX_BODY_LINES, MAX_DESCRIPTION_LENGTH
from gatewright.spec.diagnostics import Code, Location
from gatewright.spec.lint import LintSettings

_FILLER = re.compile(
    r"(?i)(?:this|the) (?:skill|agent|sub-?agent|component|tool|file|pipeline)\b|an?(?= )"
)
_PRONOUN = re.compile(r"\b(?:I(?:'m|'ll)?(?= [a-z])|[Ww]e(?= )|[Mm]y(?= )|[Oo]ur(?= ))|^Your?\b")
# What a description quotes are the user's words, which may be in the first person.
_QUOTED = re.compile(r"(?s)<example>.*|\"[^\"]*\"|“[^”]*”|`[^`]*`|(?<!\w)'.*?'(?!\w)")
_INLINE_CODE = re.compile(r"`[^`]*`")
_PLACEHOLDER = re.compile(r"\[TODO:[^\]\n]*\]?")

_WITH_ARTICLE: dict[DefinitionKind, str] = {"skill": "a skill", "agent": "an agent"}
_MIN_DESCRIPTION_LENGTH = 20
_CHARACTERS_SEARCHED_FOR_PRONOUNS = 5000


def check_style(definition: Definition, settings: LintSettings, problems: Problems) -> None:
    """Check the front matter, the body, and that no placeholder is left."""
    _check_front_matter(definition, settings, problems)
    _check_body(definition, settings, problems)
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
    least = (
        _MIN_DESCRIPTION_LENGTH if settings.min_description is None else settings.min_description
    )
    if length < least:
        message = f"the description has {length:,} characters, under {least:,}"
        hint = "say what it does, and when"
        problems.warning(Code.DESCRIPTION_TOO_SHORT, location, message, hint)
    is_skill = definition.kind == "skill"
    limit = settings.max_description
    if limit is None and is_skill:
        limit = MAX_DESCRIPTION_LENGTH
    if limit is not None and length > limit:
        is_invalid = is_skill and length > MAX_DESCRIPTION_LENGTH
        report = problems.error if is_invalid else problems.warning
        message = f"the description has {length:,} characters, over {limit:,}"
        hint = "every request carries it, so move detail into the body"
        report(Code.DESCRIPTION_TOO_LONG, location, message, hint)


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


def _check_body(definition: Definition, settings: LintSettings, problems: Problems) -> None:
    start = _start_of_body(definition)
    if start is None:
        location = definition.source.location(max(definition.front_matter.length - 1, 0))
        hint = "write its instructions"
        problems.warning(Code.MISSING_SECTION, location, "the body is empty", hint)
        return

    _check_body_length(definition, start, settings, problems)
    sections = settings.skill_sections if definition.kind == "skill" else settings.agent_sections
    for name in sections:
        if not any(name.casefold() in heading for heading in definition.prose.sections):
            message = f"there is no section `{name}`"
            problems.warning(Code.MISSING_SECTION, start, message, f"add `## {name}`")


def _check_body_length(
    definition: Definition, start: Location, settings: LintSettings, problems: Problems
) -> None:
    """Hold the body to the project's limit or, on request, a skill's to the specification's."""
    is_skill = definition.kind == "skill"
    limit = settings.max_skill_body if is_skill else settings.max_agent_body
    length = len(definition.body)
    unit = "characters"
    if limit is None and is_skill and Code.BODY_TOO_LONG in settings.rules:
        limit = MAX_BODY_LINES
        length = definition.body.count("\n") + 1
        unit = "lines"
    if limit is not None and length > limit:
        kind = _WITH_ARTICLE[definition.kind]
        message = f"the body has {length:,} {unit}, over {limit:,} for {kind}"
        hint = "move detail into files under references/" if is_skill else "move detail into skills"
        problems.warning(Code.BODY_TOO_LONG, start, message, hint)


def _start_of_body(definition: Definition) -> Location | None:
    source = definition.source
    for line_number in range(definition.front_matter.length, len(source.lines)):
        if source.lines[line_number].strip():
            return source.location(line_number)
    return None


def _check_placeholders(definition: Definition, problems: Problems) -> None:
    source = definition.source
    locations = []
    for line_number, line in enumerate(source.lines):
        if line_number in definition.prose.code_lines:
            continue
        without_code = _INLINE_CODE.sub(lambda code: " " * len(code[0]), line)
        for placeholder in _PLACEHOLDER.finditer(without_code):
            locations.append(source.location(line_number, placeholder.start(), len(placeholder[0])))
    if not locations:
        return
    message = "this is still to write"
    if len(locations) > 1:
        message += f", as are {len(locations) - 1} more"
    problems.warning(Code.PLACEHOLDER, locations[0], message, "fill it in")
