"""Keep a target's thoughts apart from its answer, so that no check or node takes them for it."""

import json
from contextlib import suppress
from dataclasses import replace

from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.records.trial import Answer, Exchange, Fault, Trial
from gatewright.runtime.traces.model_replies import read_model_reply
from gatewright.runtime.traces.reasoning_tags import join_thoughts, split_reasoning


def set_reasoning_apart(answer: Answer) -> None:
    """Move the thoughts in an answer's output to its `reasoning`."""
    output, reasoning = split_reasoning(answer.output)
    if reasoning is None:
        return
    answer.verbatim = answer.verbatim or answer.output
    answer.output = output
    answer.reasoning = join_thoughts([answer.reasoning, reasoning])


def require_answer(answer: Answer, *, has_calls: bool) -> None:
    """Raise AgentError if an answer that came with thoughts has nothing else.

    It would otherwise pass every check that only forbids something.
    """
    if answer.output.strip() or has_calls or answer.structured_output is not None:
        return
    thoughts = answer.verbatim or answer.reasoning
    if answer.finish_reason == "length":
        message = "the reply was truncated before any text but thoughts: see `max_tokens`"
        raise AgentError("truncated", message, reasoning=thoughts)
    raise AgentError("no-content", "the reply has thoughts, and no answer", reasoning=thoughts)


def own_words(answer: Answer) -> str:
    """Return the text that an agent wrote, with any thoughts that stood in it.

    Of a model's message, `verbatim` holds the JSON, which is no such text.
    """
    if answer.verbatim and split_reasoning(answer.verbatim).answer == answer.output:
        return answer.verbatim
    return answer.output


def verbatim_exchange(exchange: Exchange) -> Exchange:
    """Return a turn as it was said, with its thoughts."""
    user = exchange.user_verbatim or exchange.user
    return replace(exchange, user=user, output=exchange.verbatim or exchange.output)


def set_recorded_reasoning_apart(trial: Trial) -> None:
    """Move the thoughts out of all that was said in a trial which no adapter of today's read.

    That is a recorded trace, or a trial that release 0.1.0 stored. If there were any, it has to be
    scored anew.
    """
    answer = trial.answer
    if answer is None or answer.verbatim:
        return
    _read_dumped_blocks(answer)
    set_reasoning_apart(answer)
    earlier_thoughts = [_cut_thoughts(exchange) for exchange in trial.exchanges or ()][:-1]
    for visit in trial.visits or ():
        visit.output = visit.output and split_reasoning(visit.output).answer
    if not (answer.verbatim or answer.reasoning or any(earlier_thoughts)):
        return
    answer.reasoning = join_thoughts([*earlier_thoughts, answer.reasoning])
    trial.score = None
    try:
        require_answer(answer, has_calls=bool(trial.tool_calls))
    except AgentError as error:
        trial.answer = None
        trial.fault = Fault(error.kind, str(error), error.reasoning)
        trial.status = "error"
        trial.score = 0
        trial.scores = ()


def _read_dumped_blocks(answer: Answer) -> None:
    """Read an output that is the JSON of content blocks, if there are thoughts among them."""
    if not answer.output.startswith('[{"'):
        return
    with suppress(ValueError, RecursionError):
        message = read_model_reply(json.loads(answer.output))
        if message and message.reasoning:
            answer.verbatim = answer.output
            answer.output = message.text
            answer.reasoning = message.reasoning


def _cut_thoughts(exchange: Exchange) -> str | None:
    """Take the thoughts out of a turn's reply, and return them."""
    output, reasoning = split_reasoning(exchange.output)
    if reasoning is not None:
        exchange.verbatim = exchange.output
        exchange.output = output
    return reasoning
