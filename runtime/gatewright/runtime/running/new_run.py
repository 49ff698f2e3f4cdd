"""What a run starts with, before it has any trial: its set-up, its record and its seeds."""

import os
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256

from gatewright.compiler.plan import Case, Eval, Plan, Target
from gatewright.compiler.repository.git import commit_of, has_changes
from gatewright.runtime.gateway.recording.files import recordings_folder
from gatewright.runtime.records.results import METERING, summarise
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.surfaces import Surfaces
from gatewright.runtime.records.trial import Source
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.used_interpreters import used_interpreters
from gatewright.runtime.scoring.score import scorer_fingerprints
from gatewright.runtime.setup.private_paths import private_paths
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.models import Mode

_SOURCE_OF_MODE: dict[Mode, Source] = {"live": "live", "replay": "replayed", "stub": "stub"}
# The fields that describe the target as it was when it answered, which scoring again leaves alone.
_KEPT_WHEN_RESCORING = (
    "surfaces",
    "locks",
    "out_of_sync",
    "environment",
    "interpreters",
    "mode",
    "source",
    "commit",
    "uncommitted_changes",
    "oracle",
)
_LARGEST_SEED = 2**31


def setup_of(plan: Plan, target: Target, eval: Eval, settings: RunSettings) -> RunSetup:
    """Return all that is needed to call the target in a run with these settings."""
    stored_runs = [settings.runs_dir or plan.runs_dir, *settings.merge]
    usual_folder = recordings_folder(plan.root, target, eval.id)
    recordings = settings.recordings or usual_folder
    is_incremental = settings.baseline_recordings is not None
    if settings.baseline_recordings:
        recordings = settings.baseline_recordings.absolute().joinpath(*usual_folder.parts[-2:])
    return RunSetup(
        target=target,
        root=plan.root,
        mode=settings.mode or "live",
        recordings=recordings,
        record=settings.record and not is_incremental,
        budget=settings.budget.over(plan.budget),
        secrets=plan.secrets.union(target.secrets),
        env_files=plan.env_files,
        concurrency=settings.concurrency,
        user=eval.user,
        model_keys=plan.model_keys,
        helper_keys=plan.helper_keys,
        repository=plan.repository,
        checkout=settings.checkout,
        counts_failed_imports=settings.purpose == "blame",
        is_incremental=is_incremental,
        keeps_destinations=settings.record and _has_incremental_gate(plan, target, eval),
        private_paths=private_paths(plan, target, [eval], stored_runs),
    )


def _has_incremental_gate(plan: Plan, target: Target, eval: Eval) -> bool:
    gates = [gate for gate in plan.gates.values() if gate.rules.incremental]
    return any((gate.target.id, gate.eval.id) == (target.id, eval.id) for gate in gates)


def new_run(
    setup: RunSetup,
    eval: Eval,
    cases: Sequence[Case],
    surfaces: Surfaces,
    settings: RunSettings,
) -> Run:
    """Return the record of a run that is about to begin. Its seed is still to be chosen."""
    target = setup.target
    commit = commit_of(setup.root, "HEAD")
    started = datetime.now(UTC)
    run = Run(
        format=1,
        id=f"{started:%Y%m%d-%H%M%S}-{target.id}-{eval.id}-{secrets.token_hex(3)}",
        purpose=settings.purpose,
        started=started,
        finished=False,
        smoke=len(cases) < len(eval.cases),
        shard=settings.shard,
        mode=setup.mode,
        recorded=setup.record,
        seed=0,
        first_trials=dict(settings.first_trials),
        environment=fingerprint([os.getenv(name) for name in target.required_env]),
        interpreters=used_interpreters(setup, eval),
        commit=commit,
        uncommitted_changes=commit is not None and has_changes(setup.root),
        target=target.id,
        prompt_variant=target.prompt_variant,
        arm=target.arm,
        eval=eval.id,
        source="replayed" if target.traces else _SOURCE_OF_MODE[setup.mode],
        oracle=target.oracle_names,
        surfaces=surfaces.fingerprints,
        locks=surfaces.locks,
        out_of_sync=_why_out_of_sync(setup) if surfaces.locks and not settings.merge else None,
        scorers=scorer_fingerprints(eval),
        summary=summarise({}),
        cases={},
        metering=METERING,
        survey={} if setup.is_incremental else None,
    )
    if settings.rescore is None:
        return run
    _, stored = settings.rescore
    return run.model_copy(update={name: getattr(stored, name) for name in _KEPT_WHEN_RESCORING})


def _why_out_of_sync(setup: RunSetup) -> str | None:
    # Imported late, since many a project has no lock.
    from gatewright.runtime.locks.installed import why_out_of_sync

    return why_out_of_sync(setup.target, setup.root, setup.repository or setup.root)


def choose_seed(settings: RunSettings, seed_of_reused_trials: int | None) -> int:
    """Return the seed that was asked for, or else that of the trials which the run builds on."""
    if settings.seed is not None:
        return settings.seed
    if seed_of_reused_trials is not None:
        return seed_of_reused_trials
    return 1 + secrets.randbelow(_LARGEST_SEED) if settings.draws_seed else 0


def trial_seed(run_seed: int, case_id: str, number: int) -> int:
    """Return the seed of one trial, which does not depend on the target."""
    digest = sha256(f"{run_seed}/{number}/{case_id}".encode()).digest()
    return int.from_bytes(digest[:4]) >> 1
