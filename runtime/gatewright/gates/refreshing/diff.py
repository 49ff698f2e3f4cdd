"""How one baseline differs from an earlier one."""

from gatewright.compiler.plan import Gate
from gatewright.gates.baselines.baseline import Baseline, missing_baseline_message
from gatewright.gates.case_changes import case_changes, moved_cases
from gatewright.gates.comparing.comparison import Comparison, Drift
from gatewright.gates.comparing.repricing import repriced
from gatewright.gates.evaluation.held_results import describe_held
from gatewright.gates.verdict import CaseChange, Change
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.locks import without_locks
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import Summary, summarise
from gatewright.runtime.records.trial import Source
from gatewright.runtime.records.used_interpreter import UsedInterpreter


class KeptRecordings(Record):
    """The recordings that were kept with the new baseline of an incremental gate."""

    # None if it has none.
    folder: str | None = None
    cases: int = 0
    trials: int = 0
    changed: bool = False
    # Which cases have none and why, and whatever else would keep checks from using them.
    warning: str | None = None


class BaselineDiff(Record):
    """How one baseline differs from an earlier one."""

    id: str
    file: str
    # Why there is no new baseline, if there is none.
    unknown: str | None = None
    warning: str | None = None
    written: bool = False
    changed: bool = False
    trials: int = 0
    source: Source | None = None
    interpreters: list[UsedInterpreter] = []
    before: Summary | None = None
    after: Summary | None = None
    cases: list[CaseChange] = []
    scorers: Drift | None = None
    surfaces: Drift | None = None
    accepted: str | None = None
    # How earlier results set the bar in place of the new ones, if they do.
    held: str | None = None
    recordings: KeptRecordings | None = None


class BaselineDiffs(Record):
    """The outcome of `gatewright baseline update` or `gatewright baseline diff`."""

    baselines: list[BaselineDiff]
    # The gates whose removal was accepted.
    removed: list[str] = []


def compare_baselines(
    gate: Gate, old: Baseline | None, new: Baseline | None, outcome: Outcome | None
) -> BaselineDiff:
    """Return how `new` differs from `old`. `outcome` is the run behind `new`, if there was one."""
    if new is None:
        return _without_new_baseline(gate, old, outcome)
    comparison = Comparison(old, new) if old else None
    changes = moved_cases(comparison) if comparison else _imperfect_cases(new)
    return BaselineDiff(
        id=gate.id,
        file=str(gate.baseline_file),
        warning=outcome.baseline_warning if outcome else None,
        changed=old is None or not says_the_same(old, new),
        trials=outcome.trials_spent if outcome else 0,
        source=new.source,
        interpreters=outcome.run.interpreters if outcome else [],
        before=summarise(repriced(old, new).cases) if old else None,
        after=summarise(new.cases),
        cases=case_changes(old, new, changes, outcome),
        scorers=comparison.scorers if comparison else None,
        surfaces=comparison.surfaces if comparison else None,
        held=describe_held(new),
    )


def says_the_same(old: Baseline, new: Baseline) -> bool:
    """Return whether two baselines differ at most in their recordings and their release."""
    new = new.with_recordings(old.recordings)
    new = new.model_copy(update={"surfaces": old.as_it_sees(new.surfaces)})
    if old.known_locks is None:
        new = new.model_copy(update={"locks": {}, "surfaces": without_locks(new.surfaces)})
    return new.model_copy(update={"metering": old.metering}) == old


def _without_new_baseline(
    gate: Gate, old: Baseline | None, outcome: Outcome | None
) -> BaselineDiff:
    return BaselineDiff(
        id=gate.id,
        file=str(gate.baseline_file),
        unknown=outcome.why_unknown() if outcome else missing_baseline_message(gate.id),
        warning=outcome.baseline_warning if outcome else None,
        trials=outcome.trials_spent if outcome else 0,
        interpreters=outcome.run.interpreters if outcome else [],
        before=summarise(old.cases) if old else None,
    )


def _imperfect_cases(baseline: Baseline) -> dict[str, Change]:
    """Return the cases of a first baseline that did not always pass."""
    return {
        case_id: "flaky" if case.passes else "failing"
        for case_id, case in baseline.cases.items()
        if case.passes < case.trials
    }
