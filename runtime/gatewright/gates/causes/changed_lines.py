"""The few lines that an edit changes, without secrets."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from os.path import commonprefix
from pathlib import Path

from rapidfuzz.distance import Indel

from gatewright.compiler.repository.commit import CommitCopy
from gatewright.gates.cause_result import Edit
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.references import text_of
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.secret_files import (
    is_surely_for_secrets,
    may_hold_variables,
    secrets_in_file,
)
from gatewright.spec.diagnostics import BadInput
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.secrets import assigned_secrets, may_hold_a_secret, secrets_in
from gatewright.spec.text_differences import around_difference

# An edit of more lines is for the pull request's own diff to show.
_MOST_LINES = 6
_LINE_CHARACTERS = 120
_MARK = "[secret]"
_QUOTED_VALUE = r"""["'`]([^"'`$]{4,})"""
# Each has a name and its value: a flag, an assignment, two arguments of a call, and a fallback.
_NAMED_VALUES = (
    lazy_regex(r"""--([\w-]{1,64})["',]{0,2}[ =]["']?([^\s"'$-][^\s"']{3,})"""),
    lazy_regex(r"""([\w-]{1,64})["']?\]?(?:: ?\w{1,16})? {0,9}(?::=|=>|[:=]) ?""" + _QUOTED_VALUE),
    lazy_regex(r"""["']([\w-]{1,64})["'], ?""" + _QUOTED_VALUE),
    lazy_regex(r"""(\w{1,64})["']?\]? ?(?:\|\||\?\?|:-) ?["'`]?([^\s"'`$}]{4,})"""),
)


def committed_file(commit: CommitCopy, name: str) -> Path | None:
    """Return a copy of a commit's file, or None if it has none that can be read."""
    with suppress(BadInput, OSError):
        return commit.export_file(commit.tree / name)
    return None


def with_lines(edit: Edit, tree: WorkingTree, earlier: CommitCopy, redactor: Redactor) -> Edit:
    """Return the edit with its changed lines, if they are few and the file may be quoted."""
    new_file = tree.plan.repository / edit.file
    if (edit.change != "edited" and not edit.renamed_from) or _is_never_quoted(new_file, tree):
        return edit
    old_file = committed_file(earlier, edit.renamed_from or edit.file)
    if old_file is None or _is_never_quoted(old_file, tree):
        return edit
    # The earlier file may hold a key that has been replaced since, and that no run knows of.
    secrets = [secret.value for file in (old_file, new_file) for secret in secrets_in_file(file)]
    old_lines = _lines_of(old_file, redactor, secrets)
    new_lines = _lines_of(new_file, redactor, secrets)
    if not (old_lines and new_lines) or any(map(_holds_private_key, (old_file, new_file))):
        return edit

    changes = [each for each in Indel.opcodes(old_lines, new_lines) if each.tag != "equal"]
    removed = [line for each in changes for line in old_lines[each.src_start : each.src_end]]
    added = [line for each in changes for line in new_lines[each.dest_start : each.dest_end]]
    if not changes or len(removed) + len(added) > _MOST_LINES:
        return edit
    first_line = min(changes[0].dest_start + 1, len(new_lines))
    return edit.model_copy(update={"lines": _excerpts(removed, added), "line": first_line})


def _is_never_quoted(file: Path, tree: WorkingTree) -> bool:
    """Return whether a file is for secrets, is a lock, or is a link, which may lead anywhere."""
    is_lock = kinds.is_dependency_file(file.name) and "lock" in file.name
    is_for_secrets = may_hold_variables(file) or is_surely_for_secrets(file)
    return is_lock or is_for_secrets or tree.is_env_file(tree.name(file)) or file.is_symlink()


def _holds_private_key(file: Path) -> bool:
    """Return whether a file has a key of many lines, one of which would not be known by itself."""
    return "PRIVATE KEY-----" in text_of(file)


def _lines_of(file: Path, redactor: Redactor, secrets: Iterable[str]) -> list[str]:
    """Return the lines of a text file without the secrets that are known, and none of another."""
    text = text_of(file)
    if "\0" in text:
        return []
    return _without(redactor.content(text.encode()).decode(), secrets).splitlines()


def _excerpts(removed: Sequence[str], added: Sequence[str]) -> list[str]:
    """Return the lines after their signs. A long one is cut where it differs from its partner."""
    # Only what all have in common goes, since the edit may be one of indentation.
    margin = commonprefix([line for line in (*removed, *added) if line.strip()])
    indent = len(margin) - len(margin.lstrip())
    old_lines = [_quotable(line[indent:]) for line in removed]
    new_lines = [_quotable(line[indent:]) for line in added]
    lines = []
    for sign, own, others in (("-", old_lines, new_lines), ("+", new_lines, old_lines)):
        for index, line in enumerate(own):
            partner = others[index] if index < len(others) else ""
            excerpt, _ = around_difference(line, partner, _LINE_CHARACTERS)
            lines.append(f"{sign} {excerpt}".rstrip())
    return lines


def _quotable(line: str) -> str:
    """Return a line without anything that may be a secret. To hide too much costs little here."""
    named = (pair for pattern in _NAMED_VALUES for pair in pattern.findall(line))
    likely = [value for name, value in named if may_hold_a_secret(name, value)]
    return _without(line, [*likely, *assigned_secrets(line), *secrets_in(line)])


def _without(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, _MARK)
    return text
