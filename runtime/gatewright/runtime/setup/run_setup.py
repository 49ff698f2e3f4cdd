"""The set-up that the adapters, the workers and the gateway of a run are built from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.interpreter import Interpreter
from gatewright.compiler.target_settings import TargetSettings
from gatewright.runtime.setup.file_log import Role
from gatewright.runtime.setup.helper_keys import withheld_keys
from gatewright.runtime.setup.own_settings import OwnSettings, read_own_settings
from gatewright.runtime.setup.private_paths import PrivatePaths, private_paths
from gatewright.spec.budget import Budget
from gatewright.spec.models import Mode

_LimitT = TypeVar("_LimitT")

# Stands for the target where none is involved, so it has no model, no files and no variables.
_NO_TARGET = Target(
    id="scorer",
    settings=TargetSettings(adapter="python"),
    prompts={},
    prompt_variants={},
    capabilities=(),
    model=None,
    endpoint=None,
    entry_files=(),
    files=(),
    sources=frozenset(),
)


@dataclass(frozen=True)
class Checkout:
    """The user's own checkout. It has the environments that a copy of a commit lacks."""

    root: Path
    repository: Path
    # The `python` key that the target has there.
    python: str | None


@dataclass(frozen=True)
class RunSetup:
    """All that is needed to call a target, on this machine or another."""

    target: Target
    root: Path
    mode: Mode
    # The folder of this target's recordings on this eval.
    recordings: Path
    record: bool
    budget: Budget
    # The names of variables whose values are hidden.
    secrets: frozenset[str]
    env_files: tuple[Path, ...]
    # As given on the command line.
    concurrency: int | None = None
    # The model that plays the user of dialogues with no paths.
    user: Target | None = None
    # The variables that any model of the project takes its key from.
    model_keys: frozenset[str] = frozenset()
    # Those of them that belong to a judge, a simulated user or the writer.
    helper_keys: frozenset[str] = frozenset()
    # The top of the repository that holds `root`. None stands for `root` itself.
    repository: Path | None = None
    # The folder in which the run is stored, where its processes log the files that they use.
    run_folder: Path | None = None
    role: Role = "agent"
    # Set where `root` is in a copy of the repository.
    checkout: Checkout | None = None
    # Whether a package that does not import fails the trial, so that blame can find the cause.
    counts_failed_imports: bool = False
    # Whether `recordings` are a baseline's, which are matched strictly and never written.
    is_incremental: bool = False
    # Whether a new recording says where each call went, as an incremental check needs.
    keeps_destinations: bool = False
    # What the agent must not be shown. Empty where there is no sandbox and no workspace.
    private_paths: PrivatePaths = field(default_factory=PrivatePaths)
    # What keeps count of budgets and of providers' limits. Runs that go on side by side share it.
    limits: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def outside_a_run(cls, plan: Plan, target: Target | None = None) -> "RunSetup":
        """Return a live set-up with no budget and no recordings. Scorers need no target."""
        return cls(
            target=target or _NO_TARGET,
            root=plan.root,
            mode="live",
            recordings=plan.root,
            record=False,
            budget=Budget(),
            secrets=plan.secrets,
            env_files=plan.env_files,
            helper_keys=plan.helper_keys if target else frozenset(),
            repository=plan.repository,
            private_paths=private_paths(plan, target or _NO_TARGET),
        )

    @classmethod
    def for_eval(cls, plan: Plan, eval_id: str) -> "RunSetup":
        """Return the set-up in which an eval's scorers are called with no target."""
        target = with_python(_NO_TARGET, python_of_eval(plan, eval_id))
        return replace(cls.outside_a_run(plan), target=target)

    def shared_limit(self, name: Hashable, make: Callable[[], _LimitT]) -> _LimitT:
        """Return the one counter that has this name, and make it if there is none yet."""
        if name not in self.limits:
            self.limits[name] = make()
        return cast(_LimitT, self.limits[name])

    def for_parts(self) -> list["RunSetup"]:
        """Return this set-up, and then that of each member of the target at any depth."""
        return [self, *map(self.for_member, self.target.parts[1:])]

    def for_member(self, member: Target) -> "RunSetup":
        """Return the set-up of a member of this workload, which shares the `env` and `secrets`."""
        shared = self.target.settings.env
        target = member.with_env(lambda env: {**shared, **env})
        helper_keys = self.helper_keys.difference(self.target.settings.secrets)
        return replace(self, target=target, helper_keys=helper_keys)

    def for_helper(self, helper: Target) -> "RunSetup":
        """Return the set-up of a judge or a user's model, with recordings among the agent's."""
        return replace(self, target=helper, recordings=self.recordings / helper.id, user=None)

    def for_extensions(self) -> "RunSetup":
        """Return the set-up of the target's tools or attachments.

        They have its model, variables and secrets, but are Python code however it is called.
        """
        declared = self.target.settings
        settings = TargetSettings(
            adapter="python", python=declared.python, env=declared.env, secrets=declared.secrets
        )
        target = replace(self.target, settings=settings)
        return replace(self, target=target, concurrency=self.lanes, helper_keys=self.withheld_keys)

    def for_scorers(self) -> "RunSetup":
        """Return the set-up of the user's own scorers, which get none of the target's settings.

        They are on the judge's side, so they keep its key. They run in the environment that the
        target has in the user's own checkout.
        """
        python = self.checkout.python if self.checkout else self.target.settings.python
        target = with_python(_NO_TARGET, python)
        return replace(self, role="scorer", target=target, helper_keys=frozenset())

    @property
    def users_root(self) -> Path:
        """Return the project's root in the user's own checkout, whose cases are the ones run."""
        return self.checkout.root if self.checkout else self.root

    @property
    def interpreter(self) -> Interpreter:
        """Return the interpreter that runs the target's code, and why that one."""
        if self.checkout:
            return self.target.find_interpreter(self.checkout.root, self.checkout.repository)
        return self.target.find_interpreter(self.root, self.repository or self.root)

    @cached_property
    def withheld_keys(self) -> frozenset[str]:
        """Return the variables that the target does not inherit, since they are a helper's keys."""
        return withheld_keys(self.target, self.root, self.helper_keys)

    @cached_property
    def own_settings(self) -> OwnSettings:
        """Return what the agent's code shows of how it sets itself up."""
        return read_own_settings(self.target, self.root)

    @property
    def own_env_files(self) -> list[Path]:
        """Return the files of variables that the target, or any member, may load by itself."""
        files = list(self.own_settings.env_files)
        for member in self.target.parts[1:]:
            files.extend(read_own_settings(member, self.root).env_files)
        return files

    @property
    def lanes(self) -> int:
        """Return how many trials are kept in flight."""
        return self.concurrency or self.target.settings.concurrency

    @property
    def has_fixed_lanes(self) -> bool:
        """Return whether the user bounds the trials in flight, by number or by their spending."""
        is_set = self.concurrency or self.target.settings.has_own_concurrency
        return bool(is_set or self.budget.tokens or self.budget.cost)

    @property
    def can_call_live(self) -> bool:
        """Return whether a model call may go to its provider."""
        return self.mode == "live" or self.record


def python_of_eval(plan: Plan, eval_id: str) -> str | None:
    """Return the `python` key for an eval's scorers, where a command names no target.

    It is that of the first gate's target. With no gate, it is the one that all targets share.
    """
    for gate in plan.gates.values():
        if gate.eval.id == eval_id:
            return gate.target.settings.python
    keys = {target.settings.python for target in plan.targets.values()}
    return keys.pop() if len(keys) == 1 else None


def with_python(target: Target, python: str | None) -> Target:
    """Return a target that no manifest declares, with this as its `python` key."""
    return replace(target, settings=replace(target.settings, python=python))
