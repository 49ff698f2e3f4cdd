"""Trials that earlier runs paid for, to be used in place of running them again."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from gatewright.compiler.plan import Case
from gatewright.runtime.records.runs import RUN_FILE, TRIALS_FILE, Run, Shard, find_runs
from gatewright.runtime.records.trial import Trial, read_trial
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, listed


class _Shelved(NamedTuple):
    """Where a trial is, since outputs may be too large to hold."""

    file: Path
    offset: int
    fingerprint: str


@dataclass
class TrialCache:
    # Which of a case's fingerprints must be as it was.
    same: Literal["fingerprint", "input"] = "fingerprint"
    # If set, no trial is run beside those in stock.
    why_incomplete: str | None = None
    # The runs that it draws on, and the seed that they had.
    runs: list[str] = field(default_factory=list)
    seed: int | None = None
    # Whether its scores are void even for a case that is unchanged.
    scorers_changed: bool = False
    _shelved: dict[tuple[str, int], _Shelved] = field(default_factory=dict)

    def add(self, folder: Path, is_wanted: Callable[[Mapping[str, object]], bool]) -> int:
        """Returns the number of trials found."""
        self.runs.append(folder.name)
        file, offset, found = folder / TRIALS_FILE, 0, 0
        if not file.is_file():
            return 0
        with file.open("rb") as lines:
            for line in lines:
                try:
                    trial = json.loads(line)
                    if line.endswith(b"\n") and is_wanted(trial):
                        key = trial["case"], trial["number"]
                        self._shelved[key] = _Shelved(file, offset, trial[self.same])
                        found += 1
                except (ValueError, LookupError, TypeError):
                    pass  # A line torn by a kill or a full disk. Its trial is run again.
                offset += len(line)
        return found

    def has(self, case: Case, number: int) -> bool:
        shelved = self._shelved.get((case.id, number))
        wanted = case.fingerprint if self.same == "fingerprint" else case.input_fingerprint
        return shelved is not None and shelved.fingerprint == wanted

    def take(self, case: Case, number: int) -> Trial | None:
        if not self.has(case, number):
            return None
        shelved = self._shelved.pop((case.id, number))
        with shelved.file.open("rb") as lines:
            lines.seek(shelved.offset)
            try:
                return read_trial(lines.readline())
            except ValueError:
                return None


def _differences(run: Run, wanted: Run) -> list[str]:
    keys = ("target", "prompt_variant", "eval", "mode", "surfaces", "scorers")
    return [key for key in keys if getattr(run, key) != getattr(wanted, key)]


def add_resumed(stock: TrialCache, runs_dir: Path, wanted: Run, seed: int | None) -> None:
    """The measured trials of the latest run like `wanted`, and of the runs that it resumed.

    Old runs are only read, so a second kill loses nothing and a run still going is not harmed.
    """
    alike = [
        run
        for _, run in find_runs(runs_dir.glob(f"*-{wanted.target}-{wanted.eval}-*/{RUN_FILE}"))
        if (run.purpose, run.shard, run.recorded) == (wanted.purpose, wanted.shard, wanted.recorded)
        and run.environment == wanted.environment
        and not _differences(run, wanted)
        and seed in (None, run.seed)
    ]
    # A smoke run in between must not hide the full one.
    if latest := max(alike, key=lambda r: (r.smoke == wanted.smoke, r.started), default=None):
        stock.seed = latest.seed
        for id in [*latest.draws_on, latest.id]:
            stock.add(runs_dir / id, lambda trial: "answer" in trial or trial["status"] == "error")


def to_merge(folders: Iterable[Path], wanted: Run, cases: Mapping[str, Case]) -> TrialCache:
    """The trials of the shards under `folders`. Refuses shards of another target or other cases."""
    files = sorted({file for folder in folders for file in folder.rglob(RUN_FILE)})
    shards: dict[Shard, tuple[Path, Run]] = {}
    for folder, run in sorted(find_runs(files), key=lambda found: found[1].started):
        is_ours = (run.purpose, run.target, run.eval) == (
            wanted.purpose,
            wanted.target,
            wanted.eval,
        )
        if run.shard and run.finished and is_ours:
            shards[run.shard] = folder, run

    stock = TrialCache()
    count = max(shards.values(), key=lambda found: found[1].started)[1].shard if shards else None
    expected = [Shard(index + 1, count.of) for index in range(count.of)] if count else []
    for shard in expected:
        if shard in shards:
            folder, run = shards[shard]
            _check_shard(
                folder, run, wanted, {id: cases[id].fingerprint for id in shard.part_of(cases)}
            )
            if stock.add(folder, lambda trial: True) < run.summary.trials:
                del shards[shard]
            stock.seed = run.seed
    if missing := [str(shard) for shard in expected if shard not in shards]:
        stock.why_incomplete = f"shard {listed(missing)} is missing or incomplete"
    elif not expected:
        stock.why_incomplete = "no finished shard was found"
    return stock


def _check_shard(folder: Path, run: Run, wanted: Run, cases: Mapping[str, str]) -> None:
    differences = _differences(run, wanted)
    if {id: case.fingerprint for id, case in run.cases.items()} != cases:
        differences.append("cases")
    if differences:
        message = f"shard {run.shard} differs from this checkout in its {listed(differences)}"
        hint = "run every shard, and the merge, from one commit and with the same options"
        raise BadInput(Diagnostic(Code.BAD_RUN, message, hint, Location(folder / RUN_FILE)))


def to_rescore(folder: Path, run: Run, wanted: Run) -> TrialCache:
    stock = TrialCache("input", "the stored run has no answer to this input")
    stock.scorers_changed = run.scorers != wanted.scorers
    stock.add(folder, lambda trial: True)
    return stock
