"""Ranking a target's files by the evidence that they are behind one cause of failure."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.diagnosis.advice import advice_for
from gatewright.features.diagnosis.causes import Cause
from gatewright.features.diagnosis.diagnose import Diagnosis
from gatewright.runtime.matching.words import content_words
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.locks import LOCK_PREFIX
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.diagnostics import listed

# The weights of the clues, whose sum is a file's relevance.
PROVEN_WEIGHT = 100
CHANGED_WEIGHT = 20
_TRACEBACK_WEIGHT = 10
_STEP_WEIGHT = 8
_MOST_WEIGHT_OF_WORDS = 6
_LIKELIEST_KIND_WEIGHT = 2
_LIKELY_KIND_WEIGHT = 1

_MOST_FILES = 3
_MOST_WORDS_NAMED = 3
_MOST_BYTES_SEARCHED = 2**20
# Shorter words and numbers are found in too many files to be a clue.
_SHORTEST_WORD = 5
_SHORTEST_NUMBER = 2


class TargetFile(Record):
    """A file of the target, with the evidence that it is the one to edit."""

    # From the project's root.
    path: str
    surface: str
    relevance: float
    why: list[str]


class _Clue(NamedTuple):
    weight: float
    why: str


def surface_files(plan: Plan, target: Target) -> dict[str, Path]:
    """Return the file to edit for each surface. No case or scorer is among them."""
    surfaces = read_surfaces(target, plan.root, plan.repository).fingerprints
    return {surface: _file_to_edit(plan, target, surface) for surface in surfaces}


def rank_files(
    plan: Plan, diagnosis: Diagnosis, cause: Cause, inputs: Sequence[str], files: Mapping[str, Path]
) -> list[TargetFile]:
    """Return the few likeliest files, and at least one. `inputs` are those of the cause's cases."""
    texts = [cause.example.output or "", cause.example.reason, *inputs]
    changed = diagnosis.surfaces.names if diagnosis.surfaces else []
    # A lock that did not change is no suspect, whatever words it has.
    files = {
        surface: file
        for surface, file in files.items()
        if surface in changed or not surface.startswith(LOCK_PREFIX)
    }
    words = _SharedWords(texts, set(files.values()))
    not_empty = {surface: file for surface, file in files.items() if file.stat().st_size}

    # A file that holds several surfaces is listed once, under the likeliest of them.
    best: dict[Path, TargetFile] = {}
    for surface, file in (not_empty or files).items():
        clues = [
            *_clues_from_history(diagnosis, cause, surface),
            *_clues_from_failures(cause, surface, plan.name(file)),
        ]
        # A manifest may hold the cases themselves, so its words are no clue.
        if file not in plan.manifest_files:
            clues += words.clues(file)
        clues += _clues_from_kind(cause, surface)
        candidate = _target_file(plan, surface, file, clues)
        if file not in best or candidate.relevance > best[file].relevance:
            best[file] = candidate

    ranked = sorted(best.values(), key=lambda candidate: (-candidate.relevance, candidate.path))
    relevant = [candidate for candidate in ranked[:_MOST_FILES] if candidate.relevance]
    return relevant or ranked[:1]


def _file_to_edit(plan: Plan, target: Target, surface: str) -> Path:
    """Return the surface's own file, or else the manifest that declares it."""
    owner = target.owner_of(surface)
    if owner.kind in ("code", "file", "lock"):
        return plan.root / surface.partition(":")[2]
    part = next(part for part in target.parts if part.id == owner.part_id)
    own_file = _own_file(part, owner.kind, owner.name)
    return own_file or next(file for file in plan.manifest_files if plan.name(file) in part.sources)


def _own_file(part: Target, kind: str, name: str) -> Path | None:
    if kind == "prompt":
        return part.prompts[name].file
    files: list[Path] = []
    for capability in part.capabilities:
        if capability.kind == kind and capability.name == name:
            files += capability.files
    if not files:
        return None
    return files[-1] if kind == "tool" else files[0]


def _target_file(plan: Plan, surface: str, file: Path, clues: Sequence[_Clue]) -> TargetFile:
    return TargetFile(
        path=relative_path(file, plan.root).removeprefix("./"),
        surface=surface,
        relevance=round(sum(clue.weight for clue in clues), 2),
        why=[clue.why for clue in clues],
    )


def _clues_from_history(diagnosis: Diagnosis, cause: Cause, surface: str) -> Iterator[_Clue]:
    """Yield what reverting the surface has shown, or if that was not tried, that it changed."""
    if not cause.is_new:
        return
    reversals = diagnosis.blame.reversals if diagnosis.blame else []
    reversal = next((tried for tried in reversals if tried.surface == surface), None)
    drift = diagnosis.surfaces
    if reversal:
        if not set(reversal.mended_cases).isdisjoint(cause.cases):
            yield _Clue(PROVEN_WEIGHT, "reverting it mends these cases")
    elif drift and surface in (*drift.edited, *drift.added):
        yield _Clue(CHANGED_WEIGHT, "it changed since the baseline")


def _clues_from_failures(cause: Cause, surface: str, file_name: str) -> Iterator[_Clue]:
    if any(Path(frame).as_posix().endswith(file_name) for frame in cause.files):
        yield _Clue(_TRACEBACK_WEIGHT, "it is in the traceback")
    # In a workload the name is `member/name`, and a step may be either.
    name = surface.partition(":")[2]
    if name.partition("/")[0] in cause.steps or name.rpartition("/")[2] in cause.steps:
        yield _Clue(_STEP_WEIGHT, "the failures point at it")


def _clues_from_kind(cause: Cause, surface: str) -> Iterator[_Clue]:
    kind = surface.partition(":")[0]
    likely_kinds = advice_for(cause.kind).surface_kinds
    if kind in likely_kinds:
        weight = _LIKELIEST_KIND_WEIGHT if kind == likely_kinds[0] else _LIKELY_KIND_WEIGHT
        yield _Clue(weight, "its kind often causes this")


class _SharedWords:
    """The words that each file shares with the texts of some failures."""

    def __init__(self, texts: Sequence[str], files: Collection[Path]) -> None:
        sought: set[str] = set()
        for text in texts:
            sought.update(filter(_is_distinctive, content_words(text)))
        self._by_file = {file: sought.intersection(_words_in(file)) for file in files}
        self._file_counts: Counter[str] = Counter()
        for words in self._by_file.values():
            self._file_counts.update(words)

    def clues(self, file: Path) -> Iterator[_Clue]:
        """Yield a clue if the file shares words. Those that few files have weigh the most."""
        counts = self._file_counts
        words = sorted(self._by_file[file], key=lambda word: (counts[word], word))
        if words:
            rarity = sum(math.log(1 + len(self._by_file) / counts[word]) for word in words)
            weight = min(rarity / 2, _MOST_WEIGHT_OF_WORDS)
            yield _Clue(weight, f"it mentions {listed(words, _MOST_WORDS_NAMED)}")


def _is_distinctive(word: str) -> bool:
    return len(word) >= (_SHORTEST_NUMBER if word.isdigit() else _SHORTEST_WORD)


def _words_in(file: Path) -> set[str]:
    if file.stat().st_size > _MOST_BYTES_SEARCHED:
        return set()
    return set(content_words(file.read_text("utf-8", "replace")))
