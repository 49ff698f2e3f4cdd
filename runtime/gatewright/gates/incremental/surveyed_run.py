"""The run of an incremental check: the survey, and then the trials that continue from it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.incremental.recorded import BaselineRecordings
from gatewright.gates.incremental.surveying import take_survey
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.running.incremental_session import IncrementalSession
from gatewright.runtime.running.session import RunSession, cases_to_run
from gatewright.runtime.running.settings import RunSettings


@contextmanager
def open_surveyed_run(
    plan: Plan, gate: Gate, recordings: BaselineRecordings, settings: RunSettings
) -> Iterator[RunSession]:
    """Yield a gate's open run, which holds the replays and has had no live trial yet."""
    settings = replace(settings, baseline_recordings=recordings.folder, recordings=None)
    cases = cases_to_run(gate.eval, gate.eval.by_id, settings)
    with IncrementalSession(plan, gate.target, gate.eval, cases, settings) as session:
        if settings.merge:
            survey = session.take_replays_of_shards()
        else:
            survey = take_survey(session, recordings, is_statistical=not gate.rules.deterministic)
        session.go_on_from(survey)
        yield session


def run_incrementally(
    plan: Plan,
    gate: Gate,
    recordings: BaselineRecordings,
    trials: Mapping[str, int],
    settings: RunSettings,
) -> Outcome:
    """Make a run of one round, in which replays count towards these trials of each case."""
    with open_surveyed_run(plan, gate, recordings, settings) as session:
        missing = {}
        for id, case in (session.run.survey or {}).items():
            # No touched recording of a deterministic gate goes untried.
            least = len(case.touched) if gate.rules.deterministic else min(len(case.touched), 1)
            missing[id] = max(trials[id] - len(case.replays), least)
        session.measure({id: count for id, count in missing.items() if count > 0})
        return session.finish()
