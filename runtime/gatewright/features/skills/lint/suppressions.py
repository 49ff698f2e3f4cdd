"""The `gatewright-ignore` comments by which a file switches rules off for itself."""

import re
from collections.abc import Iterator

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.problems import Problems
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.lint import LINT_RULES

_COMMENT = re.compile(r"(?<!`)(?:<!--|#) *gatewright-ignore: *(\w[\w-]*(?:, *\w[\w-]*)*)")
_RULE_CODE = re.compile(r"\w[\w-]*\w|\w")


def suppressed_rules(definition: Definition, problems: Problems) -> set[str]:
    """Return the rules that the file's comments name, and warn of each name that is no rule."""
    codes = set()
    for line_number, comment in _comments(definition):
        for code in _RULE_CODE.findall(comment[1]):
            codes.add(code)
            if code not in LINT_RULES:
                column = comment.string.index(code, comment.start(1))
                location = definition.source.location(line_number, column, len(code))
                message = f"there is no rule `{code}`"
                problems.warning(Code.UNKNOWN_NAME, location, message, suggest(code, LINT_RULES))
    return codes


def _comments(definition: Definition) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield each comment with its line, leaving out those that are only shown as samples."""
    for line_number, line in enumerate(definition.source.lines):
        if "gatewright-ignore" not in line:
            continue
        comment = _COMMENT.search(line)
        if comment is None:
            continue
        # `#` starts a comment only in the front matter.
        is_in_body = line_number >= definition.front_matter.length
        if is_in_body and comment[0].startswith("#"):
            continue
        if line_number not in definition.prose.code_lines:
            yield line_number, comment
