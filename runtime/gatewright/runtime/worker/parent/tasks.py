"""The tasks that a worker can be given. `child.server` says which function carries out each.

Tasks are never compared or printed, and leaving out those methods shortens the start of a run.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import JsonValue

from gatewright.compiler.plan import ResolvedAttachment
from gatewright.runtime.contract.messages import opening_messages
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.contract.request import Request
from gatewright.runtime.contract.usage import read_usage
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.records.trial import Attached
from gatewright.runtime.worker.wire import Wire, outage_of

ResultT = TypeVar("ResultT")

# The reply to a question that comes too late, or that the open task has no answer to.
TRIAL_IS_OVER = "this context's trial is over"


class WorkerInfo(NamedTuple):
    """What a worker says of itself once it has started."""

    # Whether its agent is a framework's, whose requests must come with chat messages.
    takes_messages: bool = False


class WorkerTask(ABC, Generic[ResultT]):
    """Something for a worker to do, which gives a result of the type `ResultT`."""

    __slots__ = ()

    @property
    def key(self) -> int | None:
        """Return what the repeats of this task have in common, if an agent could cache it."""
        return None

    @abstractmethod
    def as_message(self, worker: WorkerInfo) -> Wire:
        """Return the task as JSON for the worker that takes it, with its kind under `task`."""

    def read_result(self, done: Wire) -> ResultT:
        """Return the result in the worker's last message. Raises AgentError or Unavailable."""
        result: ResultT = _value_in(done)
        return result

    async def reply_to(self, question: Wire) -> object:
        """Answer a question that only this kind of task asks. The pool answers the usual ones."""
        raise LookupError(TRIAL_IS_OVER)


class AgentCode(NamedTuple):
    """A Python agent that workers load as they start, and what they need to call it."""

    entrypoint: str
    # The part of its context that is the same in every trial.
    surfaces: Mapping[str, JsonValue]
    # The entry points of its declared tools, by name, for faking them.
    declared_tools: Mapping[str, str]
    # Whether the entry point builds the agent, afresh for each trial.
    is_factory: bool
    # For a pack's adapter: the keyword arguments that it makes the agent from.
    pack_arguments: Mapping[str, JsonValue] | None
    framework: Mapping[str, JsonValue] | None
    # The description of its calling convention, if that is another tool's.
    convention: Mapping[str, Any] | None


@dataclass(eq=False, repr=False)
class StartWorker(WorkerTask[WorkerInfo]):
    """The first task of every worker, which the pool gives: find the project, load any agent."""

    import_roots: Sequence[Path]
    agent: AgentCode | None

    def as_message(self, worker: WorkerInfo) -> Wire:
        return {
            "task": "start",
            "import_roots": [str(folder) for folder in self.import_roots],
            "agent": self.agent._asdict() if self.agent else None,
        }

    def read_result(self, done: Wire) -> WorkerInfo:
        return WorkerInfo(**_value_in(done))


@dataclass(eq=False, repr=False, slots=True)
class AgentResult:
    """How an agent ended a request: with what it returned, or with a failure."""

    value: object
    failure: AgentError | Unavailable | None
    # The tools whose fakes it reached. None where the case fakes no tool.
    fakes_reached: list[str] | None
    # Whether a framework's driver made `value`, which may then have `memory` and `output_tools`.
    is_from_framework: bool
    # Whether the worker had had this request before, and whether it seemed to remember its answer.
    is_repeat: bool
    seems_cached: bool
    # Whether the work that it saved may only have been that of setting itself up.
    may_be_set_up: bool


@dataclass(eq=False, repr=False, slots=True)
class AnswerRequest(WorkerTask[AgentResult]):
    """Have the pool's agent answer a request, with the case's fakes in place."""

    request: Request
    is_workload_member: bool
    _is_for_framework: bool = False
    _seems_cached: bool = False
    _may_be_set_up: bool = False

    @property
    def key(self) -> int:
        return self.request.key

    def as_message(self, worker: WorkerInfo) -> Wire:
        message: Wire = self.request.as_json()
        message["task"] = "answer"
        message["key"] = self.key
        if self.request.fixture:
            message |= self._fixture()
        if worker.takes_messages:
            self._is_for_framework = True
            message["messages"] = opening_messages(self.request)
        return message

    def is_plain_result(self, done: Wire) -> bool:
        return not (self._seems_cached or self._is_for_framework or "failed_import" in done)

    def read_result(self, done: Wire) -> AgentResult:
        failure = None if "value" in done else _failure_in(done)
        return AgentResult(
            done.get("value"),
            failure,
            done.get("entered"),
            self._is_for_framework,
            is_repeat="repeat" in done,
            seems_cached=self._seems_cached,
            may_be_set_up=self._may_be_set_up,
        )

    async def reply_to(self, question: Wire) -> object:
        """Note that the answer seems cached, or choose the reply to a call of a faked tool."""
        if question["type"] == "cached":
            self._seems_cached = True
            self._may_be_set_up = question["may_be_set_up"]
            return None
        from gatewright.runtime.worker.parent.canned_replies import choose_reply

        return choose_reply(self.request.tool_replies, question["name"], question["arguments"])

    def _fixture(self) -> Wire:
        """Return what a worker must know of the case's fixture, which the agent is not told."""
        request = self.request
        fixture: Wire = {}
        if request.tool_replies or request.tool_faults:
            from gatewright.runtime.worker.parent.canned_replies import describe_fakes

            # In a workload, a faked tool may be another member's.
            fixture["fakes"] = describe_fakes(request, must_find_all=not self.is_workload_member)
        # A member of a workload does not get every turn, so it goes by the conversation alone.
        if request.fixture and request.fixture.dialogue and not self.is_workload_member:
            fixture["memory"] = request.memory
        return fixture


class ToolSurvey(NamedTuple):
    """What can be faked in a Python agent."""

    fakeable: list[str]
    # The tools that it is known to have, whether they were asked about or not.
    known: list[str]


@dataclass(eq=False, repr=False)
class SurveyTools(WorkerTask[ToolSurvey]):
    """Find out which of these tools of the pool's agent can be faked, without calling it."""

    names: Sequence[str]

    def as_message(self, worker: WorkerInfo) -> Wire:
        return {"task": "survey_tools", "names": self.names}

    def read_result(self, done: Wire) -> ToolSurvey:
        survey = _value_in(done)
        return ToolSurvey(survey["found"], survey["known"])


class ToolDescription(NamedTuple):
    """What a model is told of a tool."""

    description: str | None = None
    # A JSON Schema.
    parameters: JsonValue = None


@dataclass(eq=False, repr=False)
class DescribeTool(WorkerTask[ToolDescription]):
    """Read a function's docstring, and its signature unless `parameters` are given."""

    entrypoint: str
    parameters: Mapping[str, JsonValue] | None

    def as_message(self, worker: WorkerInfo) -> Wire:
        return {"task": "describe_tool", **vars(self)}

    def read_result(self, done: Wire) -> ToolDescription:
        return ToolDescription(**_value_in(done))


class ToolResult(NamedTuple):
    """What a tool's function returned."""

    result: JsonValue
    # In a replay, the text that release 0.1.0 made of it for the model.
    text_in_0_1: str | None = None


@dataclass(eq=False, repr=False)
class CallTool(WorkerTask[ToolResult]):
    """Call a function with the arguments that a model gave."""

    entrypoint: str
    arguments: Mapping[str, JsonValue]
    # That of the trial's workspace, if it has one.
    folder: str | None
    is_replayed: bool = False

    def as_message(self, worker: WorkerInfo) -> Wire:
        return {"task": "call_tool", **vars(self)}

    def read_result(self, done: Wire) -> ToolResult:
        return ToolResult(**_value_in(done))


@dataclass(eq=False, repr=False)
class GradeTrial(WorkerTask[JsonValue]):
    """Call a scorer of the user's own."""

    entrypoint: str
    # Its keyword arguments.
    settings: Mapping[str, JsonValue]
    # The fields of a ScoredTrial and of a ScoredCase.
    trial: Mapping[str, JsonValue]
    case: Mapping[str, JsonValue]

    def as_message(self, worker: WorkerInfo) -> Wire:
        return {"task": "grade", **vars(self)}


@dataclass(eq=False, repr=False)
class HostAttachments(WorkerTask[dict[str, Attached]]):
    """Keep a trial's attachments for as long as it lasts, and report on each by its name."""

    attachments: Sequence[ResolvedAttachment]
    # Answers what they ask: for the next model call or step, and to pass one on.
    serve: Callable[[Wire], Awaitable[object]]

    def as_message(self, worker: WorkerInfo) -> Wire:
        attachments = [
            {
                "name": declared.name,
                "entrypoint": declared.entrypoint,
                "settings": declared.settings,
            }
            for declared in self.attachments
        ]
        return {"task": "host_attachments", "attachments": attachments}

    def read_result(self, done: Wire) -> dict[str, Attached]:
        reports = {}
        for report in _value_in(done):
            reports[report["name"]] = Attached(
                seconds=report["seconds"],
                totals=None if report["totals"] is None else read_usage(report["totals"]),
                calls=report["calls"],
                events=report["events"],
                rewrites=report["rewrites"],
            )
        return reports

    async def reply_to(self, question: Wire) -> object:
        return await self.serve(question)


@dataclass(eq=False, repr=False)
class ImportEntryPoint(WorkerTask[None]):
    """Import an entry point without calling it."""

    entrypoint: str

    def as_message(self, worker: WorkerInfo) -> Wire:
        return {"task": "import", "entrypoint": self.entrypoint}


def _value_in(done: Wire) -> Any:
    failure = _failure_in(done)
    if failure:
        raise failure
    return done.get("value")


def _failure_in(done: Wire) -> AgentError | Unavailable | None:
    if "error" in done:
        return AgentError("exception", done["error"])
    return outage_of(done)
