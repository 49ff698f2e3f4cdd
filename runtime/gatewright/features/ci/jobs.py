"""Share out the gates among the jobs of a matrix."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from math import ceil

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.preflight import PlannedGate

# GitHub allows a run 256, of which up to three plan and sum up.
_MOST_JOBS = 253
_SHARD_ARTIFACT_PREFIX = "gatewright-shard-"
# A spare is six times as long as its output, and GitHub allows a job's outputs 1 MB in UTF-16.
_MOST_CHARACTERS_WITH_A_SPARE = 30_000


@dataclass(frozen=True)
class MatrixJob:
    """One job of a matrix. The workflow templates read these fields."""

    name: str
    # It is unique in its matrix, and fit for an artifact's name.
    key: str
    # Each line has a gate's id and at most one option.
    tasks: str
    secrets: list[str]
    environment: str
    # The pattern of the artifacts to merge, if there are any.
    shards: str = ""
    # Whether it has a statistical gate, whose evidence a re-run continues.
    continues: bool = False


def gate_outputs(plan: Plan, due: Sequence[PlannedGate], base: str | None = None) -> str:
    """Return the step's outputs for a check: a job for each gate, and those that run shards."""
    gate_jobs = []
    shard_jobs = []
    for planned in due:
        gate = planned.gate
        job = _whole_gate_job(plan, gate, is_live=planned.preflight.mode == "live")
        gate_job = replace(job, continues=_is_statistical(planned))
        if planned.needs_trials and gate.rules.shards > 1:
            gate_jobs.append(_merging_job(gate_job, gate))
            shard_jobs.extend(_shard_jobs(job, gate))
        else:
            gate_jobs.append(gate_job)

    if len(gate_jobs) + len(shard_jobs) > _MOST_JOBS:
        room_for_shards = max(_MOST_JOBS - len(gate_jobs), _MOST_JOBS // 2)
        shard_jobs = _pack(shard_jobs, room_for_shards)
        gate_jobs = [_fetching_every_shard(job) for job in gate_jobs]
        gate_jobs = _pack(gate_jobs, _MOST_JOBS - len(shard_jobs))
    outputs = _format_outputs(
        {
            "any": bool(gate_jobs),
            "jobs": gate_jobs,
            "any_shard": bool(shard_jobs),
            "shards": shard_jobs,
        }
    )
    if base:
        outputs += f"base={base}\n"
    return outputs


def refresh_outputs(plan: Plan, gates: Iterable[Gate]) -> str:
    """Return the step's outputs for a refresh: a job for each gate's baseline."""
    jobs = [_refresh_job(plan, gate) for gate in gates]
    return _format_outputs({"any": bool(jobs), "jobs": _pack(jobs, _MOST_JOBS)})


def _is_statistical(planned: PlannedGate) -> bool:
    return planned.needs_trials and not planned.bars_for_trials[0].rules.deterministic


def _whole_gate_job(plan: Plan, gate: Gate, is_live: bool) -> MatrixJob:
    always_needed = gate.eval.workspace_secrets.union(gate.target.server_secrets)
    secrets = list(gate.secrets) if is_live else sorted(always_needed)
    environment = plan.ci.settings.environment if secrets else None
    return MatrixJob(
        name=gate.id, key=gate.id, tasks=gate.id, secrets=secrets, environment=environment or ""
    )


def _merging_job(job: MatrixJob, gate: Gate) -> MatrixJob:
    return replace(job, tasks=f"{gate.id} --merge", shards=f"{_SHARD_ARTIFACT_PREFIX}{gate.id}@*")


def _shard_jobs(job: MatrixJob, gate: Gate) -> list[MatrixJob]:
    jobs = []
    for number in range(1, gate.rules.shards + 1):
        shard = f"{number}/{gate.rules.shards}"
        # No id has an `@`, so no other job has this key.
        key = f"{gate.id}@{number}"
        tasks = f"{gate.id} --shard={shard}"
        jobs.append(replace(job, name=f"{gate.id} {shard}", key=key, tasks=tasks))
    return jobs


def _refresh_job(plan: Plan, gate: Gate) -> MatrixJob:
    # A replayed gate records the calls that it lacks, and so needs its secrets too.
    job = _whole_gate_job(plan, gate, is_live=gate.rules.mode != "stub")
    if gate.rules.mode == "replay":
        return replace(job, tasks=f"{gate.id} --record")
    return job


def _fetching_every_shard(job: MatrixJob) -> MatrixJob:
    """Widen a merging job's pattern, since a packed job's artifact names only its first task."""
    if not job.shards:
        return job
    return replace(job, shards=f"{_SHARD_ARTIFACT_PREFIX}*")


def _pack(jobs: list[MatrixJob], most: int) -> list[MatrixJob]:
    """Return at most `most` jobs, in which one may do the tasks of several."""
    if len(jobs) <= most:
        return jobs
    groups = _group_by_secrets(jobs)
    if len(groups) > most:
        # There is no room to keep jobs with different secrets apart.
        groups = [jobs]
    tasks_per_job = ceil(len(jobs) / most)
    while sum(ceil(len(group) / tasks_per_job) for group in groups) > most:
        tasks_per_job += 1

    packed = []
    for group in groups:
        for start in range(0, len(group), tasks_per_job):
            packed.append(_combine(group[start : start + tasks_per_job]))
    return packed


def _group_by_secrets(jobs: Iterable[MatrixJob]) -> list[list[MatrixJob]]:
    jobs_by_secrets: dict[tuple[str, ...], list[MatrixJob]] = {}
    for job in jobs:
        jobs_by_secrets.setdefault(tuple(job.secrets), []).append(job)
    return list(jobs_by_secrets.values())


def _combine(jobs: Sequence[MatrixJob]) -> MatrixJob:
    first, *others = jobs
    secrets: set[str] = set()
    for job in jobs:
        secrets.update(job.secrets)
    return MatrixJob(
        name=f"{first.name} and {len(others)} more" if others else first.name,
        key=first.key,
        tasks="\n".join(job.tasks for job in jobs),
        secrets=sorted(secrets),
        # The jobs that have one of these all have the same, and `max` prefers it to an empty text.
        environment=max(job.environment for job in jobs),
        shards=max(job.shards for job in jobs),
        continues=any(job.continues for job in jobs),
    )


def _format_outputs(values: Mapping[str, bool | list[MatrixJob]]) -> str:
    """Return the lines that set a step's outputs, each to a JSON value."""
    lines = []
    for name, value in values.items():
        text = json.dumps(value, default=asdict)
        lines.append(f"{name}={text}\n")
        if isinstance(value, list) and len(text) <= _MOST_CHARACTERS_WITH_A_SPARE:
            lines.append(f"{name}_spare={_spare(text)}\n")
    return "".join(lines)


def _spare(matrix: str) -> str:
    """Return a matrix as a JSON string of escapes alone. It has only names from the manifests.

    The runner drops an output that holds any line of a secret, such as `{`. It masks all the
    secrets that GitHub sends it, and those may include the ones that only other jobs name.
    """
    escapes = "".join(f"\\u{ord(character):04x}" for character in matrix)
    return f'"{escapes}"'
