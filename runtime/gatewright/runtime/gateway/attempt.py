"""One attempt at a trial: what adapters are given, and what the gateway's layers wrap."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.gateway.holdings import HeldT, Holdings
from gatewright.runtime.gateway.watching.replay_progress import ReplayProgress
from gatewright.runtime.interface.seams import Completion, Event, Unavailable, Usage
from gatewright.runtime.records.charges import Charge
from gatewright.runtime.records.end_state import EndState
from gatewright.runtime.records.hidden_values import Hidden
from gatewright.runtime.records.trial import Answer, Attached, Exchange, Source, Visit
from gatewright.runtime.setup.timing import Stopwatch

if TYPE_CHECKING:
    from gatewright.runtime.gateway.watching.failures import FailedCalls
    from gatewright.runtime.gateway.watching.model_calls import CallLog
    from gatewright.runtime.gateway.watching.traffic import TrafficWatcher


class MeteredCall(NamedTuple):
    """What the meter noted of one model call."""

    usage: Usage
    # None where the provider gave the cost, or the price is unknown.
    charge: Charge | None
    is_openai_route: bool
    # Those that Gatewright's own client offered. An agent's client's are in the trial's `traffic`.
    offered_tools: list[str]


@dataclass(slots=True)
class GatewayNotes:
    """What the gateway notes of an attempt's model calls. All parts of the attempt share it."""

    source: Source = "live"
    # These two come with the seams, which many trials never use.
    failures: "FailedCalls | None" = None
    watcher: "TrafficWatcher | None" = None
    # None until a model is called.
    call_log: "CallLog | None" = None
    # A fault that leaves the trial unknown, whatever the agent makes of it.
    outage: Unavailable | None = None
    # When each live call that has not come back was made, by `time.monotonic`.
    unanswered: list[float] = field(default_factory=list)
    metered: list[MeteredCall] = field(default_factory=list)
    # What the declared model sent beside each of its turns, and wants back with it.
    reasoning: dict[str, dict[str, object]] = field(default_factory=dict)
    # The secrets that its recording hides.
    hidden: Hidden | None = None
    # Set in an incremental check.
    replay: ReplayProgress | None = None
    # Called if the attempt ends in a measurement.
    on_measured: list[Callable[[], None]] = field(default_factory=list)
    # The texts that release 0.1.0 would have put into requests otherwise, by the wording that its
    # recordings have. It handed thoughts on, and wrote some results of tools in other ways.
    reworded: dict[str, str] = field(default_factory=dict)
    # The local paths that a coding agent may tell its model, by their names in recordings.
    local_paths: dict[str, str] = field(default_factory=dict)
    # What adapters keep until the attempt ends. None until one keeps something.
    holdings: Holdings | None = None

    def note_rewording(self, text_in_0_1: str, text: str) -> None:
        """Note a text that may go into a request, if release 0.1.0 worded it otherwise."""
        if text_in_0_1 != text:
            self.reworded[text_in_0_1] = text

    def note_cut(self, answer: Answer) -> None:
        """Note what a node or a simulated user said, if thoughts were cut from it."""
        if answer.verbatim:
            self.note_rewording(answer.verbatim, answer.output)
            self.note_rewording(answer.verbatim.strip(), answer.output)


@dataclass(slots=True)
class Attempt:
    """One try at answering a request. A trial takes several only after an outage.

    An adapter passes `request`, and nothing else, on to the agent. A turn of a dialogue, a node of
    a workload and a call of a tool each run as a `part` of the attempt.
    """

    # The case's id, which names its recordings.
    case: str
    request: Request
    # Builds the seams when they are first needed.
    connect: Callable[["Attempt"], Seams]
    gateway: GatewayNotes = field(default_factory=GatewayNotes)
    watch: Stopwatch = field(default_factory=Stopwatch)
    # When it was made, to compare with the dates of files.
    began: float = field(default_factory=time.time)
    # The steps of the whole trial so far.
    steps: list[Event] = field(default_factory=list)
    # The node of a workload that this part is for, counted from the workload's top.
    node: str | None = None

    # The adapter fills these in, where it has them.
    log: str = ""
    # The agent's own time, where that is known better than `watch` shows it.
    latency: float = math.inf
    # When the agent was asked, by the clock that dates files, if `watch` pauses after that.
    asked_at: float | None = None
    visits: list[Visit] | None = None
    # Whether the agent answers so fast that it needs more trials in flight to be kept busy.
    is_instant: bool = False

    # The runner fills these in: the turns of a dialogue, what the model that played its user
    # spent, what each attachment did, and what the agent left in its workspace.
    exchanges: list[Exchange] | None = None
    user_usage: Usage | None = None
    attachment_reports: dict[str, Attached] | None = None
    end_state: EndState | None = None

    # The calls of the agent's own client that have not ended. None until it makes one.
    in_flight: set[asyncio.Task[Completion]] | None = None
    _seams: Seams | None = None

    @classmethod
    def outside_a_trial(cls) -> "Attempt":
        """Return an attempt for code that may call no model through the gateway, as a scorer."""
        refusing_seams = Seams(_refuse_call, _refuse_call)
        return cls(case="", request=Request(None, [], 0, 0), connect=lambda _: refusing_seams)

    @property
    def seams(self) -> Seams:
        """Return the model client and the event hook."""
        return self._seams or self.open_seams()

    @property
    def seconds(self) -> float:
        """Return the time that the agent has taken so far."""
        return max(min(self.watch.elapsed, self.latency), 0)

    def open_seams(self) -> Seams:
        """Build the seams unless that has been done, and return them."""
        if self._seams is None:
            self._seams = self.connect(self)
        return self._seams

    async def keep(
        self, key: Hashable, make: Callable[[], AbstractAsyncContextManager[HeldT]]
    ) -> HeldT:
        """Return the value of a context that all parts share until the attempt ends.

        `make` is called only for the first to ask under this key.
        """
        if self.gateway.holdings is None:
            self.gateway.holdings = Holdings()
        return await self.gateway.holdings.keep(key, make)

    async def end_processes(self) -> None:
        """Leave the contexts that were kept, so that nothing of the agent's is still running."""
        if self.gateway.holdings:
            await self.gateway.holdings.let_go()

    def release(self) -> None:
        """Let go of the seams and the layers' callbacks, once the attempt is over.

        They refer back to it, so all that it holds would otherwise stay in memory until the next
        garbage collection, which a run seldom makes.
        """
        self._seams = None
        self.gateway.on_measured.clear()

    def failed_calls(self) -> "FailedCalls | None":
        """Return where to note a call that never reaches the seams, or None outside a trial."""
        self.open_seams()
        return self.gateway.failures

    def part(
        self,
        request: Request,
        watch: Stopwatch,
        wrap_seams: Callable[[Seams], Seams] = lambda seams: seams,
    ) -> "Attempt":
        """Return a part of this attempt, which shares its steps and the gateway's notes."""
        return Attempt(
            case=self.case,
            request=request,
            connect=lambda _: wrap_seams(self.seams),
            gateway=self.gateway,
            watch=watch,
            began=self.began,
            steps=self.steps,
            node=self.node,
        )

    @contextmanager
    def side_task(
        self, wrap_seams: Callable[[Seams], Seams] = lambda seams: seams
    ) -> Iterator["Attempt"]:
        """Yield a part that is timed on its own, as a tool is, and then keep what it printed."""
        part = self.part(self.request, Stopwatch(), wrap_seams)
        try:
            yield part
        finally:
            self.log += part.log


# Wraps the seams of each attempt from outside. The registry lists the functions that build these
# from a run's set-up, each of which gives None where the run has no use for its layer.
GatewayLayer = Callable[[Seams, Attempt], Seams]


async def _refuse_call(request: object) -> NoReturn:
    raise Unavailable("a scorer's client must name its own base URL; or use a `rubric`")
