"""Bounded proposals: for each cause of failure, where to look and how to know that it is mended."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.files import write_atomically
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.diagnosis.causes import Cause
from gatewright.features.diagnosis.diagnose import Diagnosis
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.matching.words import content_words
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import read_stored
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.diagnostics import listed

_FILE = "proposals.json"
_MOST_FILES, _MOST_CASES, _MOST_BYTES = 3, 20, 2**20
# Faults that no edit of the target can mend.
_NOT_THE_TARGETS = ("unavailable", "scorer", "not-run")
# By cause: the kinds of surface that most often answer for it, and what to do.
_TOOLS = ("tool", "prompt"), "Make plain when each tool applies and what it takes"
_ADVICE = {
    **dict.fromkeys(("required_tools", "forbidden_tools", "trajectory", "process"), _TOOLS),
    **dict.fromkeys(("exception", "exit", "crash", "bad-reply"), (("code",), "Mend the error")),
    **dict.fromkeys(("grounding", "retrieval"), (("file", "tool"), "Improve what is retrieved")),
    "timeout": (("code", "agent"), "Remove the wait, or raise `timeout_seconds`"),
    "truncated": (("model", "prompt"), "Ask for less, or raise `max_tokens`"),
    "json_schema": (("prompt", "code"), "State the form of the output, and check it"),
}
_GENERAL = ("prompt", "skill", "file", "code"), "Give the target what it lacks to answer these"
_RISKS = {
    "prompt": "A prompt steers every case, so others may change too.",
    "skill": "Other agents may use the same skill.",
    "code": "Other paths may run through the same code.",
    "tool": "A new description can draw calls away from other tools.",
    "model": "Another model or setting changes cost and latency too.",
}


class TargetFile(Record):
    # From the project's root.
    path: str
    surface: str
    relevance: float
    why: list[str]


class Proposal(Record):
    id: str
    cause: str
    action: str
    cases: list[str]
    reason: str
    surface: str
    files: list[TargetFile]
    risks: list[str]
    validation: list[str]
    acceptance: list[str]
    # A unified diff of those files, or why the writer gave none.
    diff: str | None = None
    no_diff: str | None = None


class Proposals(Record):
    """What might mend the failures of a run."""

    format: Literal[1] = 1
    run: str
    proposals: list[Proposal]


def read_proposals(folder: Path) -> Proposals | None:
    return read_stored(folder / _FILE, Proposals) if (folder / _FILE).is_file() else None


def keep_proposals(folder: Path, proposals: Proposals) -> None:
    write_atomically(folder / _FILE, proposals.model_dump_json().encode() + b"\n")


def propose(examined: StoredRun, diagnosis: Diagnosis, most: int) -> Proposals:
    plan, run = examined.plan, examined.run
    files = dict(
        _surface_files(plan, plan.target(run.target).with_prompt_variant(run.prompt_variant))
    )
    found: list[Proposal] = []
    for cause in diagnosis.causes:
        # A second symptom of the same cases needs no proposal of its own.
        is_covered = any({*_cases(cause)} <= {*each.cases} for each in found)
        if cause.kind not in _NOT_THE_TARGETS and not is_covered and len(found) < most:
            ranked = _ranked(examined, diagnosis, cause, files)
            found.append(_proposal(f"p{len(found) + 1}", diagnosis, cause, ranked))
    return Proposals(run=run.id, proposals=found)


def _cases(cause: Cause) -> list[str]:
    return cause.cases[:_MOST_CASES]


def _surface_files(plan: Plan, target: Target) -> Iterator[tuple[str, Path]]:
    """For each surface, the file to edit. No case or scorer is among them."""
    parts = {part.id: part for part in target.parts}
    for surface in read_surfaces(target, plan.root, plan.repository).fingerprints:
        owner, kind, name = target.owner_of(surface)
        part = parts[owner]
        own = [f for c in part.capabilities if (c.kind, c.name) == (kind, name) for f in c.files]
        if kind in ("code", "file"):
            own = [plan.root / surface.partition(":")[2]]
        elif kind == "prompt":
            own = [*filter(None, [part.prompts[name].file])]
        manifests = [file for file in plan.manifest_files if plan.name(file) in part.sources]
        yield surface, [*own[-1:] * (kind == "tool"), *own, *manifests][0]


def _ranked(
    examined: StoredRun, diagnosis: Diagnosis, cause: Cause, files: dict[str, Path]
) -> list[TargetFile]:
    plan, blame, drift = examined.plan, diagnosis.blame, diagnosis.surfaces
    asked = (examined.cases.cases.get(id) for id in _cases(cause))
    told = [cause.example.output or "", cause.example.reason, *(c.input for c in asked if c)]
    found = (word for text in told for word in content_words(text))
    sought = {word for word in found if len(word) > (1 if word.isdigit() else 4)}
    words = {file: sought & {*content_words(_text(file))} for file in {*files.values()}}
    spread = Counter(word for found in words.values() for word in found)
    reversals = {each.surface: each for each in blame.reversals} if blame else {}
    kinds = _ADVICE.get(cause.kind, _GENERAL)[0]

    def evidence(surface: str, file: Path) -> Iterator[tuple[float, str]]:
        kind, _, name = surface.partition(":")
        tried = reversals.get(surface) if cause.is_new else None
        if tried and {*tried.mended_cases} & {*cause.cases}:
            yield 100, "reverting it mends these cases"
        elif not tried and cause.is_new and drift and surface in (*drift.edited, *drift.added):
            yield 20, "it changed since the baseline"
        if any(Path(each).as_posix().endswith(plan.name(file)) for each in cause.files):
            yield 10, "it is in the traceback"
        if {name.partition("/")[0], name.rpartition("/")[2]} & {*cause.steps}:
            yield 8, "the failures point at it"
        # A manifest may hold the cases themselves.
        if file not in plan.manifest_files and (
            shared := sorted(words[file], key=lambda w: (spread[w], w))
        ):
            rarity = sum(math.log(1 + len(words) / spread[word]) for word in shared)
            yield min(rarity / 2, 6), f"it mentions {listed(shared, 3)}"
        if kind in kinds:
            yield 1 + (kind == kinds[0]), "its kind often causes this"

    best: dict[Path, TargetFile] = {}
    filled = {surface: file for surface, file in files.items() if file.stat().st_size}
    for surface, file in (filled or files).items():
        signs = [*evidence(surface, file)]
        path, weight = relative_path(file, plan.root).removeprefix("./"), sum(w for w, _ in signs)
        each = TargetFile(
            path=path, surface=surface, relevance=round(weight, 2), why=[why for _, why in signs]
        )
        best[file] = max(best.get(file, each), each, key=lambda one: one.relevance)
    ranked = sorted(best.values(), key=lambda each: (-each.relevance, each.path))
    return [each for each in ranked[:_MOST_FILES] if each.relevance] or ranked[:1]


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.stat().st_size <= _MOST_BYTES else ""


def _proposal(id: str, diagnosis: Diagnosis, cause: Cause, files: Sequence[TargetFile]) -> Proposal:
    cases, first = _cases(cause), files[0]
    action = _ADVICE.get(cause.kind, _GENERAL)[1]
    if first.relevance >= 20:
        action = f"Undo or correct the change to `{first.surface}`"
    risks = [*filter(None, [_RISKS.get(first.surface.partition(":")[0])])]
    risks.append("An answer that is fitted to these cases passes the eval and helps nobody.")
    if first.relevance < 100:
        risks.append("The surface is a guess from the evidence listed, and was not tried.")
    options = [f"--case={id}" for id in cases]
    options += {"stub": ["--mode", "stub"], "replayed": ["--mode", "replay"]}.get(
        diagnosis.source, []
    )
    whole = ["gate", diagnosis.gate] if diagnosis.gate else ["compare", diagnosis.run, "latest"]
    commands = [["run", diagnosis.target, diagnosis.eval, *options]]
    commands += [] if diagnosis.gate else [["run", diagnosis.target, diagnosis.eval]]
    return Proposal(
        id=id,
        cause=cause.summary,
        action=action,
        cases=cases,
        reason=cause.example.reason,
        surface=first.surface,
        files=[*files],
        risks=risks,
        validation=[shlex.join(["gatewright", *each]) for each in (*commands, whole, ["check"])],
        acceptance=[
            f"{listed(cases)} pass{'' if cases[1:] else 'es'}.",
            "No other case regresses on the full split.",
            "No case, scorer or baseline is edited, and `check` has no critical finding.",
        ],
    )
