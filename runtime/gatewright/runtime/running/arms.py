"""The one way to run several versions of a target on the same cases.

A gate's control, an attachment's audit, blame, experiments and variants all run their arms here.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from gatewright.compiler.plan import Case, Eval, Gate, Plan, Target
from gatewright.runtime.records.outcome import Outcome
from gatewright.runtime.running.copies import RepositoryCopy, with_own_code
from gatewright.runtime.running.new_run import setup_of
from gatewright.runtime.running.other_version import OtherVersionSession
from gatewright.runtime.running.session import RunSession, run_once
from gatewright.runtime.running.settings import RunSettings
from gatewright.runtime.running.side_by_side import PartnerSession
from gatewright.runtime.setup.run_setup import Checkout


@dataclass(frozen=True)
class Arm:
    """One version of a target, and where it runs from."""

    name: str
    target: Target
    # None runs it from this checkout. Otherwise `target` must come from the copy's plan.
    copy: RepositoryCopy | None = None


def run_arms(
    plan: Plan,
    arms: Sequence[Arm],
    eval: Eval,
    trials: Mapping[str, int],
    settings: RunSettings,
) -> dict[str, Outcome]:
    """Run each arm as a run of its own, and return the outcomes by the arms' names.

    `plan` is that of this checkout, which stores the runs of all arms. `trials` gives the number
    of trials of each case by its id.

    The arms run one after another, in no promised order. `open_beside` interleaves them instead.

    An arm from a copy runs on the packages of its own lock. Raises NotBuilt if those cannot be
    installed, since it must not run on this checkout's.
    """
    if len({arm.name for arm in arms}) < len(arms):
        raise ValueError("each arm needs a name of its own")
    if len(arms) > 1:
        settings.progress.expect_several_runs(len(arms) * sum(trials.values()))
    outcomes = {}
    for arm in arms:
        with _ready_to_run(arm, plan) as (arm_plan, target):
            arm_settings = _settings_for(arm, plan, settings)
            outcomes[arm.name] = run_once(arm_plan, target, eval, trials, arm_settings)
    return outcomes


@contextmanager
def open_arm(plan: Plan, arm: Arm, eval: Eval, settings: RunSettings) -> Iterator[RunSession]:
    """Yield an arm's open session on all of the eval's cases, to be measured round by round."""
    with (
        _ready_to_run(arm, plan) as (arm_plan, target),
        RunSession(arm_plan, target, eval, eval.cases, _settings_for(arm, plan, settings)) as run,
    ):
        yield run


@contextmanager
def open_beside(
    leader: RunSession, plan: Plan, arm: Arm, commit: str, purpose: str
) -> Iterator[PartnerSession]:
    """Yield the open session of an arm that is to run side by side with an open run.

    `plan` is that of this checkout, and `commit` the arm's. Raises NotBuilt or BadInput
    if the arm cannot run.
    """
    checkout = _checkout_for(arm, plan)
    with (
        _ready_to_run(arm, plan) as (arm_plan, target),
        PartnerSession(leader, arm_plan, target, commit, purpose, checkout) as partner,
    ):
        yield partner


@contextmanager
def open_old_version(
    plan: Plan, gate: Gate, arm: Arm, commit: str, cases: Sequence[Case], settings: RunSettings
) -> Iterator[RunSession]:
    """Yield the open session of an arm from a commit, on some of a gate's cases as they are now.

    Raises NotBuilt or BadInput if the arm cannot run.
    """
    leading = setup_of(plan, gate.target, gate.eval, settings)
    own = _settings_for(arm, plan, settings)
    with (
        _ready_to_run(arm, plan) as (arm_plan, target),
        OtherVersionSession(leading, commit, arm_plan, target, gate.eval, cases, own) as session,
    ):
        yield session


def _settings_for(arm: Arm, plan: Plan, settings: RunSettings) -> RunSettings:
    runs_dir = settings.runs_dir or plan.runs_dir
    return replace(settings, runs_dir=runs_dir, checkout=_checkout_for(arm, plan))


def _checkout_for(arm: Arm, plan: Plan) -> Checkout | None:
    """Return where an arm that runs from a copy finds its environments."""
    if arm.copy is None:
        return None
    own_target = plan.targets.get(arm.target.id, arm.target)
    return Checkout(plan.root, plan.repository, own_target.settings.python)


@contextmanager
def _ready_to_run(arm: Arm, plan: Plan) -> Iterator[tuple[Plan, Target]]:
    """Yield the plan and the target that an arm runs with, while all it needs is in place."""
    if arm.copy is None:
        yield plan, arm.target
        return
    # Imported late, since few commands run anything from a copy.
    from gatewright.runtime.running.environments.providing import environments_in_place

    with arm.copy.files_replaced(), environments_in_place(plan, arm.copy, arm.target) as target:
        yield arm.copy.plan, with_own_code(target, arm.copy.plan.repository, plan)
