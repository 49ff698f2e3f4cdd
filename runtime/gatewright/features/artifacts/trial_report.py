"""The trials of one case, as `artifacts show --case` prints them."""

from collections.abc import Iterable, Iterator

from gatewright.gates.explaining.answers import answer_text
from gatewright.output.blocks import Blank, Block, CodeBlock, Facts, Heading, state
from gatewright.output.conversation import conversation_items
from gatewright.output.conversation_items import Item, describe_spending
from gatewright.output.hiding import hidden
from gatewright.output.incremental import describe_calls
from gatewright.runtime.records.stored_cases import StoredCase, with_old_cut_marked
from gatewright.runtime.records.trial import Score, Trial
from gatewright.runtime.records.workspace_diffs import diff_text
from gatewright.runtime.scoring.marked_steps import with_step_numbers
from gatewright.spec.cuts import keep_both_ends, keep_end

_TEXT_CHARACTERS = 10_000
_LOG_CHARACTERS = 2_000
# A system prompt of this length is printed for the first trial that has it.
_SHORTEST_PRINTED_ONCE = 200


def trials_report(trials: Iterable[Trial], case: StoredCase | None) -> Iterator[Block]:
    """Yield the case's input, and then the result and the conversation of each trial."""
    if case:
        for speaker, text in case.turns or [("input", with_old_cut_marked(case.input))]:
            yield _fact(speaker, text)
        yield Blank()
    prompts: set[str] = set()
    for trial in trials:
        yield Heading(f"{trial.case}, trial {trial.number}: ", state(trial.status))
        yield from _result_blocks(trial)
        items = conversation_items(trial)
        if items:
            yield Blank()
        for item in items:
            yield from _item_blocks(item, prompts)
        if trial.log:
            yield _fact("log", keep_end(hidden(trial.log), _LOG_CHARACTERS))
        if trial.end_state:
            yield CodeBlock(diff_text(trial.end_state), "diff")
        yield Blank()


def _result_blocks(trial: Trial) -> Iterator[Block]:
    if trial.answer:
        yield _fact("output", answer_text(trial) or "")
    if trial.fault:
        yield _fact("fault", trial.fault.message)
    for score in trial.scores:
        yield from _check_blocks(with_step_numbers(score, trial))
    if trial.replay:
        yield _fact("calls", describe_calls(trial.replay))
    yield Facts({"took": describe_spending(trial) or None})


def _check_blocks(score: Score) -> Iterator[Block]:
    """Yield a check's result. The diff of a file is left out, since all the diffs follow."""
    if not score.mismatches:
        yield _fact(_check_state(score), f"{score.metric}: {score.reason}")
    for mismatch in score.mismatches or ():
        yield _fact(_check_state(score), f"{score.metric}: {mismatch}")
        if mismatch.log:
            yield _fact("printed", mismatch.log)


def _check_state(score: Score) -> str:
    if score.passed:
        return "passed"
    return "failed" if score.failed else "unknown"


def _item_blocks(item: Item, prompts: set[str]) -> Iterator[Block]:
    label, text = _label_and_text(item)
    if item.kind == "system" and len(text) >= _SHORTEST_PRINTED_ONCE:
        if text in prompts:
            text = "(as above)"
        prompts.add(text)
    yield _fact(label, text)
    if item.result is not None:
        yield _fact("", f"→ {item.result}")
    if item.mark:
        yield _fact("", f"← {item.mark}")


def _label_and_text(item: Item) -> tuple[str, str]:
    match item.kind:
        case "call" | "handoff":
            label = f"step {item.step}" if item.step else "step"
            return label, _joined(item.title, item.text, item.note and f"({item.note})")
        case "model":
            return "model", _joined(item.title, item.note and f"· {item.note}")
        case "tools":
            return "tools", item.note or ""
        case "turn":
            return "──", item.title
        case _:
            label = item.title.partition(" ")[0]
            return label, _joined(item.note and f"({item.note})", item.text)


def _joined(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def _fact(label: str, text: str) -> Facts:
    """Return a text under a label, line by line. A label may recur, so each is a block."""
    shown = keep_both_ends(hidden(text), _TEXT_CHARACTERS)
    return Facts({label: shown.splitlines() or ["(empty)"]})
