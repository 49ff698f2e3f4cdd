"""The rules that need only one definition: its description, its sections and its length."""

import re

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.problems import Problems
from gatewright.spec.diagnostics import Code
from gatewright.spec.lint import LintSettings

_FILLER = re.compile(
    r"(?i)(?:this|the) (?:skill|agent|sub-?agent|component|tool|file|pipeline)\b|an?(?= )"
)
_PERSON = re.compile(r"\b(?:I(?:'m|'ll)?(?= [a-z])|[Ww]e(?= )|[Mm]y(?= )|[Oo]ur(?= ))|^Your?\b")
# What a description quotes are the user's words.
_QUOTED = re.compile(r"(?s)<example>.*|\"[^\"]*\"|“[^”]*”|`[^`]*`|(?<!\w)'.*?'(?!\w)")
_TRIGGER = re.compile(
    r"(?i)\b(?:when(?:ever)?|trigger\w*|proactively|if (?:the|a|you|someone|asked)"
    r"|(?:used?|useful|invoked?|spawn|call|run|apply|activates?)\b[^.]{0,30}?"
    r"\b(?:for|to|before|after|during|on|if|while))\b"
)
_PLACEHOLDER = re.compile(r"\[TODO:[^\]\n]*\]?")
_WHEN_TO_USE = "when to use"


def check_style(
    each: Definition, has_contract: bool, settings: LintSettings, problems: Problems
) -> None:
    if not each.front.length:
        _report_no_front_matter(each, problems)
    elif each.description:
        _check_description(each, settings, problems)
    elif each.front.is_valid:
        hint = "add a line such as `description: Merges PDFs. Use when files must be joined.`"
        message = "there is no `description` in text, by which a model could choose it"
        problems.error(Code.BAD_FRONT_MATTER, each.at("description"), message, hint)
    if isinstance(each.front.values.get("name"), dict | list):
        hint = "write it like `name: pdf-merger`"
        problems.error(Code.BAD_FRONT_MATTER, each.at("name"), "the `name` is not text", hint)
    _check_body(each, has_contract, settings, problems)

    lines = enumerate(each.source.lines)
    left = [(n, found) for n, line in lines for found in _PLACEHOLDER.finditer(line)]
    for line, found in left[:1]:
        where = each.source.location(line, found.start(), len(found[0]))
        more = f", as are {len(left) - 1} more" if left[1:] else ""
        problems.warning(Code.PLACEHOLDER, where, f"this is still to write{more}", "fill it in")


def _report_no_front_matter(each: Definition, problems: Problems) -> None:
    if each.front.is_valid:
        # A file of plain instructions can have an agent's name or place.
        report = problems.error if each.kind == "skill" else problems.warning
        message = f"there is no front matter, so loaders do not take this for {_a(each)}"
        hint = "start the file with `name` and `description` between two lines `---`"
        report(Code.BAD_FRONT_MATTER, each.source.location(0), message, hint)


def _check_description(each: Definition, settings: LintSettings, problems: Problems) -> None:
    text, at = each.description, each.at("description")
    size = f"the description has {len(text):,} characters"
    if len(text) < settings.min_description:
        message = f"{size}, under {settings.min_description:,}"
        problems.warning(Code.DESCRIPTION_TOO_SHORT, at, message, "say what it does, and when")
    if len(text) > settings.max_description:
        message = f"{size}, over {settings.max_description:,}"
        hint = "every request carries it, so move detail into the body"
        problems.warning(Code.DESCRIPTION_TOO_LONG, at, message, hint)
    if filler := _FILLER.match(text):
        message = f"the description opens with the filler `{filler[0]}`"
        problems.warning(Code.DESCRIPTION_FILLER, at, message, "open with what it does: `Merges…`")
    if person := _PERSON.search(_QUOTED.sub('""', text[:5000])):
        message, hint = f"the description says `{person[0]}`", "write in the third person"
        problems.warning(Code.DESCRIPTION_FIRST_PERSON, at, message, hint)
    if not _has_trigger(each):
        message, hint = "the description does not say when it applies", "add `Use when…`"
        problems.warning(Code.DESCRIPTION_NO_TRIGGER, at, message, hint)


def _has_trigger(each: Definition) -> bool:
    sections = each.prose.sections.items()
    return bool(
        _TRIGGER.search(each.description)
        or each.text("when_to_use")
        or any(text for heading, text in sections if _WHEN_TO_USE in heading)
        # No model chooses it.
        or each.text("disable-model-invocation") == "true"
        # The patterns know only English.
        or sum(c.isalpha() and not c.isascii() for c in each.description) > 3
    )


def _check_body(
    each: Definition, has_contract: bool, settings: LintSettings, problems: Problems
) -> None:
    lines, is_skill = each.source.lines, each.kind == "skill"
    first = next((n for n in range(each.front.length, len(lines)) if lines[n].strip()), None)
    if first is None:
        at, hint = each.source.location(max(each.front.length - 1, 0)), "write its instructions"
        problems.warning(Code.MISSING_SECTION, at, "the body is empty", hint)
        return
    at = each.source.location(first)
    most = settings.max_skill_body if is_skill else settings.max_agent_body
    if len(each.body) > most:
        message = f"the body has {len(each.body):,} characters, over {most:,} for {_a(each)}"
        hint = "move detail into " + ("files under references/" if is_skill else "skills")
        problems.warning(Code.BODY_TOO_LONG, at, message, hint)

    wanted = settings.skill_sections if is_skill else settings.agent_sections
    # Most public skills say when they apply in the description, and need no such section.
    if is_skill and each.description and "skill_sections" not in settings.model_fields_set:
        wanted = ["When to use"] if has_contract or not _has_trigger(each) else []
    for name in wanted:
        if not any(name.casefold() in heading for heading in each.prose.sections):
            message = f"there is no section `{name}`"
            problems.warning(Code.MISSING_SECTION, at, message, f"add `## {name}`")


def _a(each: Definition) -> str:
    return "a skill" if each.kind == "skill" else "an agent"
