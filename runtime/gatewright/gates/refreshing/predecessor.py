"""Finding the baseline whose bar a refresh must keep, and keeping it."""

import os
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.git import commit_of, git
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.references import Origin
from gatewright.gates.evaluation.held_results import is_worse
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.gates.pull_requests.held_bar import keeps_bar
from gatewright.gates.rules.holding import held_after
from gatewright.runtime.records.outcome import Outcome
from gatewright.spec.diagnostics import BadInput

# What is committed on one of these counts as merged.
_LONG_LIVED_BRANCHES = ("main", "master", "trunk", "develop")


def find_base(plan: Plan) -> BaseCommit | None:
    """Return the commit that a pull request would most likely be held to, if there is one."""
    commit = _branch_point(plan.repository)
    try:
        return BaseCommit(plan, commit) if commit else None
    except BadInput:
        return None


def with_held_results(
    gate: Gate,
    old: Baseline | None,
    new: Baseline,
    base: BaseCommit | None,
    extending_run: Outcome | None = None,
) -> Baseline:
    """Return the new baseline with the earlier results that still set the bar.

    Those come from the base commit, so that a refresh which was never merged sets no bar. Without
    one they come from `old`, the file. `extending_run` has the trials that were added to that.
    """
    new = _holding(gate, old, new, base, extending_run)
    if new.held and _fell_at_once(gate, old, new):
        return new.with_held(new.held.model_copy(update={"fell_at_once": True}))
    return new


def _holding(
    gate: Gate,
    old: Baseline | None,
    new: Baseline,
    base: BaseCommit | None,
    extending_run: Outcome | None,
) -> Baseline:
    rules = gate.rules
    previous = old
    if base and not base.baseline_problem(gate.id):
        rules = base.rules.get(gate.id, rules)
        previous = base.baseline(gate.id)
    if previous is None or not _is_same_kind(gate, previous, rules.deterministic):
        return new

    if old and (extending_run or _repeats(old, new)):
        # Only the file knows which trials were added to the held results since the base commit.
        added_trials = extending_run.run.cases if extending_run else None
        extended = new.with_held(held_after(rules, old, new, added_trials))
        if previous is old or keeps_bar(rules, previous, extended):
            return extended
    return new.with_held(held_after(rules, previous, new))


def _fell_at_once(gate: Gate, old: Baseline | None, new: Baseline) -> bool:
    """Return whether `new` fails its held results, and not because small falls have added up."""
    if not is_worse(new, than=Bar(gate.rules, new)):
        return False
    if old is None or old.held is None or old.held.fell_at_once:
        return True
    return is_worse(new, than=Bar(gate.rules, old).without_held())


def _repeats(old: Baseline, new: Baseline) -> bool:
    return old.cases == new.cases and Origin.of(old).is_same_agent(Origin.of(new))


def _is_same_kind(gate: Gate, previous: Baseline, was_deterministic: bool) -> bool:
    """Return whether the gate is statistical or deterministic as it was for that baseline."""
    if was_deterministic != gate.rules.deterministic:
        return False
    has_single_trials = all(case.trials == 1 for case in previous.cases.values())
    return gate.rules.deterministic or gate.rules.baseline_trials == 1 or not has_single_trials


def _branch_point(repository: Path) -> str | None:
    """Return the latest commit of this branch that another one has too, or else its last one."""
    own_branch = _text(git(repository, "branch", "--show-current"))
    default_branch = _text(git(repository, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"))
    if own_branch in (*_LONG_LIVED_BRANCHES, default_branch.removeprefix("origin/")):
        return commit_of(repository, "HEAD")

    # While a conflict is being resolved, the branch is about to have the merged commit too.
    tip = commit_of(repository, "MERGE_HEAD") or "HEAD"
    options = ("--format=%(refname) %(objectname)", "refs/heads", "refs/remotes")
    others = set()
    for line in _text(git(repository, "for-each-ref", *options)).splitlines():
        ref, commit = line.split(" ")
        if not ref.endswith(f"/{own_branch}"):
            others.add(commit)
    shared = _text(git(repository, "merge-base", tip, *sorted(others))) if others else ""
    return shared or commit_of(repository, "HEAD")


def _text(output: bytes | None) -> str:
    return os.fsdecode(output or b"").strip()
