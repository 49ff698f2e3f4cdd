"""Recorded traces as a target: each is one trial of the case that it belongs to."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gatewright.compiler.plan import Case, Eval, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.json_reader import read_json_values
from gatewright.compiler.readers.source import read_source
from gatewright.compiler.resolving.cases import conversation
from gatewright.runtime.gateway.usage import read_usage
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.interface.trajectory import Trajectory
from gatewright.runtime.records.trial import Answer, Exchange, Trial
from gatewright.runtime.running.runner import UnscoredTrial, not_run
from gatewright.runtime.targets.base import Request
from gatewright.runtime.traces.messages import text_of
from gatewright.runtime.traces.readers import read_trajectories
from gatewright.runtime.traces.spans import has_spans
from gatewright.spec.diagnostics import Code, counted

_CASE_FIELDS = ("case", "case_id", "task_id", "id")
_CALL_LISTS = ("tool_calls", "intermediate_steps", "steps")
_TOOL_OFFERS = ("tools", "functions", "gen_ai.tool.definitions")


@dataclass(frozen=True)
class Trace:
    trajectory: Trajectory
    # The plain fields of the record around it.
    fields: Mapping[str, str]
    place: Place
    # Its file's name, and its number among that file's.
    name: str
    # Whether its record would show tool calls if there had been any.
    shows_calls: bool = False


@cache
def read_traces(files: tuple[Path, ...]) -> list[Trace]:
    """Raises BadInput."""
    problems = Problems()
    folder = Path(os.path.commonpath([file.parent for file in files]))
    traces = [t for file in files for t in _read_file(file, file.relative_to(folder), problems)]
    problems.finish()
    return traces


def _read_file(file: Path, name: Path, problems: Problems) -> Iterator[Trace]:
    source = read_source(file, None, problems)
    documents = [each for each in read_json_values(source, problems) if each] if source else []
    values: list[object] = [document.value for document in documents]
    # These are one line each, and make a conversation only together.
    is_one = has_spans(values) or all(
        isinstance(v, dict)
        and (
            {"role", "request", "call_id"} & {*v}
            or v.get("type") == "reasoning"
            or str(v.get("type")).endswith("_call")
        )
        for v in values
    )
    if is_joined := bool(documents[1:] and is_one):
        documents = [documents[0]._replace(value=values)]
    count = 0
    for value, place in documents:
        try:
            shows_calls = _shows_calls(value)
            for record, trajectory in read_trajectories(value):
                fields = {k: str(v) for k, v in record.items() if isinstance(v, str | int)}
                at = (
                    place / count if isinstance(value, list) and record and not is_joined else place
                )
                count += 1
                yield Trace(trajectory, fields, at, f"{name.as_posix()}#{count}", shows_calls)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            why = error if isinstance(error, ValueError) else "its parts are of an unknown shape"
            hint = "give OpenAI, Anthropic or LangChain messages, or OpenTelemetry GenAI spans"
            problems.error(Code.BAD_TRACE, place, f"cannot read this trace: {why}", hint)
            count += 1
    if source and not count and (documents or not source.text.strip()):
        hint = "export a conversation, or spans with `gen_ai` messages or tool calls"
        problems.error(Code.BAD_TRACE, source.location(0), "this file holds no trace", hint)


def _shows_calls(value: object) -> bool:
    """Return whether a record lists calls, even none, or offers tools. Text alone does neither."""
    if isinstance(value, list):
        return any(map(_shows_calls, value))
    if not isinstance(value, dict):
        return False
    for key, inner in value.items():
        if key in _CALL_LISTS and isinstance(inner, list):
            return True
        # OTLP has an attribute's name under `key`.
        name = inner if key == "key" and isinstance(inner, str) else key
        if inner and (name in _TOOL_OFFERS or name.startswith("llm.request.functions.")):
            return True
    return any(map(_shows_calls, value.values()))


class RecordedTraces:
    """An executor that runs nothing."""

    def __init__(self, target: Target, eval: Eval) -> None:
        """Raises BadInput if a trace belongs to no case."""
        self.by_case: dict[str, list[Trace]] = {}
        by_opening: dict[str, list[Case]] = {}
        for case in eval.cases:
            by_opening.setdefault(_opening(case), []).append(case)
        traces, strays = read_traces(target.traces), []
        # One file may hold both the cases and their traces, row for row.
        is_shared = target.traces == (eval.cases[0].place.location.file,)
        rows = eval.cases if is_shared and len(traces) == len(eval.cases) else ()
        for number, trace in enumerate(traces):
            fields = [target.case_field] if target.case_field else _CASE_FIELDS
            named = trace.name, *(trace.fields.get(field, "") for field in fields)
            alike = by_opening.get(" ".join(trace.trajectory.task.split()), [])
            found = rows[number] if rows else None
            found = found or next((eval.by_id[id] for id in named if id in eval.by_id), None)
            if found := found or (alike[0] if len(alike) == 1 else None):
                self.by_case.setdefault(found.id, []).append(trace)
            else:
                strays.append(trace)
        _refuse(strays, eval)

    def trials(self, wanted: Mapping[str, int]) -> dict[str, int]:
        """All that each case has. One that has none gets a trial, which is unknown."""
        return {id: len(self.by_case.get(id, ())) or 1 for id in wanted}

    async def lanes(self) -> int:
        return 4

    async def trial(self, case: str, request: Request) -> UnscoredTrial:
        if request.trial >= len(found := self.by_case.get(case, [])):
            return UnscoredTrial(
                not_run(case, request, "no trace of this case is recorded", "replayed")
            )
        return UnscoredTrial(_as_trial(found[request.trial], case, request))

    async def close(self) -> None:
        pass


def _opening(case: Case) -> str:
    messages = (each for each in conversation(case.turns, case.input) if isinstance(each, dict))
    first = next((each.get("content") for each in messages if each["role"] == "user"), None)
    return " ".join(text_of(first).split())


def _refuse(strays: Sequence[Trace], eval: Eval) -> None:
    problems = Problems()
    for trace in strays[:1]:
        message = f"this trace belongs to no one case of eval `{eval.id}`"
        message += f" ({counted(len(strays), 'trace')} like it)" * (len(strays) > 1)
        hint = "give it a `case` field with the case's id, or make its first message the input"
        problems.error(Code.BAD_TRACE, trace.place, message, hint)
    problems.finish()


def _as_trial(trace: Trace, case: str, request: Request) -> Trial:
    trajectory = trace.trajectory
    calls, steps = trajectory.calls(), trajectory.steps
    events = [
        Event("tool", c.name, c.arguments, c.result, str(c.error) if c.error else None)
        for c in calls
    ]
    replies = {
        s.metadata.get("turn"): s.content
        for s in steps
        if s.step_type in ("message", "final_answer")
    }
    turns = [steps[call.step].metadata.get("turn") for call in calls]
    said = trajectory.metadata.get("user_messages") or []
    exchanges = [Exchange(text, replies.get(n, ""), turns.count(n)) for n, text in enumerate(said)]
    return Trial(
        case=case,
        number=request.trial,
        seed=request.seed,
        source="replayed",
        status="unknown",
        answer=Answer(trajectory.answer),
        trajectory=events,
        tools_visible=bool(events) or trace.shows_calls,
        exchanges=exchanges if exchanges[1:] else None,
        usage=read_usage(trajectory.metadata.get("usage")),
    )
