"""The diff of a workspace in words, for a judge and for reports."""

from gatewright.runtime.records.end_state import ChangedFile, EndState
from gatewright.spec.diagnostics import counted

_MOST_FILES_NAMED = 5


def file_heading(file: ChangedFile) -> str:
    """Return a line such as `changed shop.db (binary)`."""
    heading = f"{file.kind} {file.path}"
    return f"{heading} ({file.note})" if file.note else heading


def diff_text(end_state: EndState) -> str:
    """Return each changed file with its hunks."""
    parts = [f"{file_heading(file)}\n{file.diff}".rstrip("\n") for file in end_state.changes]
    if end_state.unlisted:
        parts.append(f"and {counted(end_state.unlisted, 'more file')}")
    return "\n\n".join(parts) or "No file was changed."


def changes_in_brief(end_state: EndState) -> str:
    """Return one line that names the first few changed files."""
    named = [f"{file.kind} {file.path}" for file in end_state.changes[:_MOST_FILES_NAMED]]
    others = len(end_state.changes) - len(named) + end_state.unlisted
    if others:
        named.append(f"and {others:,} more")
    return ", ".join(named) or "none changed"
