"""What the runner and its attachments share: the set-up of a run, and one attempt at a trial."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.interface.seams import Seams, Unavailable, Usage
from gatewright.runtime.records.charges import Charge
from gatewright.runtime.records.trial import Exchange, Source
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.timing import Stopwatch

if TYPE_CHECKING:
    from gatewright.runtime.gateway.failures import FailedCalls
    from gatewright.runtime.gateway.traffic import TrafficWatcher
    from gatewright.runtime.targets.base import Request


class Caller(NamedTuple):
    target: Target
    watch: Stopwatch


class MeteredCall(NamedTuple):
    """What the meter noted of one model call."""

    usage: Usage
    # None where the provider gave the cost, or the price is unknown.
    charge: Charge | None
    is_openai_route: bool
    # By Gatewright's own client. Those of an agent's client are in the trial's `traffic`.
    offered_tools: list[str]


@dataclass(slots=True)
class Attempt:
    """Known to the runner and its attachments, never to the agent."""

    case: str
    number: int
    request: "Request"
    watch: Stopwatch = field(default_factory=Stopwatch)
    source: Source = "live"
    # A fault that leaves the trial unknown, whatever the agent makes of it.
    outage: Unavailable | None = None
    # These two come with the seams, which many trials never use.
    failures: "FailedCalls | None" = None
    watcher: "TrafficWatcher | None" = None
    # When each live call that has not come back was made, by `time.monotonic`.
    unanswered: list[float] = field(default_factory=list)
    metered: list[MeteredCall] = field(default_factory=list)
    # Its scratch folder, whose name is random.
    folder: str | None = None
    # Of a dialogue.
    exchanges: list[Exchange] | None = None
    user_usage: Usage | None = None
    # What the declared model sent beside each of its turns, and wants back with it.
    reasoning: dict[str, dict[str, object]] = field(default_factory=dict)
    # Called if the attempt ends in a measurement.
    on_measured: list[Callable[[], None]] = field(default_factory=list)


# Wraps the seams of each attempt from outside.
Attachment = Callable[[Seams, Attempt], Seams]
# Gives None where a run has no use for the attachment.
AttachmentFactory = Callable[[RunSetup], Attachment | None]
