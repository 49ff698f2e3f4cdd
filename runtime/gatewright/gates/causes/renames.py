"""Pairing a removed file with the added one that it became. Git does so only for staged files."""

from collections.abc import Sequence
from pathlib import Path

from rapidfuzz.distance import Indel

from gatewright.compiler.repository.commit import CommitCopy
from gatewright.gates.cause_result import Edit
from gatewright.gates.causes.changed_lines import committed_file
from gatewright.runtime.dependencies.references import text_of

# As in git, two files are one if half of their text is the same.
_LEAST_LIKENESS = 0.5
# Each removed file is compared with each added one, by its start.
_MOST_FILES = 30
_MOST_CHARACTERS = 4000


def with_renames(edits: Sequence[Edit], repository: Path, earlier: CommitCopy) -> list[Edit]:
    """Return the edits with one in place of each removed file and the added one that is like it."""
    removed = [edit for edit in edits if edit.change == "removed"][:_MOST_FILES]
    added = [edit.file for edit in edits if edit.change == "added"][:_MOST_FILES]
    new_texts = {name: _start_of(repository / name) for name in added} if removed else {}
    sources: dict[str, Edit] = {}
    for old in removed if added else ():
        old_text = _start_of(committed_file(earlier, old.file))
        likeness = {
            name: Indel.normalized_similarity(old_text, text)
            for name, text in new_texts.items()
            if text and name not in sources
        }
        likest = max(likeness, key=likeness.__getitem__, default=None)
        if likest and likeness[likest] >= _LEAST_LIKENESS:
            sources[likest] = old

    # A rename takes the place of the likelier of its two halves.
    new_names = {old.file: name for name, old in sources.items()}
    paired: dict[str, Edit] = {}
    for edit in edits:
        name = new_names.get(edit.file, edit.file)
        if name not in paired:
            paired[name] = _renamed(edit, sources[name].file, name) if name in sources else edit
    return list(paired.values())


def _renamed(half: Edit, old_name: str, new_name: str) -> Edit:
    return Edit(
        file=new_name, change="added", use=half.use, renamed_from=old_name, is_merged=half.is_merged
    )


def _start_of(file: Path | None) -> str:
    return text_of(file)[:_MOST_CHARACTERS] if file else ""
