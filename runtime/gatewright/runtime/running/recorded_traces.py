"""Recorded traces as a target: each is one trial of the case that it belongs to."""

from collections.abc import Mapping, Sequence

from gatewright.compiler.plan import Case, Eval, Target, conversation
from gatewright.compiler.problems import Problems
from gatewright.runtime.contract.reasoning import set_recorded_reasoning_apart
from gatewright.runtime.contract.request import Request
from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.interface.trajectory import Trajectory
from gatewright.runtime.records.trial import Answer, Exchange, Trial
from gatewright.runtime.running.executor import UnscoredTrial, not_run
from gatewright.runtime.running.trace_files import Trace, read_traces
from gatewright.runtime.traces.content import text_of
from gatewright.spec.diagnostics import Code, counted

# The fields of a trace that may name its case, unless the target says which does.
_CASE_FIELDS = ("case", "case_id", "task_id", "id")
# Nothing runs, but a judge may have to be waited for.
_LANES = 4


class RecordedTraces:
    """The executor that runs nothing, and gives a recorded trace for each trial."""

    def __init__(self, target: Target, eval: Eval) -> None:
        """Read the target's traces. Raises BadInput if one belongs to no case."""
        self._by_case: dict[str, list[Trace]] = {}
        traces = read_traces(target.traces)
        strays = []
        for trace, case in zip(traces, _cases_of(traces, target, eval), strict=True):
            if case:
                self._by_case.setdefault(case.id, []).append(trace)
            else:
                strays.append(trace)
        if strays:
            _refuse_strays(strays, eval)

    def count_trials(self, wanted: Mapping[str, int]) -> dict[str, int]:
        """Return how many traces each of these cases has. One with none gets an unknown trial."""
        return {id: len(self._by_case.get(id, ())) or 1 for id in wanted}

    async def count_lanes(self) -> int:
        return _LANES

    async def run_trial(self, case: str, request: Request) -> UnscoredTrial:
        traces = self._by_case.get(case, [])
        if request.trial < len(traces):
            return UnscoredTrial(_as_trial(traces[request.trial], case, request))
        reason = "no trace of this case is recorded"
        return UnscoredTrial(not_run(case, request, reason, "replayed"))

    async def close(self) -> None:
        pass


def _cases_of(traces: Sequence[Trace], target: Target, eval: Eval) -> Sequence[Case | None]:
    """Return the case of each trace: by its row, by a field, or by its first message."""
    # One file may hold both the cases and their traces, row for row.
    is_file_of_cases = target.traces == (eval.cases[0].place.location.file,)
    if is_file_of_cases and len(traces) == len(eval.cases):
        return eval.cases
    by_opening: dict[str, list[Case]] = {}
    for case in eval.cases:
        by_opening.setdefault(_opening_of(case), []).append(case)
    fields = [target.case_field] if target.case_field else _CASE_FIELDS
    return [
        _case_named_by(trace, fields, eval) or _only_case_opening_as(trace, by_opening)
        for trace in traces
    ]


def _case_named_by(trace: Trace, fields: Sequence[str], eval: Eval) -> Case | None:
    names = [trace.name] + [trace.fields.get(field, "") for field in fields]
    return next((eval.by_id[name] for name in names if name in eval.by_id), None)


def _only_case_opening_as(trace: Trace, by_opening: Mapping[str, list[Case]]) -> Case | None:
    cases = by_opening.get(_single_spaced(trace.trajectory.task), [])
    return cases[0] if len(cases) == 1 else None


def _opening_of(case: Case) -> str:
    """Return the first thing that the user says in a case."""
    for message in conversation(case.turns, case.input):
        if isinstance(message, dict) and message["role"] == "user":
            return _single_spaced(text_of(message.get("content")))
    return ""


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _refuse_strays(strays: Sequence[Trace], eval: Eval) -> None:
    message = f"this trace belongs to no one case of eval `{eval.id}`"
    if len(strays) > 1:
        message += f" ({counted(len(strays), 'trace')} like it)"
    hint = "give it a `case` field with the case's id, or make its first message the input"
    problems = Problems()
    problems.error(Code.BAD_TRACE, strays[0].place, message, hint)
    problems.finish()


def _as_trial(trace: Trace, case: str, request: Request) -> Trial:
    trajectory = trace.trajectory
    events = []
    for call in trajectory.calls():
        error = str(call.error) if call.error else None
        events.append(Event("tool", call.name, call.arguments, call.result, error))
    exchanges = _exchanges_of(trajectory)
    trial = Trial(
        case=case,
        number=request.trial,
        seed=request.seed,
        source="replayed",
        status="unknown",
        answer=Answer(trajectory.answer, reasoning=trajectory.metadata.get("reasoning")),
        trajectory=events,
        tools_visible=bool(events) or trace.shows_calls,
        exchanges=exchanges if len(exchanges) > 1 else None,
        usage=read_usage(trajectory.metadata.get("usage")),
    )
    set_recorded_reasoning_apart(trial)
    return trial


def _exchanges_of(trajectory: Trajectory) -> list[Exchange]:
    """Return each of the user's messages, with the last reply and the calls of its turn."""
    steps = trajectory.steps
    reply_by_turn = {
        step.metadata.get("turn"): step.content
        for step in steps
        if step.step_type in ("message", "final_answer")
    }
    turns_of_calls = [steps[call.step].metadata.get("turn") for call in trajectory.calls()]
    return [
        Exchange(text, reply_by_turn.get(turn, ""), turns_of_calls.count(turn))
        for turn, text in enumerate(trajectory.metadata.get("user_messages") or [])
    ]
