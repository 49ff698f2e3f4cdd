"""Read files of recorded traces, in any of the formats that the trace readers know."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.json_reader import read_json_values
from gatewright.compiler.readers.source import read_source
from gatewright.runtime.interface.trajectory import Trajectory
from gatewright.runtime.traces.readers import read_trajectories
from gatewright.runtime.traces.spans import has_spans
from gatewright.spec.diagnostics import Code

_CALL_LISTS = ("tool_calls", "intermediate_steps", "steps")
_TOOL_OFFERS = ("tools", "functions", "gen_ai.tool.definitions")
_MESSAGE_KEYS = frozenset({"role", "request", "call_id"})
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Trace:
    """One recorded conversation, and where it was read."""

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
    """Return the traces in these files. Raises BadInput with all that cannot be read."""
    problems = Problems()
    folder = Path(os.path.commonpath([file.parent for file in files]))
    traces: list[Trace] = []
    for file in files:
        reader = _TraceFile(file.relative_to(folder).as_posix(), problems)
        traces.extend(reader.read(file))
    problems.finish()
    return traces


class _TraceFile:
    """The reading of one file, whose traces are numbered across its JSON documents."""

    def __init__(self, name: str, problems: Problems) -> None:
        self._name = name
        self._problems = problems
        # A trace that cannot be read counts too.
        self._count = 0

    def read(self, file: Path) -> Iterator[Trace]:
        source = read_source(file, None, self._problems)
        if source is None:
            return
        documents = list(filter(None, read_json_values(source, self._problems)))
        values: list[object] = [document.value for document in documents]
        if len(documents) > 1 and _are_one_conversation(values):
            yield from self._read_document(values, documents[0].place, has_items=False)
        else:
            for value, place in documents:
                yield from self._read_document(value, place, has_items=isinstance(value, list))
        # A file that is not JSON has been reported as that.
        if not self._count and (documents or not source.text.strip()):
            hint = "export a conversation, or spans with `gen_ai` messages or tool calls"
            self._problems.error(
                Code.BAD_TRACE, source.location(0), "this file holds no trace", hint
            )

    def _read_document(self, value: object, place: Place, *, has_items: bool) -> Iterator[Trace]:
        """Yield the traces in a JSON value. `has_items` says that it is a list in the file."""
        try:
            shows_calls = _shows_calls(value)
            for record, trajectory in read_trajectories(value):
                fields = {
                    key: str(field) for key, field in record.items() if isinstance(field, str | int)
                }
                trace_place = place / self._count if has_items and record else place
                self._count += 1
                name = f"{self._name}#{self._count}"
                yield Trace(trajectory, fields, trace_place, name, shows_calls)
        except _UNREADABLE as error:
            why = error if isinstance(error, ValueError) else "its parts are of an unknown shape"
            hint = "give OpenAI, Anthropic or LangChain messages, or OpenTelemetry GenAI spans"
            self._problems.error(Code.BAD_TRACE, place, f"cannot read this trace: {why}", hint)
            self._count += 1


def _are_one_conversation(lines: list[object]) -> bool:
    """Return whether a file's lines are spans or messages, which make a trace only together."""
    return has_spans(lines) or all(map(_is_message, lines))


def _is_message(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    kind = str(value.get("type"))
    return not _MESSAGE_KEYS.isdisjoint(value) or kind == "reasoning" or kind.endswith("_call")


def _shows_calls(value: object) -> bool:
    """Return whether a record lists calls, even none, or offers tools. Text alone does neither."""
    if isinstance(value, list):
        return any(map(_shows_calls, value))
    if not isinstance(value, dict):
        return False
    if any(_is_about_calls(key, inner) for key, inner in value.items()):
        return True
    return any(map(_shows_calls, value.values()))


def _is_about_calls(key: str, value: object) -> bool:
    if key in _CALL_LISTS and isinstance(value, list):
        return True
    # OTLP has an attribute's name under `key`.
    name = value if key == "key" and isinstance(value, str) else key
    return bool(value) and (name in _TOOL_OFFERS or name.startswith("llm.request.functions."))
