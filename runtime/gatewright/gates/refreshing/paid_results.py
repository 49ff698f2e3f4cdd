"""Keeping results that cost nothing from replacing the only copy of those that were paid for."""

import re

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.git import is_committed
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.comparing.comparison import Comparison
from gatewright.runtime.records.case_results import usage_mean
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

_PAID_SOURCE = re.compile(rb'"source":\s*"(live|replayed)"')


def guard_paid_results(plan: Plan, gate: Gate, old: Baseline | None, new: Baseline) -> str | None:
    """Let free results replace a real model's only if git holds those, and then return a warning.

    `old` is None if the gate's file is absent or damaged.
    """
    free = _describe_if_free(gate, old, new)
    source = free and _paid_source(gate, old)
    if not source:
        return None
    name = plan.name(gate.baseline_file)
    if is_committed(gate.baseline_file):
        return f"{free} replace {source} ones; `git restore {name}` undoes that"
    message = f"{free} would replace {source} ones that are not committed"
    hint = (
        "record it with `--mode live` and the model's key; "
        f"or, to give those results up, commit or delete {name}"
    )
    raise BadInput(Diagnostic(Code.BAD_BASELINE, message, hint, Location(gate.baseline_file)))


def _describe_if_free(gate: Gate, old: Baseline | None, new: Baseline) -> str | None:
    """Return what to call the new results, if they cost nothing and would lose the old ones."""
    if new.source == "stub":
        return "the stub's results"
    if old is None or old.source != "live" or not _are_other_trials(Comparison(old, new)):
        return None
    # A gate that is replayed has recorded every live baseline.
    if new.source == "replayed" and not gate.rules.may_be_replayed:
        return "replayed results"
    if _spends_tokens(old) and not _spends_tokens(new) and not new.summary.passes:
        # The agent may be hiding that it has no key.
        return "results without a model call or a pass"
    return None


def _are_other_trials(comparison: Comparison) -> bool:
    """Return whether the same target and scorers have other grades on the same cases."""
    if comparison.surfaces or comparison.scorers:
        return False
    return any(old.grades != new.grades for old, new in comparison.pairs.values())


def _spends_tokens(baseline: Baseline) -> bool:
    return bool(usage_mean(baseline.cases.values(), "tokens"))


def _paid_source(gate: Gate, old: Baseline | None) -> str | None:
    """Return the source of the gate's file, unless that is the stub or there is no file."""
    if old:
        return None if old.source == "stub" else old.source
    if not gate.baseline_file.exists():
        return None
    # A damaged file may still be mended by hand.
    match = _PAID_SOURCE.search(gate.baseline_file.read_bytes())
    return match[1].decode() if match else None
