"""Turn an attempt that has ended into the record of its trial."""

from collections.abc import Sequence
from dataclasses import replace
from math import fsum, isclose

from gatewright.compiler.plan import Target
from gatewright.runtime.contract.skill_use import SKILL_TOOL, skills_loaded_by
from gatewright.runtime.gateway.attempt import Attempt, GatewayNotes
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.records.redaction.hidden_trials import change_texts
from gatewright.runtime.records.redaction.json_texts import replacer
from gatewright.runtime.records.trial import NO_USAGE, Answer, Traffic, Trial, Used
from gatewright.runtime.running.endings import Ending
from gatewright.runtime.running.itemising import itemise
from gatewright.runtime.targets.accounts import usage_of, visits_usage
from gatewright.runtime.traces.reasoning_tags import join_thoughts

_LATENCY_PLACES = 6


def trial_record(attempt: Attempt, ending: Ending, target: Target) -> Trial:
    """Return the trial. One with an answer is unknown until it has been scored."""
    reply = ending.reply
    reported_usage = reply.usage if reply else visits_usage(attempt)
    has_reported_calls = reply is not None and reply.tool_calls is not None
    trial = Trial(
        case=attempt.case,
        number=attempt.request.trial,
        seed=attempt.request.seed,
        source=attempt.gateway.source,
        status="unknown",
        answer=reply.answer if reply else None,
        fault=ending.fault,
        trajectory=attempt.steps if attempt.steps or has_reported_calls else None,
        tools_visible=has_reported_calls or _shows_tool_calls(attempt, target),
        exchanges=attempt.exchanges,
        visits=attempt.visits,
        end_state=attempt.end_state,
        attachments=attempt.attachment_reports,
        usage=usage_of(reported_usage, attempt.steps, target),
        user_usage=attempt.user_usage,
        latency=round(attempt.latency, _LATENCY_PLACES),
        log=attempt.log,
    )
    if ending.error:
        trial.status = "error"
        trial.score = 0
        trial.blame = ending.error.node
    notes = attempt.gateway
    if notes.watcher and notes.failures:
        trial.traffic = notes.watcher.traffic(notes.failures.bypassed)
        if notes.failures.bypassed:
            trial.source = "live"
    if notes.watcher and trial.answer and not trial.answer.reasoning and notes.watcher.thoughts:
        trial.answer.reasoning = join_thoughts(notes.watcher.thoughts)
    if trial.answer and trial.traffic and not target.traits.is_model_loop:
        _add_seen_skills(trial.answer, attempt, trial.traffic, target)
    if notes.watcher and notes.watcher.has_unread_calls:
        trial.direct_calls = notes.watcher.direct_calls or None
        _allow_for_unread_calls(trial, notes, target, has_reported_calls)
    itemise(trial, reported_usage, notes.metered, target)
    if notes.call_log:
        trial.conversation = notes.call_log.conversation(attempt.steps)
    if attempt.request.working_folder:
        # These paths differ between runs, and checks and judges must see the same in every run.
        names = {path: f"{{{name}}}" for name, path in notes.local_paths.items()}
        name_paths = replacer(names | {attempt.request.working_folder: "{workspace}"})
        change_texts(trial, name_paths)
        if trial.conversation:
            trial.conversation = trial.conversation.with_texts_changed(name_paths)
    return trial


def _add_seen_skills(answer: Answer, attempt: Attempt, traffic: Traffic, target: Target) -> None:
    """Add the skills that the agent's model calls show to those that it says it used."""
    seen = skills_loaded_by(attempt.steps, target)
    if seen or SKILL_TOOL in traffic.offered_tools:
        used = answer.used or Used()
        answer.used = replace(used, skills=list(dict.fromkeys([*used.skills, *seen])))


def _allow_for_unread_calls(
    trial: Trial, notes: GatewayNotes, target: Target, has_reported_calls: bool
) -> None:
    """Mark what a trial may lack, where the agent's own report does not make up for it."""
    assert notes.watcher
    # Gatewright takes a provider agent's steps itself. An unread call there is a tool's own work.
    if target.traits.is_model_loop:
        return
    if has_reported_calls and not target.graph:
        notes.watcher.note_reported_calls(None)
    trial.blind_spots = notes.watcher.blind_spots or None
    if notes.metered:
        trial.usage = _beyond_metered(trial.usage, [call.usage for call in notes.metered])


def _beyond_metered(usage: Usage, metered: Sequence[Usage]) -> Usage:
    """Keep the figures that the agent gave. One that only adds up the metered calls is too low."""
    if (usage.tokens or 0) > sum(call.tokens or 0 for call in metered):
        return usage
    metered_cost = fsum(call.cost or 0 for call in metered)
    if usage.cost is None or isclose(usage.cost, metered_cost):
        return NO_USAGE
    return Usage(cost=usage.cost)


def _shows_tool_calls(attempt: Attempt, target: Target) -> bool:
    """Return whether a call of a tool would be among the attempt's steps."""
    watcher = attempt.gateway.watcher
    if target.traits.is_model_loop or (watcher and watcher.sees_tools):
        return True
    return bool(attempt.steps) and any(step.kind == "tool" for step in attempt.steps)
