"""Running a baseline's trials in rounds, until it has as many as its noise asks for."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.recording_folders import folder_to_replay
from gatewright.gates.comparing.staleness import Fingerprints, staleness
from gatewright.gates.rules.baseline_size import wanted_trials_of
from gatewright.gates.running.work import GateWork, run_gate
from gatewright.runtime.gateway.recording.files import last_recorded_trial
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.records.results import summarise
from gatewright.runtime.records.tally import Tally
from gatewright.runtime.running.session import RunSession


class BaselinePlan(NamedTuple):
    """The results that a new baseline keeps from the old one, and its first round of trials."""

    kept: dict[str, CaseResult]
    work: GateWork
    # The trials that every case gets beyond what it has or needs.
    more_trials: int

    @property
    def growing_ids(self) -> list[str]:
        """Return the cases that get further rounds, if the first shows too much noise."""
        gate = self.work.gate
        if gate.rules.deterministic or gate.rules.baseline_trials or gate.target.traces:
            return []
        return [case_id for case_id in self.work.trials if case_id not in self.kept]


def run_rounds(plan: Plan, baseline_plan: BaselinePlan, old: Baseline | None) -> Outcome:
    """Run the first round and those that it calls for, all as one run."""
    gate, first_round, settings = baseline_plan.work
    if not baseline_plan.growing_ids:
        return run_gate(plan, gate, first_round, settings)

    cases = [gate.eval.by_id[case_id] for case_id in first_round]
    with RunSession(plan, gate.target, gate.eval, cases, settings) as session:
        session.measure(first_round)
        results = session.tally.results()
        if not _is_sound(results):
            return session.finish()
        if old and _repeats_accepted_baseline(plan, gate, old, results):
            return replace(session.finish(), why_small="more trials would void its acceptance")

        while _is_sound(results):
            next_round = _next_round(baseline_plan, results)
            if not next_round:
                return session.finish()
            session.measure(next_round)
            results = session.tally.results()

        # Later recordings may be of an older agent, and shards may be merged where there is no key.
        if session.is_out_of_budget or settings.mode == "replay" or settings.merge:
            return _finish_short(session)
        return session.finish()


def _is_sound(results: Mapping[str, CaseResult]) -> bool:
    """Return whether every trial was measured, and any of them gave an answer."""
    cases = results.values()
    return any(case.answered for case in cases) and not any(case.unknown for case in cases)


def _repeats_accepted_baseline(
    plan: Plan, gate: Gate, old: Baseline, results: Mapping[str, CaseResult]
) -> bool:
    """Return whether the first round gave just what release 0.1.0 recorded with an acceptance."""
    if not (old.is_from_0_1 and old.acceptance) or results.keys() != old.cases.keys():
        return False
    if any(case.grades != old.cases[case_id].grades for case_id, case in results.items()):
        return False
    return staleness(old, Fingerprints.of_files(plan, gate)).state == "current"


def _next_round(baseline_plan: BaselinePlan, results: Mapping[str, CaseResult]) -> dict[str, int]:
    """Return the further trials that each case needs, by the noise of the whole suite so far."""
    work = baseline_plan.work
    suite = {**results, **baseline_plan.kept}
    wanted = wanted_trials_of(work.gate.rules, suite.values()) + baseline_plan.more_trials
    missing = {
        case_id: _available_trials(work, case_id, wanted) - results[case_id].trials
        for case_id in baseline_plan.growing_ids
    }
    return {case_id: count for case_id, count in missing.items() if count > 0}


def _available_trials(work: GateWork, case_id: str, wanted: int) -> int:
    """Return how many of a case's first trials can be had. A replay has only the recorded ones."""
    if work.settings.mode != "replay" or work.settings.record:
        return wanted
    folder = folder_to_replay(work.gate)
    last = last_recorded_trial(folder, case_id, among=wanted)
    # An agent that calls no model has no recordings, and needs none.
    return wanted if last is None else last + 1


def _finish_short(session: RunSession) -> Outcome:
    """Finish a run that could not go on, and leave out each case's trials from its first unknown.

    The stored run keeps them all, for `--resume`.
    """
    tally = session.tally
    outcome = session.finish({case_id: _leading_trials(tally, case_id) for case_id in tally.cases})
    run = outcome.run.without_reruns()
    faults = {kind: count for kind, count in run.behaviour.faults.items() if kind != "not-run"}
    behaviour = run.behaviour.model_copy(update={"faults": faults})
    run = run.model_copy(update={"summary": summarise(run.cases), "behaviour": behaviour})
    why_small = outcome.why_cut_short or outcome.unknown_reasons[0]
    return replace(outcome, run=run, why_cut_short=None, why_small=why_small)


def _leading_trials(tally: Tally, case_id: str) -> int:
    """Return how many of a case's trials were measured before one was not."""
    measured = takewhile(lambda trial: trial.score is not None, tally.trial_figures(case_id))
    return len(list(measured))
