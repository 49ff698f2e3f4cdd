"""The Gate manifest. Each of its keys declares which way it is stricter."""

from enum import Enum, auto
from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Amount, Id, Model, Module, Name, Share, Text
from gatewright.spec.budget import Budget
from gatewright.spec.models import Mode

# The choices go from the weakest to the strongest.
Trigger = Literal["manual", "schedule", "pull_request"]

Growth = Annotated[float, Field(gt=-1)]
# No case gets more trials than this, in a check or in a baseline.
MOST_TRIALS = 1000
Trials = Annotated[int, Field(ge=1, le=MOST_TRIALS)]
_Triggers = Annotated[list[Trigger], Field(min_length=1)]


class Stricter(Enum):
    """The way in which a key must change for a gate to ask at least as much as before.

    A pull request that changes a key in any other way lowers the bar, and needs acceptance.
    """

    # For a number, a flag, or each entry of a mapping. A bound that is not set is the weakest.
    HIGHER = auto()
    LOWER = auto()
    # For a number of trials. One that is not set is as high as the gate needs.
    MORE_TRIALS = auto()
    # The list keeps every item that it had.
    MORE_ITEMS = auto()
    # The value comes later among the choices of its `Literal`.
    LATER_CHOICE = auto()
    # The key gets a value where it had none, or loses the one it had.
    SET = auto()
    UNSET = auto()
    # The triggers run the gate at least as often.
    MORE_OFTEN = auto()
    # The patterns match at least the same files.
    WIDER = auto()
    # Any change makes it another gate.
    NEITHER = auto()
    # The key cannot turn a red check green, so it may change freely.
    NO_RULE = auto()


# Marks an optional floor or ceiling on what trials measure. `gates/rules/limits` judges each.
LIMIT = object()


class GateManifest(Model):
    """A target, an eval, and the rules by which a change passes."""

    kind: Annotated[Literal["Gate"], Stricter.NEITHER] = Field(description="The kind of manifest.")
    id: Annotated[Id, Stricter.NEITHER] = Field(
        description="Unique among gates. It names the baseline and the nox sessions."
    )
    description: Annotated[str | None, Stricter.NO_RULE] = Field(
        None, description="A note for readers."
    )
    target: Annotated[Id, Stricter.NEITHER] = Field(
        description="The id of the agent or workload to run."
    )
    eval: Annotated[Id, Stricter.NEITHER] = Field(description="The id of the eval to run it on.")
    prompt_variant: Annotated[str | None, Stricter.NEITHER] = Field(
        None, description="One of the target's `prompt_variants`."
    )
    deterministic: Annotated[bool, Stricter.NEITHER] = Field(
        False, description="Run one trial a case and take it as the truth. No statistics."
    )
    tolerance: Annotated[Share, Stricter.LOWER] = Field(
        0.02,
        description="A fall in a score or a mean that is no regression. A statistical gate caps it "
        "at half of `drop_to_catch` for the mean, and noise can still fail a fall that small.",
    )
    budget: Annotated[Budget | None, Stricter.NO_RULE] = Field(
        None, description="Limits on each run, over the Project's."
    )

    trigger: Annotated[Trigger | _Triggers, Stricter.MORE_OFTEN] = Field(
        "pull_request", description="When CI runs it. `pull_request` includes merge queues."
    )
    watch: Annotated[list[Name], Stricter.WIDER] = Field(
        [],
        description="Paths, folders or globs. If any is listed, a pull request runs the gate only "
        "when it changes one of them, or a file that the gate is known to depend on.",
    )
    mode: Annotated[Mode, Stricter.LATER_CHOICE] = Field(
        "live", description="Who answers the model calls."
    )
    fallback: Annotated[Literal["replay"] | None, Stricter.UNSET] = Field(
        None, description="The mode of a live gate where its secrets are absent, as for forks."
    )
    incremental: Annotated[bool, Stricter.LOWER] = Field(
        False,
        description="Replay the baseline's trials, and go live only from a request that differs. "
        "Scheduled runs stay live.",
    )
    control: Annotated[bool | None, Stricter.NO_RULE] = Field(
        None,
        description="Whether to run the old agent when live trials do not pass. A statistical gate "
        "does unless this is false, and decides on the pairs. Any gate does, unless it is false, "
        "to show the earlier answers of a few broken cases. If it is true, a deterministic gate "
        "runs all cases, only to say what is at fault.",
    )
    shards: Annotated[int, Field(ge=1, le=100), Stricter.NO_RULE] = Field(
        1, description="The number of CI jobs that share its cases."
    )

    false_alarm_rate: Annotated[float, Field(ge=0.0001, le=0.5), Stricter.HIGHER] = Field(
        0.03,
        description="The highest chance of failing an unchanged agent, over all of the gate's "
        "looks, cases and statistical rules.",
    )
    drop_to_catch: Annotated[float, Field(gt=0, le=1), Stricter.LOWER] = Field(
        0.1, description="The gate passes once it has ruled out a fall this large in the mean."
    )
    max_trials: Annotated[Trials | None, Stricter.MORE_TRIALS] = Field(
        None,
        description="The most trials of one case in a check, the old agent's included. Unset, a "
        "check takes what its noise and `drop_to_catch` ask for.",
    )
    baseline_trials: Annotated[Trials | None, Stricter.MORE_TRIALS] = Field(
        None,
        description="Trials of each case in a new baseline. Unset, a baseline takes what its "
        "noise and `drop_to_catch` ask for.",
    )
    on_inconclusive: Annotated[Literal["warn", "fail"], Stricter.LATER_CHOICE] = Field(
        "fail", description="Whether an inconclusive check exits 3, or exits 0 with a warning."
    )
    min_stability_runs: Annotated[Trials, Stricter.HIGHER] = Field(
        1, description="The fewest trials of each case in a check."
    )

    max_regressed_cases: Annotated[int, Field(ge=0), Stricter.LOWER] = Field(
        0, description="How many single cases may regress."
    )
    must_pass_tags: Annotated[list[Text], Stricter.MORE_ITEMS] = Field(
        [], description="Every trial of a case with any of these tags must pass."
    )
    require_clean_benchmark: Annotated[bool, Stricter.HIGHER] = Field(
        True, description="Fail when cases or scorers differ from those of the baseline."
    )
    require_approval: Annotated[bool, Stricter.HIGHER] = Field(
        False, description="Refuse the eval unless it is approved, even if it is not generated."
    )
    min_coverage: Annotated[float, Field(gt=0, le=1), Stricter.HIGHER] = Field(
        1, description="The share of trials that must be measured. Below it the gate is unknown."
    )

    min_average_score: Annotated[Share | None, Stricter.HIGHER, LIMIT] = Field(
        None, description="The lowest mean score."
    )
    min_metrics: Annotated[dict[str, Share], Stricter.HIGHER, LIMIT] = Field(
        {}, description="The lowest mean of any metric: `{trajectory.tool_accuracy: 0.9}`."
    )
    max_metric_drops: Annotated[dict[str, Share], Stricter.LOWER, LIMIT] = Field(
        {}, description="The most that the mean of any metric may fall below the baseline's."
    )
    min_passed_case_delta: Annotated[int | None, Stricter.HIGHER, LIMIT] = Field(
        None, description="The lowest change in the number of passing cases."
    )
    min_pass_at_k: Annotated[dict[str, Share], Stricter.HIGHER, LIMIT] = Field(
        {}, description="For each k, the lowest chance that one of k trials passes: `{3: 0.9}`."
    )
    min_pass_hat_k: Annotated[dict[str, Share], Stricter.HIGHER, LIMIT] = Field(
        {}, description="For each k, the lowest chance that all of k trials pass: `{3: 0.6}`."
    )
    max_average_score_stddev: Annotated[Share | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The largest standard deviation of the mean score between runs."
    )

    max_average_tokens: Annotated[Amount | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The most tokens a trial."
    )
    max_average_cost: Annotated[Amount | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The most money a trial, as the agent reports it."
    )
    max_average_latency: Annotated[Amount | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The most seconds a trial."
    )
    max_average_steps: Annotated[Amount | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The most steps a trial."
    )
    max_tokens_growth: Annotated[Growth | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The most that tokens may grow over the baseline; 0.2 is 20%."
    )
    max_cost_growth: Annotated[Growth | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The same for money."
    )
    max_latency_growth: Annotated[Growth | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The same for latency."
    )
    max_steps_growth: Annotated[Growth | None, Stricter.LOWER, LIMIT] = Field(
        None, description="The same for steps."
    )
    max_prefix_tokens: Annotated[Amount | None, Stricter.LOWER] = Field(
        None, description="The most tokens in the target's prompts and preloaded skills."
    )
    max_prefix_growth: Annotated[Growth | None, Stricter.LOWER] = Field(
        None, description="The most that those may grow over the baseline; 0.2 is 20%."
    )

    attachment: Annotated[Id | None, Stricter.SET] = Field(
        None,
        description="One of the target's `attachments`, which must change no output or step, and "
        "must count tokens as the model client does.",
    )
    max_overhead: Annotated[Amount | None, Stricter.LOWER] = Field(
        None, description="The most time that it may add, as a share of the time without it."
    )
    forbid_imports: Annotated[list[Module], Stricter.MORE_ITEMS] = Field(
        [], description="Packages or modules that the target's code must not import."
    )

    @classmethod
    def stricter_way(cls, key: str) -> Stricter:
        """Return the way in which a key is stricter. Raise LookupError if it declares none."""
        for marker in cls.model_fields[key].metadata:
            if isinstance(marker, Stricter):
                return marker
        raise LookupError(f"`{key}` does not declare which way it is stricter")

    @classmethod
    def limit_keys(cls) -> list[str]:
        """Return the keys of the optional floors and ceilings on what trials measure."""
        return [key for key, field in cls.model_fields.items() if LIMIT in field.metadata]

    @property
    def checks_incrementally(self) -> bool:
        """Return whether `incremental` applies, as it does only to a live gate."""
        return self.incremental and self.mode == "live"

    @property
    def limits_latency(self) -> bool:
        """Return whether a rule judges how long trials take, which only live calls show."""
        return self.max_average_latency is not None or self.max_latency_growth is not None

    @property
    def triggers(self) -> set[Trigger]:
        """Return the events on which CI runs the gate."""
        if isinstance(self.trigger, list):
            return set(self.trigger)
        return {self.trigger}

    @property
    def confirms(self) -> bool:
        """Return whether live trials that do not pass are decided on pairs with the old agent."""
        return not self.deterministic and self.control is not False

    @property
    def has_limits(self) -> bool:
        """Return whether any optional floor or ceiling is set on what trials measure."""
        return any(getattr(self, key) not in (None, {}) for key in self.limit_keys())

    @property
    def may_be_replayed(self) -> bool:
        """Return whether a check may need recordings of the trials that the baseline holds."""
        return self.fallback is not None or self.mode == "replay"

    @property
    def ignored_drop(self) -> float:
        """Return the fall in the mean that a statistical gate lets through, however sure it is."""
        return min(self.tolerance, self.drop_to_catch / 2)

    @property
    def most_trials(self) -> int:
        """Return `max_trials` or, where that is unset, the most that it could be set to."""
        return self.max_trials or MOST_TRIALS

    @property
    def first_trials(self) -> int:
        """Return the trials of each case that the rules need before they can say anything."""
        for_spread = 1 if self.max_average_score_stddev is None else 2
        group_sizes = [int(k) for k in [*self.min_pass_at_k, *self.min_pass_hat_k]]
        return max(self.min_stability_runs, for_spread, *group_sizes)
