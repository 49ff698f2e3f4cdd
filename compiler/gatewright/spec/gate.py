"""The Gate manifest."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Amount, Id, Model, Module, Name, Share, Text
from gatewright.spec.budget import Budget

# Each from the weakest to the strongest.
Trigger = Literal["manual", "schedule", "pull_request"]
Mode = Literal["stub", "replay", "live"]

Growth = Annotated[float, Field(gt=-1)]
Trials = Annotated[int, Field(ge=1, le=1000)]


class GateManifest(Model):
    """A target, an eval, and the rules by which a change passes."""

    kind: Literal["Gate"] = Field(description="The kind of manifest.")
    id: Id = Field(description="Unique among gates. It names the baseline and the nox sessions.")
    description: str | None = Field(None, description="A note for readers.")
    target: Id = Field(description="The id of the agent or workload to run.")
    eval: Id = Field(description="The id of the eval to run it on.")
    prompt_variant: str | None = Field(None, description="One of the target's `prompt_variants`.")
    deterministic: bool = Field(
        False, description="Run one trial a case and take it as the truth. No statistics."
    )
    tolerance: Share = Field(0.02, description="A case or a mean may always fall by this much.")
    budget: Budget | None = Field(None, description="Limits on each run, over the Project's.")

    trigger: Trigger | Annotated[list[Trigger], Field(min_length=1)] = Field(
        "pull_request", description="When CI runs it. `pull_request` includes merge queues."
    )
    watch: list[Name] = Field(
        [],
        description="Paths, folders or globs. If any is listed, a pull request runs the gate only "
        "when it changes one of them, or a file that the gate is known to depend on.",
    )
    mode: Mode = Field("live", description="Who answers the model calls.")
    fallback: Literal["replay"] | None = Field(
        None, description="The mode of a live gate where its secrets are absent, as for forks."
    )
    control: bool = Field(
        False, description="When it fails live, run the base commit too, to see what is at fault."
    )
    shards: Annotated[int, Field(ge=1, le=100)] = Field(
        1, description="The number of CI jobs that share its cases."
    )

    false_alarm_rate: Annotated[float, Field(ge=0.0001, le=0.5)] = Field(
        0.03,
        description="The highest chance of failing an unchanged agent, over all of the gate's "
        "looks, cases and statistical rules.",
    )
    drop_to_catch: Annotated[float, Field(gt=0, le=1)] = Field(
        0.1, description="The gate passes once it has ruled out a fall this large in the mean."
    )
    max_trials: Trials = Field(
        50, description="The most trials of one case in a check. Most cases take one to three."
    )
    baseline_trials: Trials = Field(10, description="Trials of each case in a new baseline.")
    on_inconclusive: Literal["warn", "fail"] = Field(
        "warn", description="Whether an inconclusive check exits 0 with a warning, or exits 3."
    )
    min_stability_runs: Trials = Field(1, description="The fewest trials of each case in a check.")

    max_regressed_cases: Annotated[int, Field(ge=0)] = Field(
        0, description="How many single cases may regress."
    )
    must_pass_tags: list[Text] = Field(
        [], description="Every trial of a case with any of these tags must pass."
    )
    require_clean_benchmark: bool = Field(
        True, description="Fail when cases or scorers differ from those of the baseline."
    )
    require_approval: bool = Field(
        False, description="Refuse the eval unless it is approved, even if it is not generated."
    )
    min_coverage: Annotated[float, Field(gt=0, le=1)] = Field(
        1, description="The share of trials that must be measured. Below it the gate is unknown."
    )

    min_average_score: Share | None = Field(None, description="The lowest mean score.")
    min_metrics: dict[str, Share] = Field(
        {}, description="The lowest mean of any metric: `{trajectory.tool_accuracy: 0.9}`."
    )
    max_metric_drops: dict[str, Share] = Field(
        {}, description="The most that the mean of any metric may fall below the baseline's."
    )
    min_passed_case_delta: int | None = Field(
        None, description="The lowest change in the number of passing cases."
    )
    min_pass_at_k: dict[str, Share] = Field(
        {}, description="For each k, the lowest chance that one of k trials passes: `{3: 0.9}`."
    )
    min_pass_hat_k: dict[str, Share] = Field(
        {}, description="For each k, the lowest chance that all of k trials pass: `{3: 0.6}`."
    )
    max_average_score_stddev: Share | None = Field(
        None, description="The largest standard deviation of the mean score between runs."
    )

    max_average_tokens: Amount | None = Field(None, description="The most tokens a trial.")
    max_average_cost: Amount | None = Field(
        None, description="The most money a trial, as the agent reports it."
    )
    max_average_latency: Amount | None = Field(None, description="The most seconds a trial.")
    max_average_steps: Amount | None = Field(None, description="The most steps a trial.")
    max_tokens_growth: Growth | None = Field(
        None, description="The most that tokens may grow over the baseline; 0.2 is 20%."
    )
    max_cost_growth: Growth | None = Field(None, description="The same for money.")
    max_latency_growth: Growth | None = Field(None, description="The same for latency.")
    max_steps_growth: Growth | None = Field(None, description="The same for steps.")
    max_prefix_tokens: Amount | None = Field(
        None, description="The most tokens in the target's prompts and preloaded skills."
    )
    max_prefix_growth: Growth | None = Field(
        None, description="The most that those may grow over the baseline; 0.2 is 20%."
    )

    attachment: Id | None = Field(
        None,
        description="One of the target's `attachments`, which must change no output or step, and "
        "must count tokens as the model client does.",
    )
    max_overhead: Amount | None = Field(
        None, description="The most time that it may add, as a share of the time without it."
    )
    forbid_imports: list[Module] = Field(
        [], description="Packages or modules that the target's code must not import."
    )

    @property
    def triggers(self) -> set[Trigger]:
        return set(self.trigger) if isinstance(self.trigger, list) else {self.trigger}

    @property
    def has_limits(self) -> bool:
        """Whether any optional floor or ceiling is set on what trials measure."""
        return any(
            value not in (None, {})
            for key, value in self
            if key.startswith(
                ("min_average", "max_average", "min_pass", "min_metric", "max_metric")
            )
            or (key.endswith("_growth") and key != "max_prefix_growth")
        )

    @property
    def ignored_drop(self) -> float:
        """A fall in the mean that a statistical gate lets through, however sure it is."""
        return min(self.tolerance, self.drop_to_catch / 2)

    @property
    def first_trials(self) -> int:
        """The trials a case that the rules need before they can say anything."""
        for_spread = 1 if self.max_average_score_stddev is None else 2
        sizes = map(int, [*self.min_pass_at_k, *self.min_pass_hat_k])
        return max(self.min_stability_runs, for_spread, *sizes)
