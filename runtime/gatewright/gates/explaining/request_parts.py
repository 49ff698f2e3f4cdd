"""A model call as named parts, in the form in which two trials' calls are compared."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import groupby

from gatewright.compiler.plan import Plan, Target
from gatewright.runtime.gateway.recording.chosen_ids import ChosenIds
from gatewright.runtime.gateway.recording.clock import RunClock
from gatewright.runtime.gateway.recording.coding_requests import steady_output, steady_prompt
from gatewright.runtime.gateway.recording.matching import MarkedRequest, as_text
from gatewright.runtime.gateway.recording.volatile import find_volatile_values
from gatewright.runtime.records.conversation import Entry, ModelCall
from gatewright.runtime.records.runs import Run

# The text of each part by its name, such as `the system prompt`.
Parts = dict[str, str]

_MODEL = "the model"
_MESSAGE_NAME = re.compile(r"message \d+\)?$")
# An old agent runs from a copy of the repository, whose path may be in its requests.
_COPY_OF_REPOSITORY = re.compile(r"(?<![\w./-])/[\w./-]{0,200}?/gatewright-\w{8}/tree\b")


class RequestReader:
    """Reads the requests of one gate's trials, and knows which values a new one made afresh."""

    def __init__(self, plan: Plan, target: Target, run: Run) -> None:
        self._plan = plan
        self._target = target
        self._started = run.started.timestamp()
        self._is_coding_agent = any(part.settings.program for part in target.parts)

    def parts_of(self, call: ModelCall) -> Parts:
        """Return the parts of a request, the most general first."""
        parts = {_MODEL: call.model, "the system prompt": call.system_prompt}
        for tool in call.tools:
            parts[f"the description of tool `{tool.name}`"] = tool.description
            parts[f"the schema of tool `{tool.name}`"] = as_text(tool.parameters)
        for name, value in call.settings.items():
            # Each trial has a seed of its own.
            if name != "seed":
                parts[f"the setting `{name}`"] = as_text(value)
        for number, entry in enumerate(_in_fixed_order(call.messages), start=1):
            parts[_name_of(entry, number)] = self._text_of(entry)
        return {name: self._steady(text) for name, text in parts.items()}

    def marked_as_earlier(self, parts: Parts) -> MarkedRequest:
        """Return an earlier trial's parts. Any date or id may have been fresh when it ran."""
        values = {value.text for text in parts.values() for value in find_volatile_values(text)}
        return MarkedRequest(parts, values, ())

    def marked_as_new(self, parts: Mapping[str, str]) -> MarkedRequest:
        """Return a new trial's parts, with its times and the ids that nobody chose as fresh."""
        fresh: set[str] = set()
        for name, text in parts.items():
            values = [] if name == _MODEL else find_volatile_values(text)
            fresh.update(self._clock.current_texts(values, text))
            drawn = (value.text for value in values if value.is_unique)
            fresh.update(text for text in drawn if text not in self._chosen_ids)
        return MarkedRequest(parts, fresh, ())

    def _text_of(self, entry: Entry) -> str:
        is_output_of_a_program = self._is_coding_agent and entry.role == "result"
        return steady_output(entry.text) if is_output_of_a_program else entry.text

    def _steady(self, text: str) -> str:
        if self._is_coding_agent:
            text = steady_prompt(text)
        if "/gatewright-" not in text:
            return text
        return _COPY_OF_REPOSITORY.sub(lambda _: str(self._plan.repository), text)

    @cached_property
    def _clock(self) -> RunClock:
        prompts = [prompt.text for part in self._target.parts for prompt in part.prompts.values()]
        return RunClock(self._started, prompts)

    @cached_property
    def _chosen_ids(self) -> ChosenIds:
        return ChosenIds(self._plan.root, self._target.settings.env, self._started)


def is_message(part: str) -> bool:
    """Return whether a part is of the conversation, and not of how the model is set up."""
    return bool(_MESSAGE_NAME.search(part))


def _in_fixed_order(messages: list[Entry]) -> Iterator[Entry]:
    """Sort adjacent results by their tools, since calls that run side by side end in any order."""
    for role, entries in groupby(messages, lambda entry: entry.role):
        if role == "result":
            yield from sorted(entries, key=lambda entry: entry.tool or "")
        else:
            yield from entries


def _name_of(entry: Entry, number: int) -> str:
    if entry.role in ("call", "result"):
        tool = f"tool `{entry.tool}`" if entry.tool else "a tool"
        return f"the {entry.role} of {tool} (message {number})"
    return f"the {entry.role}'s message {number}"
