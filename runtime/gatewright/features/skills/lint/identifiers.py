"""The rule that a name in backticks is one that something declares."""

import re
from collections.abc import Iterator, Set
from itertools import islice

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.problems import Problems
from gatewright.spec.diagnostics import Code, Location, closest, listed

_IDENTIFIER = re.compile(r"[a-z][a-z0-9_]*(?:\.[a-z][a-z0-9_]*)?")
_FILE_SUFFIX = re.compile(r"\.(?:py|md|json|jsonl|ya?ml|txt|csv|sh|[jt]sx?|toml|go|rs|html|sql)$")
_WORD = re.compile(r"\w+")

# How alike two names must be for one to be suggested for the other.
_MIN_SIMILARITY = 0.8
_MAX_IDENTIFIERS_REPORTED = 50
_MAX_IDENTIFIERS_COMPARED = 500
_MAX_BUNDLED_FILES = 200
_MAX_BUNDLED_FILE_BYTES = 2**20


def check_field_spelling(
    definition: Definition, field_names: Set[str], other_names: Set[str], problems: Problems
) -> None:
    """Warn of names in backticks that nearly spell a field of the definition's contract."""
    if not field_names:
        return
    locations = _undeclared_identifiers(definition, field_names | other_names)
    code_words = _code_words(definition) if locations else set()
    for name, location in islice(locations.items(), _MAX_IDENTIFIERS_COMPARED):
        field = closest(name, field_names, _MIN_SIMILARITY)
        if field and not _is_known(name, code_words):
            message = f"nothing declares `{name}`"
            problems.warning(Code.UNKNOWN_IDENTIFIER, location, message, f"did you mean `{field}`?")


def check_identifiers(
    definition: Definition, field_names: Set[str], other_names: Set[str], problems: Problems
) -> None:
    """Warn of all names such as `order_id` in backticks that nothing declares.

    `field_names` are those of the definition's contract. With no contract, any word of its code
    counts as declared, and the rest get one warning, since they are a doubt and not a list of
    faults.
    """
    declared = field_names | other_names
    locations = _undeclared_identifiers(definition, declared)
    names = sorted(locations, key=lambda name: (locations[name].line, locations[name].column))
    if names and not field_names:
        code_words = _code_words(definition)
        names = [name for name in names if not _is_known(name, code_words)]

    def warn(name: str, message: str) -> None:
        hint = "declare it as a parameter, result or tool, or list it in `lint.identifiers`"
        similar = closest(name, declared, _MIN_SIMILARITY)
        if similar:
            hint = f"did you mean `{similar}`?"
        problems.warning(Code.UNKNOWN_IDENTIFIER, locations[name], message, hint)

    if field_names:
        for name in names[:_MAX_IDENTIFIERS_REPORTED]:
            warn(name, f"nothing declares `{name}`")
    elif names:
        first, *others = names
        more = f", nor {listed(others)}" if others else ""
        warn(first, f"nothing declares `{first}`{more}")


def _undeclared_identifiers(definition: Definition, declared: Set[str]) -> dict[str, Location]:
    """Return where each first stands. A word of the front matter counts as declared."""
    front_matter = dict(definition.front_matter.values)
    front_matter.pop("description", None)
    known = declared | set(_WORD.findall(repr(front_matter)))
    return {
        text: location
        for text, location in reversed(definition.prose.backticked)
        if _looks_like_identifier(text) and not _is_known(text, known)
    }


def _looks_like_identifier(text: str) -> bool:
    return "_" in text and bool(_IDENTIFIER.fullmatch(text)) and not _FILE_SUFFIX.search(text)


def _is_known(identifier: str, known: Set[str]) -> bool:
    return identifier in known or all(part in known for part in identifier.split("."))


def _code_words(definition: Definition) -> set[str]:
    words: set[str] = set()
    for text in _code_texts(definition):
        words.update(_WORD.findall(text))
    return words


def _code_texts(definition: Definition) -> Iterator[str]:
    """Yield the body's code blocks and, for a skill, the names and texts of its other files."""
    yield from definition.prose.code
    if definition.kind != "skill":
        return
    paths = definition.file.parent.rglob("*")
    files = (path for path in paths if path != definition.file and path.is_file())
    for file in islice(files, _MAX_BUNDLED_FILES):
        yield file.name
        if file.stat().st_size <= _MAX_BUNDLED_FILE_BYTES:
            yield file.read_text("utf-8", "replace")
