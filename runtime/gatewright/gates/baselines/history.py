"""How a baseline has moved over time, read from git."""

from pathlib import Path

from gatewright.compiler.repository.git import git
from gatewright.gates.baselines.baseline import parse_baseline
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.trial import Source
from gatewright.spec.cuts import keep_start
from gatewright.spec.diagnostics import BadInput

_MOST_COMMITS = 30
_COMMIT_CHARACTERS = 8
_SUBJECT_CHARACTERS = 200


class Revision(Record):
    """A baseline as one commit left it."""

    commit: str
    date: str
    subject: str
    score: float | None
    cases: int
    source: Source
    accepted: str | None


def baseline_history(file: Path) -> list[Revision]:
    """Return the latest readable revisions of a baseline, the oldest first."""
    project_root = file.parent.parent
    path = f"./{file.relative_to(project_root).as_posix()}"
    log = git(project_root, "log", f"-{_MOST_COMMITS}", "-z", "--format=%H %cs %s", "--", path)
    entries = (log or b"").decode(errors="replace").split("\0")

    revisions = []
    for entry in reversed(entries):
        if not entry:
            continue
        commit, date, subject = entry.split(" ", 2)
        try:
            baseline = parse_baseline(git(project_root, "show", f"{commit}:{path}") or b"", file)
        except BadInput:
            continue
        revision = Revision(
            commit=commit[:_COMMIT_CHARACTERS],
            date=date,
            subject=keep_start(subject, _SUBJECT_CHARACTERS),
            score=summarise(baseline.cases).score,
            cases=len(baseline.cases),
            source=baseline.source,
            accepted=baseline.acceptance.reason if baseline.acceptance else None,
        )
        revisions.append(revision)
    return revisions
