"""The text in which a judge is shown a trial: the conversation, what the agent did, its answer."""

import json
from collections.abc import Sequence
from typing import Any

from gatewright.compiler.plan import Case, conversation
from gatewright.runtime.contract.reasoning import verbatim_exchange
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Answer, Exchange, Trial
from gatewright.runtime.records.workspace_diffs import diff_text
from gatewright.runtime.scoring.prompt_redaction import SupportsRedaction
from gatewright.runtime.traces.content import text_of
from gatewright.spec.base import as_list
from gatewright.spec.fingerprint import fingerprint

# The arguments and results of a trial's calls share this much room, within limits for each.
_CALLS_CHARACTERS = 60_000
_MIN_PART_CHARACTERS = 200
_MAX_PART_CHARACTERS = 8000
_MAX_STRUCTURED_CHARACTERS = 20_000
_RESULT_CHARACTERS_IN_0_1 = 2000
_TAG_SUFFIX_DIGITS = 8


def judge_material(answer: Answer, trial: Trial, case: Case, redactor: SupportsRedaction) -> str:
    """Return all that the judge may see, with each section between tags of its own."""
    calls = _describe_calls(trial.tool_calls, redactor)
    sections = _sections_before_answer(trial.exchanges or [], calls, case)
    if trial.end_state:
        sections["diff-of-the-workspace"] = diff_text(trial.end_state)
    structured = _as_text(answer.structured_output)
    shown = _shorten(structured, _MAX_STRUCTURED_CHARACTERS, redactor)
    sections["answer"] = answer.output or shown or "(empty)"
    if answer.output and structured and structured != answer.output:
        sections["structured-output-of-the-answer"] = shown
    return _between_tags(sections, redactor)


def material_of_release_0_1(
    answer: Answer, trial: Trial, case: Case, redactor: SupportsRedaction
) -> str:
    """Return the material as release 0.1.0 wrote it, by which its recordings are found."""
    calls = []
    for call in trial.tool_calls:
        result = text_of(call.error or call.result)
        if len(result) > _RESULT_CHARACTERS_IN_0_1:
            result = result[:_RESULT_CHARACTERS_IN_0_1].rpartition(" ")[0] + " …"
        calls.append(f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)}) -> {result}")
    exchanges = [verbatim_exchange(exchange) for exchange in trial.exchanges or ()]
    sections = _sections_before_answer(exchanges, calls, case)
    output = answer.verbatim or answer.output
    sections["answer"] = output or text_of(answer.structured_output) or "(empty)"
    return _between_tags(sections, redactor)


def _sections_before_answer(
    exchanges: Sequence[Exchange], calls: Sequence[str], case: Case
) -> dict[str, str]:
    files = case.fixture.files if case.fixture else ()
    return {
        "conversation": "\n\n".join(_messages_before_answer(exchanges, case)),
        "attachments-that-you-cannot-see": "\n".join(file.name for file in files),
        "tool-calls": "\n".join(calls),
        "reference-answer": "\n".join(as_list(case.expected)),
    }


def _between_tags(sections: dict[str, str], redactor: SupportsRedaction) -> str:
    # With a hash of the material in each tag, no text can hold the tag that closes it, and the
    # same material still makes the same request.
    suffix = fingerprint(redactor.value(sections))[:_TAG_SUFFIX_DIGITS]
    blocks = []
    for name, text in sections.items():
        if text:
            blocks.append(f"<{name}-{suffix}>\n{text}\n</{name}-{suffix}>")
    return "\n\n".join(blocks)


def _messages_before_answer(exchanges: Sequence[Exchange], case: Case) -> list[str]:
    """Return each message up to the last reply, as `role: text`."""
    messages: list[Any] = conversation(case.turns, case.input)
    history = [f"{message['role']}: {text_of(message.get('content'))}" for message in messages]
    if not exchanges:
        return history

    played = []
    for exchange in exchanges:
        played.append(f"user: {exchange.user}")
        played.append(f"assistant: {exchange.output}")
    # The last reply is the answer, which has a section of its own.
    played.pop()
    if case.fixture and case.fixture.dialogue:
        # The history's last message is the one that opens the dialogue.
        return history[:-1] + played
    # The exchanges are those of a recorded trace, which has the whole conversation in it.
    return played


def _describe_calls(calls: Sequence[Event], redactor: SupportsRedaction) -> list[str]:
    """Return a line for each call. None is left out, since a criterion may forbid it."""
    share = _CALLS_CHARACTERS // max(len(calls), 1)
    room = max(min(share, _MAX_PART_CHARACTERS), _MIN_PART_CHARACTERS)
    lines = []
    for call in calls:
        arguments = _shorten(json.dumps(call.arguments, ensure_ascii=False), room, redactor)
        result = f"Error: {call.error}" if call.error else _as_text(call.result)
        lines.append(f"{call.name}({arguments}) -> {_shorten(result, room, redactor)}")
    return lines


def _as_text(value: object) -> str:
    """Return text as it is, and any other value as JSON, with all its keys."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _shorten(text: str, most: int, redactor: SupportsRedaction) -> str:
    """Keep both ends of a long text. Secrets are hidden first, as half of one could not be."""
    if len(text) <= most:
        return text
    text = redactor.text(text)
    left_out = len(text) - most
    if left_out <= 0:
        return text
    head = most * 3 // 4
    return f"{text[:head]} … ({left_out:,} characters left out) … {text[head + left_out :]}"
