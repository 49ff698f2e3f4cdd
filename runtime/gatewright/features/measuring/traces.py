"""Score files of traces that no manifest names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Case, Check, Eval, Plan, Target
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.running.session import run_once
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.trace_files import read_traces
from gatewright.spec.agent import AgentManifest
from gatewright.spec.fingerprint import fingerprint

NAME = "traces"


def score_traces(
    plan: Plan,
    eval: Eval | None,
    files: Sequence[Path],
    case_field: str | None,
    settings: RunSettings,
) -> Outcome:
    """With no eval, each trace is a case, and is checked for loops and for an answer."""
    manifest = AgentManifest(kind="Agent", id=NAME, adapter="traces", traces=[*map(str, files)])
    traces = tuple(dict.fromkeys(file.resolve() for file in files))
    target = replace(Target.bare(manifest), traces=traces, case_field=case_field)
    eval = eval or _eval_of(traces)
    return run_once(plan, target, eval, dict.fromkeys(eval.by_id, 1), settings)


def _eval_of(files: tuple[Path, ...]) -> Eval:
    cases, checks = [], (Check("trajectory", "trajectory", {}),)
    for trace in read_traces(files):
        task = trace.trajectory.task
        mark = fingerprint(task)
        cases.append(Case(trace.name, task, [], (), checks, mark, mark, 1, trace.place))
    return Eval(NAME, tuple(cases), {}, {"trajectory": None}, frozenset())
