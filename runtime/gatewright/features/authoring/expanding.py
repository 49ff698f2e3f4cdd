"""Add draft cases to an eval, from its brief, its failures and recorded traces."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.compiler.drafts import DraftMapping, as_id, as_json_lines, without_empty_values
from gatewright.compiler.manifest_edits import edit_manifest
from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.authoring.briefs import require_complete
from gatewright.features.authoring.new_cases import (
    CaseDrafter,
    NewCases,
    as_criterion,
    has_project_judge,
)
from gatewright.features.authoring.rows import SourceCase, cases_folder, source_cases, written_rows
from gatewright.features.authoring.writer import reword
from gatewright.features.reviews.origins import FROM_FAILURE, FROM_TRACE, MODEL_WRITTEN
from gatewright.runtime.matching.words import fold
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.trace_files import read_traces
from gatewright.spec.base import as_list
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.models import Mode

_FINGERPRINT_DIGITS = 8
_OPENING_CAPITAL = re.compile(r"^[A-Z](?=[a-z])")


def draft_more_cases(
    plan: Plan, eval_id: str, run: Run | None, traces: Sequence[Path], writer_mode: Mode | None
) -> NewCases:
    """Return cases that ask what the eval does not ask yet.

    With a `writer_mode` the Project's writer rewords the run's failures, and without one a fixed
    phrase does.
    """
    new = NewCases()
    drafts = _cases_from_brief(plan, eval_id)
    if run:
        drafts += _cases_from_failures(plan, run, writer_mode, new)
    if traces:
        drafts += _cases_from_traces(plan, eval_id, traces, new)

    existing_ids = list(plan.eval(eval_id).by_id)
    conversations = _existing_conversations(plan, eval_id)
    shared = _shared_workspace(plan, eval_id)
    for case in drafts:
        conversation = _conversation(case.get("turns"), case["input"])
        if conversation not in conversations:
            conversations.add(conversation)
            free_id = as_id(str(case["id"]), existing_ids + new.ids())
            new.cases.append(case | shared | {"id": free_id})
    return new


def append_cases(plan: Plan, eval_id: str, cases: Sequence[DraftMapping]) -> Path:
    """Append to the eval's file of added cases, mark the eval as generated, and return the file."""
    declared = plan.declared_eval(eval_id)
    name = declared.manifest.added_cases
    if name:
        file = declared.paths.folder / name
    else:
        file = cases_folder(plan, eval_id) / f"{eval_id}.added.jsonl"
        name = relative_path(file, declared.paths.folder).removeprefix("./")
    require_inside(file, plan.repository)
    write_atomically(file, _existing_lines(file) + as_json_lines(cases).encode())
    edit_manifest(
        declared.file, "Eval", eval_id, [(("generated",), True), (("added_cases",), name)]
    )
    return file


def _shared_workspace(plan: Plan, eval_id: str) -> DraftMapping:
    """Return the `workspace` key if all the eval's cases have the same, so a new one needs it."""
    workspaces = [row.get("workspace") for row in written_rows(plan, eval_id)]
    is_shared = bool(workspaces) and all(each == workspaces[0] for each in workspaces)
    return {"workspace": workspaces[0]} if is_shared and workspaces[0] is not None else {}


def _existing_lines(file: Path) -> bytes:
    """Return the file's content, ready for more lines to follow it."""
    if not file.exists():
        return b""
    content = file.read_bytes().rstrip(b"\r\n").lstrip(b"\n")
    return content + b"\n" if content else b""


def _existing_conversations(plan: Plan, eval_id: str) -> set[tuple[str, ...]]:
    """Return what the eval asks. Rejected rows count too, since they must not come back."""
    rows = written_rows(plan, eval_id)
    of_rows = {_conversation(row.get("turns"), row.get("input")) for row in rows}
    of_cases = {_conversation(case.turns, case.input) for case in plan.eval(eval_id).cases}
    return of_rows | of_cases


def _conversation(turns: object, input: object) -> tuple[str, ...]:
    """Return a case's messages. Its input may also be written as its last turn."""
    messages = [str(turn.get("content")) for turn in as_list(turns) if isinstance(turn, dict)]
    ends_with_input = bool(messages) and messages[-1] == str(input)
    if input is not None and not ends_with_input:
        messages.append(str(input))
    return tuple(messages)


def _cases_from_brief(plan: Plan, eval_id: str) -> list[DraftMapping]:
    """Return the cases of the eval's brief, which may have gained examples."""
    brief_id = plan.declared_eval(eval_id).manifest.brief
    if not brief_id:
        return []
    brief = plan.brief(brief_id)
    require_complete(plan, brief)
    drafter = CaseDrafter(plan, brief.manifest)
    drafter.add_brief_examples()
    return drafter.new.cases


def _cases_from_failures(
    plan: Plan, run: Run, writer_mode: Mode | None, new: NewCases
) -> Iterator[DraftMapping]:
    """Yield each failed case in other words, so that a fix cannot fit only the one wording."""
    sources = []
    for source in _failed_cases(plan, run):
        if source.text is None:
            new.leave_out(source.case.id, "only a case whose input is text can be reworded")
        else:
            sources.append(source)

    originals = [str(source.text) for source in sources]
    if writer_mode:
        rewordings = reword(plan, originals, writer_mode, new)
        tags = [FROM_FAILURE, MODEL_WRITTEN]
    else:
        rewordings = [_reworded_casually(text) for text in originals]
        tags = [FROM_FAILURE]

    for source, text in zip(sources, rewordings, strict=True):
        if text:
            row = source.row_with_input(text)
            yield row | {"id": f"{source.case.id}-reworded", "tags": source.tags_with(*tags)}


def _failed_cases(plan: Plan, run: Run) -> Iterator[SourceCase]:
    """Yield the cases that failed a trial, except those that reword a failure themselves."""
    for source in source_cases(plan, run.eval):
        result = run.cases.get(source.case.id)
        if result and result.passes < result.measured and FROM_FAILURE not in source.case.tags:
            yield source


def _reworded_casually(text: str) -> str:
    lowered = _OPENING_CAPITAL.sub(lambda capital: capital[0].lower(), text)
    return f"hi, quick one: {lowered} thanks"


def _cases_from_traces(
    plan: Plan, eval_id: str, files: Sequence[Path], new: NewCases
) -> Iterator[DraftMapping]:
    """Yield a case for each trace.

    What a trace did is a draft of what to check. What it said is never taken as the answer.
    """
    redactor = Redactor(plan)
    rubric = _rubric_for_traces(plan, eval_id)
    for trace in read_traces(tuple(file.resolve() for file in files)):
        task = redactor.content(trace.trajectory.task.encode(errors="replace")).decode()
        calls = trace.trajectory.calls()
        tools = list(dict.fromkeys(call.name for call in calls if not call.error))
        if not task.strip():
            new.leave_out(trace.name, "it has no message from a user")
        elif not (tools or rubric):
            new.leave_out(task, "it called no tool, and the eval has no judge")
        else:
            case = {
                "id": f"trace-{fingerprint(fold(task))[:_FINGERPRINT_DIGITS]}",
                "input": task,
                "rubric": rubric,
                "checks": without_empty_values({"required_tools": tools}),
                "tags": [FROM_TRACE],
            }
            yield without_empty_values(case)


def _rubric_for_traces(plan: Plan, eval_id: str) -> str | None:
    """Return what a judge is to check of a traced question, or None if there is no judge."""
    eval = plan.declared_eval(eval_id).manifest
    if not (eval.judge or has_project_judge(plan)):
        return None
    for brief in plan.manifests.briefs:
        if brief.manifest.id == eval.brief:
            return as_criterion(f"The answer serves this goal: {brief.manifest.goal}")
    return "The answer does what was asked."
