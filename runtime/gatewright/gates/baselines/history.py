"""How a baseline has moved, from git."""

from contextlib import suppress
from pathlib import Path

from gatewright.compiler.repository.git import git
from gatewright.gates.baselines.baseline import parse_baseline
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.trial import Record, Source
from gatewright.spec.diagnostics import BadInput

_MOST_COMMITS = 30


class Revision(Record):
    commit: str
    date: str
    subject: str
    score: float | None
    cases: int
    source: Source
    accepted: str | None


def baseline_history(file: Path) -> list[Revision]:
    """The oldest first."""
    folder = file.parent.parent
    name = f"./{file.relative_to(folder).as_posix()}"
    log = git(folder, "log", f"-{_MOST_COMMITS}", "-z", "--format=%H %cs %s", "--", name) or b""
    found = []
    for entry in filter(None, log.decode(errors="replace").split("\0")):
        commit, date, subject = entry.split(" ", 2)
        with suppress(BadInput):
            baseline = parse_baseline(git(folder, "show", f"{commit}:{name}") or b"", file)
            found.append(
                Revision(
                    commit=commit[:8],
                    date=date,
                    subject=subject[:200],
                    score=summarise(baseline.cases).score,
                    cases=len(baseline.cases),
                    source=baseline.source,
                    accepted=baseline.acceptance.reason if baseline.acceptance else None,
                )
            )
    return found[::-1]
