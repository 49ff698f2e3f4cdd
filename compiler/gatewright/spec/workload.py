"""The Workload manifest."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.agent import TargetManifest
from gatewright.spec.base import Entrypoint, Id, Model, Name, Share, Text

MAX_STEPS = 1000

Handoff = Name | dict[str, Name]
Ids = Id | Annotated[list[Id], Field(min_length=1)]
Limit = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Join = Literal["all", "any", "each"]
Routing = Literal["first", "all"]


class Member(Model):
    """An agent or a workload, as a node of this one."""

    id: Id | None = Field(None, description="The node's name. By default, its target's id.")
    target: Id | None = Field(None, description="The agent or workload. By default, `id`.")
    handoff: Handoff | None = Field(
        None, description="Its input: a template such as `Review: {prior_output}`, or several."
    )


class ChainStep(Member):
    """A node of a chain."""

    when: Name | None = Field(None, description="It is skipped unless this condition holds.")


Chain = Annotated[list[Id | ChainStep], Field(min_length=1)]


class GraphNode(Member):
    """A node of a graph."""

    chain: Chain | None = Field(None, description="Steps to run in place of a `target`.")
    routes: list[Text] = Field([], description="The routes that it may give.")
    routing: Routing = Field(
        "first", description="Whether the first edge whose `when` holds is taken, or all of them."
    )
    join: Join = Field(
        "all",
        description="Whether it waits for all branches that can still reach it, runs for the "
        "first only, or runs once for each.",
    )
    max_visits: Limit | None = Field(None, description="One more visit fails the trial.")


class GraphEdge(Model):
    """A way from some nodes to others. With no `when` and no `default` it is always taken."""

    source: Ids = Field(alias="from", description="One node, or several.")
    to: Ids = Field(description="One node, several to run at once, or `end`.")
    when: Name | None = Field(None, description="A condition, such as `route == 'billing'`.")
    default: bool = Field(False, description="Take it when no `when` holds.")
    handoff: Handoff | None = Field(None, description="Replaces the next node's `handoff`.")
    label: Text | None = Field(None, description="Its text in a drawing.")


class WorkloadManifest(TargetManifest):
    """Agents that answer together: a `chain`, `nodes`, a `supervisor`, `generator` or `factory`."""

    kind: Literal["Workload"] = Field(description="The kind of manifest.")
    chain: Chain | None = Field(None, description="Steps that run one after another.")
    nodes: Annotated[list[Id | GraphNode], Field(min_length=1)] | None = Field(
        None, description="The nodes of a graph."
    )
    edges: list[GraphEdge] = Field([], description="The edges of a graph.")
    start: Ids | None = Field(None, description="Where a graph starts. By default, its first node.")
    supervisor: Id | Member | None = Field(None, description="It names the next of `workers`.")
    workers: list[Id | Member] = Field([], description="Each hands back to the `supervisor`.")
    generator: Id | Member | None = Field(None, description="It writes drafts for the `evaluator`.")
    evaluator: Id | Member | None = Field(None, description="It rates each draft from 0 to 1.")
    threshold: Share = Field(0.8, description="The rating that ends the `generator`'s attempts.")
    max_attempts: Annotated[int, Field(ge=1, le=100)] = Field(3, description="The most drafts.")
    factory: Entrypoint | None = Field(
        None, description="`module:function`, which builds a system from a model client and a hook."
    )
    max_steps: Limit | None = Field(None, description="One more visit to any node fails the trial.")
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = Field(
        300, description="Time allowed for one trial."
    )

    @property
    def adapter(self) -> str:
        """Return the name of the adapter that runs it."""
        return "factory" if self.factory else "graph"

    @property
    def entrypoint(self) -> str | None:
        """Return the code that is imported for it, which only a factory has."""
        return self.factory
