"""Join the replies of a dialogue's turns, or of a workload's nodes, into one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from pydantic import JsonValue

from gatewright.runtime.contract.reply import Reply
from gatewright.runtime.contract.tool_faults import MET_A_FAULT_KEY
from gatewright.runtime.records.trial import Answer, Used
from gatewright.runtime.traces.reasoning_tags import join_thoughts


def join_replies(answer: Answer, replies: Sequence[Reply]) -> Reply:
    """Return one answer, with what was used, cited and thought in the replies that led to it."""
    answers = [reply.answer for reply in replies]
    whole = replace(
        answer,
        used=_all_used(answers),
        evidence=_all_evidence(answers),
        trace=_whole_trace(answers),
        reasoning=join_thoughts(part.reasoning for part in answers) or None,
    )
    if any(part.metadata and part.metadata.get(MET_A_FAULT_KEY) for part in answers):
        whole.metadata = {**(whole.metadata or {}), MET_A_FAULT_KEY: True}
    # The calls themselves have become steps. An empty list says only that they were reported.
    reports_calls = any(reply.tool_calls is not None for reply in replies)
    return Reply(whole, [] if reports_calls else None)


def _all_used(answers: Sequence[Answer]) -> Used | None:
    reports = [answer.used for answer in answers if answer.used]
    if not reports:
        return None
    return Used(
        skills=_each_once(used.skills for used in reports),
        plugins=_each_once(used.plugins for used in reports),
        mcps=_each_once(used.mcps for used in reports),
        prompts=_each_once(used.prompts for used in reports),
    )


def _each_once(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


def _all_evidence(answers: Sequence[Answer]) -> list[JsonValue] | None:
    evidence: list[JsonValue] = []
    for answer in answers:
        if isinstance(answer.evidence, list):
            evidence.extend(answer.evidence)
        elif answer.evidence:
            evidence.append(answer.evidence)
    return evidence or None


def _whole_trace(answers: Sequence[Answer]) -> list[str] | None:
    traces = [answer.trace for answer in answers if answer.trace is not None]
    return list(chain.from_iterable(traces)) if traces else None
