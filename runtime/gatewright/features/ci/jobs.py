"""Share out the gates among the jobs of a matrix."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from math import ceil

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.preflight import PlannedGate

# GitHub allows a run 256. Two are the first and the last job.
_MOST_JOBS = 254


@dataclass(frozen=True)
class MatrixJob:
    """One leg of a matrix. The workflow templates read these fields."""

    name: str
    # Unique in its matrix, and fit for an artifact's name.
    key: str
    # A gate's id and at most one option, on each line.
    tasks: str
    secrets: list[str]
    environment: str
    # The pattern of the artifacts to merge, if there are any.
    shards: str = ""


def gate_outputs(plan: Plan, due: Sequence[PlannedGate]) -> str:
    gates, shards = [], []
    for each in due:
        gate, is_live = each.gate, each.preflight.mode == "live"
        count = gate.rules.shards if each.needs_trials else 1
        gates.append(_job(plan, gate, is_live, "--merge" if count > 1 else ""))
        shards += [
            _job(plan, gate, is_live, f"--shard={number}/{count}", number)
            for number in range(1, count + 1)
            if count > 1
        ]
    if len(gates) + len(shards) > _MOST_JOBS:
        shards = _packed(shards, max(_MOST_JOBS - len(gates), _MOST_JOBS // 2))
        # An artifact is named after only the first task of its job.
        gates = [replace(job, shards=job.shards and "gatewright-shard-*") for job in gates]
        gates = _packed(gates, _MOST_JOBS - len(shards))
    return _outputs(
        {"any": bool(gates), "jobs": gates, "any_shard": bool(shards), "shards": shards}
    )


def refresh_outputs(plan: Plan, gates: Iterable[Gate]) -> str:
    """A replayed gate gets the recordings that it lacks, and so needs its secrets."""
    jobs = [
        _job(plan, gate, gate.rules.mode != "stub", "--record" * (gate.rules.mode == "replay"))
        for gate in gates
    ]
    return _outputs({"any": bool(jobs), "jobs": _packed(jobs, _MOST_JOBS)})


def _job(plan: Plan, gate: Gate, is_live: bool, option: str, shard: int = 0) -> MatrixJob:
    secrets = [*gate.secrets] if is_live else sorted(gate.target.server_secrets)
    return MatrixJob(
        name=f"{gate.id} {shard}/{gate.rules.shards}" if shard else gate.id,
        # No id has an `@`.
        key=f"{gate.id}@{shard}" if shard else gate.id,
        tasks=f"{gate.id} {option}".strip(),
        secrets=secrets,
        environment=(secrets and plan.ci.settings.environment) or "",
        shards=f"gatewright-shard-{gate.id}@*" if option == "--merge" else "",
    )


def _packed(jobs: list[MatrixJob], most: int) -> list[MatrixJob]:
    """Where there are too many, one job does the tasks of several that have the same secrets."""
    if len(jobs) <= most:
        return jobs
    alike: dict[tuple[str, ...], list[MatrixJob]] = {}
    for job in jobs:
        alike.setdefault(tuple(job.secrets), []).append(job)
    groups = list(alike.values()) if len(alike) <= most else [jobs]
    size = ceil(len(jobs) / most)
    while sum(ceil(len(group) / size) for group in groups) > most:
        size += 1
    return [_joined(group[n : n + size]) for group in groups for n in range(0, len(group), size)]


def _joined(jobs: list[MatrixJob]) -> MatrixJob:
    first = jobs[0]
    return MatrixJob(
        name=first.name + (f" and {len(jobs) - 1} more" if jobs[1:] else ""),
        key=first.key,
        tasks="\n".join(job.tasks for job in jobs),
        secrets=sorted({name for job in jobs for name in job.secrets}),
        environment=max(job.environment for job in jobs),
        shards=max(job.shards for job in jobs),
    )


def _outputs(values: Mapping[str, bool | list[MatrixJob]]) -> str:
    return "".join(
        f"{name}={json.dumps(value, default=asdict)}\n" for name, value in values.items()
    )
