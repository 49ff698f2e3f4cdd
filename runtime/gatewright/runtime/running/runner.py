"""The one way from a request to a trial: through the workspace, the attachments and the adapter."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from pydantic import JsonValue

from gatewright.compiler.plan import WorkspacePlan
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.calls.seams import Seams
from gatewright.runtime.gateway.providers.retries import MAX_RETRY_WAIT_SECONDS
from gatewright.runtime.gateway.watching.replay_progress import ReplayProgress
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.trial import Answer, Fault
from gatewright.runtime.running.endings import Ending, true_ending
from gatewright.runtime.running.executor import UnscoredTrial, hopeless
from gatewright.runtime.running.held_recordings import HeldRecordings
from gatewright.runtime.running.helper_models import HelperModel
from gatewright.runtime.running.replaying import (
    Answering,
    begin_replay,
    settle_replay,
    until_stopped,
    with_replay,
    without_recording,
)
from gatewright.runtime.running.simulated_user import SimulatedUser
from gatewright.runtime.running.trial_record import trial_record
from gatewright.runtime.setup.interpreter_check import why_missing
from gatewright.runtime.setup.readiness import why_unready
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.accounts import pass_on_tool_calls
from gatewright.runtime.targets.base import make_adapter

if TYPE_CHECKING:
    from gatewright.runtime.gateway.stack import GatewayStack
    from gatewright.runtime.running.attachments import Attachments
    from gatewright.runtime.targets.bursts import AgentBursts, BareAnswer
    from gatewright.runtime.workspaces.workspace import Workspace

# Seconds before each further attempt after an outage that the agent reports itself.
_RETRY_WAITS = (0.1, 0.4, 1.6)


class TrialRunner:
    """The executor that runs trials in this process. Judges and other models use one too."""

    def __init__(self, setup: RunSetup) -> None:
        # An incremental check needs no key while nothing differs, so it replays without one.
        self._why_not_live = _why_not_live(setup) if setup.is_incremental else None
        if self._why_not_live:
            setup = replace(setup, mode="replay")
        self._setup = setup
        self._target = setup.target
        self._may_add_lanes = not setup.has_fixed_lanes
        self._why_unready = why_unready(setup)
        self._user: SimulatedUser | None = None
        if setup.user:
            self._user = SimulatedUser(open_helper(setup.for_helper(setup.user)))
            self._why_unready = self._why_unready or self._user.why_unready
        self._gateway: GatewayStack | None = None
        if not _may_need_no_gateway(setup):
            self._open_gateway()
        self._attachments = _attachments_of(setup)
        self._adapter = make_adapter(setup)
        self._bursts: AgentBursts | None = getattr(self._adapter, "bursts", None)
        self._needs_workspace = any(part.traits.needs_workspace for part in setup.target.parts)
        self._recordings = HeldRecordings(setup)

    async def count_lanes(self) -> int:
        return self._setup.lanes

    async def run_trial(self, case: str, request: Request) -> UnscoredTrial:
        """Run a trial, in further attempts if the agent reports an outage that may pass."""
        if self._why_unready:
            return hopeless(case, request, self._why_unready)
        if not self._setup.is_incremental:
            return await self._run_attempts(case, request, None)
        if self._setup.can_call_live or request.is_from_recording:
            progress = begin_replay(self._setup, case, request)
            unscored = await self._run_attempts(case, request, progress)
        else:
            unscored = without_recording(case, request)
        trial = unscored.trial
        if self._why_not_live and trial.replay and trial.replay.difference:
            trial.fault = Fault("unavailable", self._why_not_live)
            return unscored._replace(is_hopeless=True)
        return unscored

    def wants_bursts(self) -> bool:
        """Return whether the agent answers so fast that `run_burst` pays."""
        return self._bursts is not None and self._bursts.are_wanted()

    def run_burst(
        self, cases: list[str], requests: list[Request]
    ) -> AsyncIterator[list["BareAnswer | None"]]:
        """Yield the answers to requests that need no workspace or attachment, as they come.

        For each None, `run_trial` must be called, which goes on with any attempt that was begun.
        """
        assert self._bursts, "it has asked for bursts"
        return self._bursts.ask(cases, requests, self._connect)

    async def _run_attempts(
        self, case: str, request: Request, progress: ReplayProgress | None
    ) -> UnscoredTrial:
        retries = 0
        while True:
            workspace = self._workspace_for(request)
            begun = self._bursts.left_attempt(case, request.trial) if self._bursts else None
            attempt = begun or Attempt(
                case, workspace.request if workspace else request, self._connect
            )
            attempt.gateway.replay = progress
            try:
                if workspace:
                    async with aclosing(workspace):
                        ending = await self._run_in_workspace(attempt, workspace)
                else:
                    ending = await self._run_attempt(attempt)
                outage = ending.outage
                wait = _wait_before_retry(outage, attempt, retries) if outage else None
                if wait is None and not (progress and progress.must_restart):
                    return self._conclude(attempt, ending, retries)
            finally:
                attempt.release()
            if progress:
                progress = progress.next_attempt(is_from_recording=request.is_from_recording)
            if wait is not None:
                await asyncio.sleep(wait)
                retries += 1

    async def close(self) -> None:
        await self._adapter.close()
        if self._gateway:
            await self._gateway.close()
        if self._attachments:
            await self._attachments.close()
        if self._user:
            await self._user.close()

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self._setup)

    def _open_gateway(self) -> "GatewayStack":
        if self._gateway is None:
            from gatewright.runtime.gateway.stack import GatewayStack

            is_live = self._setup.can_call_live and not self._why_unready
            self._gateway = GatewayStack(self._setup, is_live=is_live)
        return self._gateway

    def _connect(self, attempt: Attempt) -> Seams:
        if self._gateway is None:
            # Loading the gateway is not the agent's time.
            with attempt.watch.paused():
                self._open_gateway()
        return self._open_gateway().connect(attempt)

    def _workspace_for(self, request: Request) -> "Workspace | None":
        """Return a new folder for an attempt, if the case or the agent needs one."""
        plan = request.fixture.workspace if request.fixture else None
        if plan is None and self._needs_workspace:
            plan = WorkspacePlan()
        if plan is None and not request.files:
            return None
        from gatewright.runtime.workspaces.workspace import Workspace

        return Workspace(request, self._setup, plan)

    async def _run_in_workspace(self, attempt: Attempt, workspace: "Workspace") -> Ending:
        """Set the workspace up, let the agent work, and see what it has left."""
        try:
            await workspace.set_up(getattr(self._adapter, "furnish", None))
        except Unavailable as outage:
            attempt.latency = 0
            return Ending(outage=outage)
        attempt.watch.restart()
        ending = await self._run_attempt(attempt)
        if ending.outage is None:
            attempt.end_state = await workspace.end_state(has_answer=ending.reply is not None)
        return ending

    async def _run_attempt(self, attempt: Attempt) -> Ending:
        fixture = attempt.request.fixture
        answer: Answering = self._play_dialogue if fixture and fixture.dialogue else self._ask_agent
        if self._attachments:
            answer = partial(self._attachments.around, answer, gateway=self._open_gateway())
        if attempt.gateway.replay:
            answer = partial(until_stopped, answer)
        try:
            reply = await answer(attempt)
            ending = Ending(reply=reply)
        except AgentError as error:
            ending = Ending(error=error)
        except Unavailable as outage:
            ending = self._ending_by_outage(outage)
        finally:
            # Clearing up after the attempt is not the agent's time.
            attempt.latency = attempt.seconds
            if attempt.gateway.holdings:
                await attempt.end_processes()
        if attempt.steps and not ending.outage:
            from gatewright.runtime.worker.parent.failed_imports import fault_in_tools

            fault = fault_in_tools(attempt, self._setup)
            if fault:
                ending = self._ending_by_outage(BrokenEnvironment(fault))
        if attempt.gateway.replay:
            settle_replay(attempt, ending)
        return true_ending(ending, attempt.gateway, self._target)

    def _ending_by_outage(self, outage: Unavailable) -> Ending:
        may_count = self._setup.counts_failed_imports and isinstance(outage, BrokenEnvironment)
        if may_count and why_missing(self._setup) is None:
            return Ending(error=AgentError("exception", str(outage)))
        return Ending(outage=outage)

    async def _ask_agent(self, attempt: Attempt) -> Reply:
        """Return the reply to one request, once the tool calls that it reports are steps."""
        first_step = len(attempt.steps)
        reply = await self._adapter.answer(attempt)
        if reply.output_tools and attempt.gateway.watcher:
            attempt.gateway.watcher.drop_output_calls(reply.output_tools)
        if reply.tool_calls:
            steps = attempt.steps[first_step:]
            await pass_on_tool_calls(reply.tool_calls, steps, attempt.seams, self._target)
        return reply

    async def _play_dialogue(self, attempt: Attempt) -> Reply:
        """Return the last reply of the case's dialogue, in which each turn asks the agent."""
        from gatewright.runtime.running.dialogue_turns import DialogueTurns

        fixture = attempt.request.fixture
        assert fixture and fixture.dialogue
        prompt = self._setup.user.prompts.get("instructions") if self._setup.user else None
        turns = DialogueTurns(attempt, self._ask_agent)
        ask_user = partial(self._ask_user, attempt)
        return await turns.play(fixture.dialogue, ask_user, prompt.text if prompt else None)

    async def _ask_user(
        self, attempt: Attempt, messages: list[JsonValue], with_thoughts: list[JsonValue]
    ) -> Answer:
        assert self._user, "the compiler requires a model where a dialogue has no paths"
        return await self._user.next_line(attempt, messages, with_thoughts)

    def _conclude(self, attempt: Attempt, ending: Ending, retries: int) -> UnscoredTrial:
        """Return the trial of the last attempt."""
        trial = trial_record(attempt, ending, self._target)
        trial.retries = retries
        if ending.outage:
            unscored = UnscoredTrial(trial, is_hopeless=ending.outage.permanent)
        else:
            self._recordings.save_or_hold(attempt, has_answer=ending.reply is not None)
            trial.hidden = attempt.gateway.hidden
            wants_more_lanes = attempt.is_instant and self._may_add_lanes
            unscored = UnscoredTrial(trial, wants_more_lanes=wants_more_lanes)
        if attempt.gateway.replay:
            return with_replay(unscored, attempt, self._redactor)
        return unscored


def open_helper(setup: RunSetup) -> HelperModel:
    """Return a judge, a writer or a user's model, on a runner of its own."""
    runner = TrialRunner(setup)
    return HelperModel(runner._setup, runner)


def _may_need_no_gateway(setup: RunSetup) -> bool:
    """Return whether the gateway can wait for a first call, which may never come."""
    if setup.mode != "live" or setup.record or setup.is_incremental:
        return False
    return not any(part.endpoint for part in setup.target.parts)


def _why_not_live(setup: RunSetup) -> str | None:
    """Return why a live run could not call its target or its simulated user, if so."""
    if not setup.can_call_live:
        return None
    return why_unready(setup) or (why_unready(setup.for_helper(setup.user)) if setup.user else None)


def _attachments_of(setup: RunSetup) -> "Attachments | None":
    if not setup.target.attachments:
        return None
    from gatewright.runtime.running.attachments import Attachments

    return Attachments(setup)


def _wait_before_retry(outage: Unavailable, attempt: Attempt, retries: int) -> float | None:
    """Return the seconds to wait before another attempt, or None if there is to be none."""
    # A model call that failed has had its retries in the gateway.
    if outage.permanent or attempt.gateway.outage:
        return None
    asked_for = outage.retry_after or 0
    if retries == len(_RETRY_WAITS) or asked_for > MAX_RETRY_WAIT_SECONDS:
        return None
    return asked_for or _RETRY_WAITS[retries]
