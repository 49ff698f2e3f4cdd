"""The rules that the skills which a definition preloads or calls exist."""

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.definitions.resolve import report_unresolved_preload
from gatewright.compiler.problems import Problems
from gatewright.features.skills.lint.index import DefinitionIndex
from gatewright.spec.diagnostics import Code, Location, closest

_MAX_CALLS_CHECKED = 50


def check_preloads(definition: Definition, index: DefinitionIndex, problems: Problems) -> None:
    """Report each preloaded skill that is missing. One of another plugin gets only a warning."""
    for preload in definition.preloads:
        if index.has_skill(preload.name, definition):
            continue
        if ":" in preload.name:
            message = f"`{preload.name}` is not here"
            hint = "see that its plugin is installed"
            problems.warning(Code.UNRESOLVED_PRELOAD, preload.place, message, hint)
        else:
            report_unresolved_preload(preload, index.skills, problems)


def check_skill_calls(definition: Definition, index: DefinitionIndex, problems: Problems) -> None:
    """Warn of each called skill that is missing.

    It is no error, since a skill of another plugin, or of the user's own, may well be elsewhere.
    """
    names = list(dict.fromkeys(definition.prose.calls))
    for name in names[:_MAX_CALLS_CHECKED]:
        if ":" in name or index.has_skill(name, definition):
            continue
        message = f"there is no skill `{name}` to call"
        similar = closest(name, index.skills.names)
        hint = f"did you mean `{similar}`?" if similar else "add the skill, or remove the call"
        problems.warning(Code.UNRESOLVED_CALL, _first_mention(definition, name), message, hint)


def _first_mention(definition: Definition, name: str) -> Location:
    source = definition.source
    for line_number in range(definition.front_matter.length, len(source.lines)):
        column = source.lines[line_number].find(name)
        if column >= 0:
            return source.location(line_number, column, len(name))
    return source.location(0, 0, len(name))
