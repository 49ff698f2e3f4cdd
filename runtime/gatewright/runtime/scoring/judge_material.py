"""The text in which a judge is shown a trial: the conversation, the tool calls and the answer."""

import json
from typing import Any

from gatewright.compiler.plan import Case, conversation
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.traces.content import text_of
from gatewright.spec.base import as_list
from gatewright.spec.fingerprint import fingerprint

_MAX_RESULT_CHARACTERS = 2000
_TAG_SUFFIX_DIGITS = 8


def judge_material(answer: Answer, trial: Trial, case: Case, redactor: Redactor) -> str:
    """Return all that the judge may see, with each section between tags of its own."""
    files = case.fixture.files if case.fixture else ()
    sections = {
        "conversation": "\n\n".join(_messages_before_answer(trial, case)),
        "attachments-that-you-cannot-see": "\n".join(file.name for file in files),
        "tool-calls": "\n".join(_describe_call(call) for call in trial.tool_calls),
        "reference-answer": "\n".join(as_list(case.expected)),
        "answer": answer.output or text_of(answer.structured_output) or "(empty)",
    }
    # With a hash of the material in each tag, no text can hold the tag that closes it, and the
    # same material still makes the same request.
    suffix = fingerprint(redactor.value(sections))[:_TAG_SUFFIX_DIGITS]
    blocks = []
    for name, text in sections.items():
        if text:
            blocks.append(f"<{name}-{suffix}>\n{text}\n</{name}-{suffix}>")
    return "\n\n".join(blocks)


def _messages_before_answer(trial: Trial, case: Case) -> list[str]:
    """Return each message up to the last reply, as `role: text`."""
    messages: list[Any] = conversation(case.turns, case.input)
    history = [f"{message['role']}: {text_of(message.get('content'))}" for message in messages]
    if not trial.exchanges:
        return history

    played = []
    for exchange in trial.exchanges:
        played.append(f"user: {exchange.user}")
        played.append(f"assistant: {exchange.output}")
    # The last reply is the answer, which has a section of its own.
    played.pop()
    if case.fixture and case.fixture.dialogue:
        # The history's last message is the one that opens the dialogue.
        return history[:-1] + played
    # The exchanges are those of a recorded trace, which has the whole conversation in it.
    return played


def _describe_call(call: Event) -> str:
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    result = _shorten(text_of(call.error or call.result))
    return f"{call.name}({arguments}) -> {result}"


def _shorten(text: str) -> str:
    """Cut long text between words, so that no half of a secret is left that cannot be hidden."""
    if len(text) <= _MAX_RESULT_CHARACTERS:
        return text
    whole_words = text[:_MAX_RESULT_CHARACTERS].rpartition(" ")[0]
    return f"{whole_words} …"
