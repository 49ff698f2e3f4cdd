"""Add draft cases to an eval, from its brief, its failures and recorded traces."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewright.compiler.drafts import Written, as_id, as_lines, said
from gatewright.compiler.manifest_edits import edit_manifest
from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.authoring.briefs import require_whole
from gatewright.features.authoring.generating import CaseWriter, Generated
from gatewright.features.authoring.rows import SourceCase, cases_folder, sources, written_rows
from gatewright.features.reviews.origins import FROM_FAILURE, FROM_TRACE, MODEL_WRITTEN
from gatewright.runtime.matching.words import fold
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.recorded_traces import read_traces
from gatewright.spec.base import as_list
from gatewright.spec.fingerprint import fingerprint
from gatewright.spec.gate import Mode


def expand(
    plan: Plan, id: str, run: Run | None, traces: Sequence[Path], mode: Mode | None
) -> tuple[Generated, Path | None]:
    """With a `mode`, the writer rewords the failures. Gives the file too, if any case is new."""
    result, eval = Generated(), plan.eval(id)
    drafted = _from_brief(plan, id)
    drafted += _from_failures(plan, run, mode, result) if run else []
    drafted += _from_traces(plan, id, traces, result) if traces else []
    # With those that a reviewer has rejected, which must not come back.
    asked = {_asked(row.get("turns"), row.get("input")) for row in written_rows(plan, id)}
    asked |= {_asked(case.turns, case.input) for case in eval.cases}
    for case in drafted:
        if (key := _asked(case.get("turns"), case["input"])) not in asked:
            asked.add(key)
            taken = [*eval.by_id, *(str(each["id"]) for each in result.cases)]
            result.cases.append(case | {"id": as_id(str(case["id"]), taken)})
    return result, _append(plan, id, result.cases) if result.cases else None


def _asked(turns: object, input: object) -> tuple[str, ...]:
    """The input may also be written as the last turn."""
    history = [str(turn.get("content")) for turn in as_list(turns) if isinstance(turn, dict)]
    is_last = input is None or history[-1:] == [str(input)]
    return (*history,) if is_last else (*history, str(input))


def _from_brief(plan: Plan, id: str) -> list[Written]:
    """It may have gained examples since the eval was generated."""
    if not (name := plan.declared_eval(id).manifest.brief):
        return []
    require_whole(plan, declared := plan.brief(name))
    writer = CaseWriter(plan, plan.target(declared.manifest.target), declared.manifest)
    writer.add_examples()
    return writer.result.cases


def _from_failures(plan: Plan, run: Run, mode: Mode | None, result: Generated) -> Iterator[Written]:
    """The same question in other words, so that a fix cannot fit only the one wording."""

    def has_failed(each: SourceCase) -> bool:
        found = run.cases.get(each.case.id)
        return bool(found and found.passes < found.measured and FROM_FAILURE not in each.case.tags)

    failed = []
    for each in filter(has_failed, sources(plan, run.eval)):
        if isinstance(each.case.input, str) and not (
            each.case.setting and each.case.setting.dialogue
        ):
            failed.append(each)
        else:
            result.left_out.append(
                (each.case.id, "only a case whose input is text can be reworded")
            )
    texts: Sequence[str | None] = [_in_passing(str(each.case.input)) for each in failed]
    if mode:
        writer = CaseWriter(plan, plan.target(run.target), None)
        writer.result = result
        texts = writer.reworded([str(each.case.input) for each in failed], mode)
    for each, text in zip(failed, texts, strict=True):
        if text:
            tags = each.tagged(FROM_FAILURE, *[MODEL_WRITTEN] * bool(mode))
            yield {**each.asking(text), "id": f"{each.case.id}-reworded", "tags": tags}


def _in_passing(text: str) -> str:
    return f"hi, quick one: {re.sub(r'^[A-Z](?=[a-z])', lambda c: c[0].lower(), text)} thanks"


def _from_traces(
    plan: Plan, id: str, files: Sequence[Path], result: Generated
) -> Iterator[Written]:
    """What a trace did is a draft of what to check. What it said is never taken as the answer."""
    eval, hide = plan.declared_eval(id).manifest, Redactor(plan).content
    project = plan.manifests.project
    has_judge = eval.judge or (project and project.manifest.judge)
    brief = next((b.manifest for b in plan.manifests.briefs if b.manifest.id == eval.brief), None)
    goal = (
        f"The answer serves this goal: {brief.goal}" if brief else "The answer does what was asked."
    )
    for trace in read_traces(tuple(file.resolve() for file in files)):
        task = hide(trace.trajectory.task.encode(errors="replace")).decode()
        tools = [*dict.fromkeys(call.name for call in trace.trajectory.calls() if not call.error)]
        if not task.strip():
            result.left_out.append((trace.name, "it has no message from a user"))
        elif not (tools or has_judge):
            result.left_out.append((task, "it called no tool, and the eval has no judge"))
        else:
            rubric = goal.replace("{{", "\\{{") if has_judge else None
            case = {"id": f"trace-{fingerprint(fold(task))[:8]}", "input": task, "rubric": rubric}
            yield said({**case, "checks": said({"required_tools": tools}), "tags": [FROM_TRACE]})


def _append(plan: Plan, id: str, cases: Sequence[Written]) -> Path:
    declared = plan.declared_eval(id)
    named = declared.manifest.added_cases
    file = declared.paths.folder / named if named else cases_folder(plan, id) / f"{id}.added.jsonl"
    require_inside(file, plan.repository)
    before = file.read_bytes().rstrip(b"\r\n") + b"\n" if file.exists() else b""
    write_atomically(file, before.lstrip(b"\n") + as_lines(cases).encode())
    name = named or relative_path(file, declared.paths.folder).removeprefix("./")
    edit_manifest(declared.file, "Eval", id, [(("generated",), True), (("added_cases",), name)])
    return file
