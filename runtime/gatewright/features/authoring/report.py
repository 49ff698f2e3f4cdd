"""The reports of the `evals` commands, as blocks and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from gatewright.compiler.plan import Case, Check
from gatewright.features.authoring.new_cases import NewCases
from gatewright.features.authoring.reviewing import EvalReview
from gatewright.features.health.findings import severity_name
from gatewright.features.health.report import finding_json
from gatewright.features.reviews.report import checkpoint_blocks
from gatewright.output.blocks import Blank, Block, Facts, Line, bold, state
from gatewright.output.text import excerpt
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.stored_cases import input_text
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import counted
from gatewright.spec.registry import SCORER_FILE_KEY

_MOST_LEFT_OUT = 30
_MOST_CASES = 300
_INPUT_CHARACTERS = 80


def new_cases_blocks(eval_id: str, new: NewCases) -> Iterator[Block]:
    """Yield how many cases were drafted, why others were not, and the next step."""
    yield Line(_count_by_tag(new))
    for rejected in new.left_out[:_MOST_LEFT_OUT]:
        quoted = excerpt(rejected.input, _INPUT_CHARACTERS)
        yield _warning(f"left out `{quoted}`: {rejected.reason}")
    for failure, count in Counter(new.writer_failures).items():
        yield _warning(f"{excerpt(failure)} ({counted(count, 'time')})")
    if new.cases:
        yield Blank()
        yield Line(f"Next: gatewright evals review {eval_id}")


def new_cases_json(eval_id: str, new: NewCases, files: Sequence[str]) -> dict[str, object]:
    """Return the document of `evals generate` and `evals expand`."""
    return {
        "eval": eval_id,
        "written": files,
        "cases": new.cases,
        "left_out": [rejected._asdict() for rejected in new.left_out],
        "failures": new.writer_failures,
    }


def review_blocks(review: EvalReview, redactor: Redactor) -> Iterator[Block]:
    """Yield an eval's cases, its weaknesses, its checkpoints, and the next step."""
    eval = review.eval
    yield Line(bold(f"Eval {eval.id}: "), f"{counted(len(eval.cases), 'case')}, {review.state}")
    yield Blank()
    for case in eval.cases[:_MOST_CASES]:
        yield from _case_blocks(case, redactor)
    if len(eval.cases) > _MOST_CASES:
        yield Line(f"and {len(eval.cases) - _MOST_CASES:,} more; --json lists them all", indent=2)
    if review.weaknesses:
        yield Blank()
    for weakness in review.weaknesses:
        severity = state(severity_name(weakness))
        yield Line(severity, f": {weakness.message}; {weakness.hint}", indent=2)
    yield from checkpoint_blocks(review.checkpoints)
    if review.state != "approved":
        yield Blank()
        yield Line(f"Next: gatewright evals approve {eval.id}")


def review_json(review: EvalReview, redactor: Redactor) -> dict[str, object]:
    """Return the document of `evals review`."""
    cases = [
        {
            "id": case.id,
            "input": redactor.value(case.input),
            "tags": case.tags,
            "checks": redactor.value(_describe_checks(case)),
        }
        for case in review.eval.cases
    ]
    return {
        "eval": review.eval.id,
        "state": review.state,
        "cases": cases,
        "findings": [finding_json(weakness) for weakness in review.weaknesses],
        "checkpoints": [checkpoint.model_dump() for checkpoint in review.checkpoints],
    }


def _count_by_tag(new: NewCases) -> str:
    total = counted(len(new.cases), "new case")
    tags: Counter[str] = Counter()
    for case in new.cases:
        tags.update(str(tag) for tag in as_list(case.get("tags")))
    if not tags:
        return total
    by_tag = ", ".join(f"{count:,} {tag}" for tag, count in tags.items())
    return f"{total} (by tag: {by_tag})"


def _warning(message: str) -> Line:
    return Line(state("warning"), f": {message}", indent=2)


def _case_blocks(case: Case, redactor: Redactor) -> Iterator[Block]:
    tags = f"  ({', '.join(case.tags)})" if case.tags else ""
    yield Line(bold(case.id), tags, indent=2)
    if case.turns:
        yield Facts({"after": counted(len(case.turns), "turn")}, indent=4)
    yield Facts({"input": excerpt(redactor.text(input_text(case)))}, indent=4)
    for check in _describe_checks(case):
        yield Facts({"check": excerpt(redactor.text(check))}, indent=4)


def _describe_checks(case: Case) -> list[str]:
    """Return a line for each thing that is checked of the case's answer."""
    descriptions = [
        _describe_check(check) for check in case.checks if check.metric != SCORER_FILE_KEY
    ]
    if any(check.metric == SCORER_FILE_KEY for check in case.checks):
        # A scorer file reads these itself.
        values = {"expected": case.expected, **(case.metadata or {})}
        descriptions += [_describe(key, value) for key, value in values.items() if value]
    return descriptions


def _describe_check(check: Check) -> str:
    """Return a check's line, which for an end state says what is run or read."""
    if not (check.inspection and isinstance(check.config, dict)):
        return _describe(check.metric, check.config)
    settings: dict[str, Any] = check.config
    if check.inspection.run:
        parts = [f"{check.metric}: `{' '.join(check.inspection.run)}`"]
    else:
        outcome = "exists" if settings["exists"] else "does not exist"
        parts = [f"{check.metric}: `{check.inspection.file}` {outcome}"]
    parts += [_describe(text["scorer"], text["config"]) for text in settings["text"]]
    return "; ".join(parts)


def _describe(label: str, config: object) -> str:
    """Return a check's settings after its label. A rubric's criterion is shown by its text."""
    texts = []
    for item in as_list(config):
        if isinstance(item, dict) and "text" in item:
            texts.append(str(item["text"]))
        else:
            texts.append(str(item))
    return f"{label}: {', '.join(texts)}"
