"""The runner's part in an incremental check: stopping a touched attempt, and counting its calls."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.contract.usage import total_usage
from gatewright.runtime.gateway.attempt import Attempt
from gatewright.runtime.gateway.recording.files import recording_file
from gatewright.runtime.gateway.watching.replay_progress import ReplayProgress
from gatewright.runtime.interface.seams import Unavailable, Usage
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.replay import Replay, RequestDifference
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.running.endings import Ending
from gatewright.runtime.running.executor import Paid, UnscoredTrial, not_run
from gatewright.runtime.setup.run_setup import RunSetup

Answering = Callable[[Attempt], Awaitable[Reply]]


def begin_replay(setup: RunSetup, case: str, request: Request) -> ReplayProgress:
    """Return the progress of a trial's first attempt. A fresh trial is live from the start."""
    progress = ReplayProgress(setup.can_call_live, is_live=not request.is_from_recording)
    if not recording_file(setup.recordings, case, request.trial).exists():
        # The recorded trial made no model call, so this one need not.
        progress.pending_difference = None
    return progress


async def until_stopped(answer: Answering, attempt: Attempt) -> Reply:
    """Return the agent's reply, or raise Unavailable once its replay has stopped the attempt."""
    progress = attempt.gateway.replay
    assert progress
    limit = asyncio.timeout(None)

    def stop_within(seconds: float) -> None:
        if not limit.expired():
            limit.reschedule(asyncio.get_running_loop().time() + seconds)

    try:
        async with limit:
            progress.on_stop = stop_within
            return await answer(attempt)
    except TimeoutError:
        if not limit.expired():
            raise
        raise Unavailable(str(progress.stopped_by)) from None
    finally:
        progress.on_stop = None


def settle_replay(attempt: Attempt, ending: Ending) -> None:
    """Leave an attempt unknown if it was stopped, or if its recording has not answered it."""
    progress = attempt.gateway.replay
    assert progress
    message = progress.pending_difference
    if message and not progress.may_go_live:
        if ending.fault:
            message += f": {ending.fault.message}"
        progress.note_difference(message)
    if progress.stopped_by:
        attempt.gateway.outage = progress.stopped_by


def without_recording(case: str, request: Request) -> UnscoredTrial:
    """Return the touched trial of a run that may only replay, and has nothing to start from."""
    message = "it has no recording"
    trial = not_run(case, request, message)
    trial.replay = Replay(difference=RequestDifference(0, message))
    return UnscoredTrial(trial)


def with_replay(unscored: UnscoredTrial, attempt: Attempt, redactor: Redactor) -> UnscoredTrial:
    """Return a trial with how its calls were answered, and with what the run has paid for it."""
    progress = attempt.gateway.replay
    assert progress
    trial = unscored.trial
    difference = progress.difference
    if difference:
        difference = RequestDifference(difference.call, redactor.text(difference.message))
    trial.replay = Replay(
        replayed_calls=progress.replayed_calls,
        live_calls=progress.live_calls,
        saved=_total_priced_like(trial.usage, progress.saved),
        difference=difference,
        restarted=progress.was_restarted,
    )
    is_wholly_replayed = progress.replayed_calls and not (progress.live_calls or progress.is_live)
    trial.source = "replayed" if is_wholly_replayed else "live"
    if progress.replies:
        # A replayed call takes no time, so nothing is known of how long the trial would take.
        trial.latency = None
    if not (progress.replayed_calls or progress.was_restarted):
        return unscored
    agent = _total_priced_like(trial.usage, progress.paid_for_agent)
    user = total_usage(progress.paid_for_user) if progress.paid_for_user else None
    return unscored._replace(paid=Paid(agent, user))


def count_users_calls(progress: ReplayProgress, asked: Trial) -> None:
    """Add a question to the simulated user to its dialogue, which is live once the user is."""
    replay = asked.replay or Replay()
    if replay.difference:
        progress.note_difference(f"for the simulated user, {replay.difference.message}")
    progress.replayed_calls += replay.replayed_calls
    progress.live_calls += replay.live_calls
    if replay.saved:
        progress.saved.append(replay.saved)
    if replay.live_calls and asked.trajectory:
        progress.paid_for_user.append(asked.usage)


def count_judges_calls(trial: Trial, asked: Trial) -> None:
    """Add a question to the judge to the trial that it is about."""
    if not (trial.replay and asked.replay):
        return
    trial.replay.replayed_calls += asked.replay.replayed_calls
    trial.replay.live_calls += asked.replay.live_calls
    if asked.replay.saved:
        trial.replay.saved = total_usage(filter(None, [trial.replay.saved, asked.replay.saved]))
    if asked.replay.live_calls:
        trial.source = "live"


def _total_priced_like(whole: Usage, parts: Sequence[Usage]) -> Usage | None:
    """Add up some calls. Where only the agent knows their price, they get their share of it."""
    if not parts:
        return None
    total = total_usage(parts)
    if total.cost is None and total.tokens is not None and whole.cost is not None and whole.tokens:
        return replace(total, cost=whole.cost * total.tokens / whole.tokens)
    return total
