"""Tell the values that a run made from those that it was given."""

import time
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from gatewright.compiler.repository.modules import local_modules
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.recording.chosen_ids import ChosenIds
from gatewright.runtime.gateway.recording.clock import RunClock
from gatewright.runtime.gateway.recording.matching import MarkedRequest, compared_texts
from gatewright.runtime.gateway.recording.volatile import find_volatile_values
from gatewright.runtime.gateway.routing.variables import AZURE_VARIABLES
from gatewright.runtime.records.surfaces import declared_files, entry_files
from gatewright.runtime.setup.environment import model_key_names, own_variables
from gatewright.runtime.setup.keys import SHORTEST_KEY
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint

# The lengths to which agents cut a hash or a UUID.
_SHORTENED_LENGTHS = (6, 7, 8, 10, 12, 13, 16)


class ValueOrigins:
    """What every trial of a run is given: the agent's prompts, code, files and settings."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._started = time.time()
        if setup.is_incremental:
            self._chosen_ids.read_now()

    def mark(self, body: object, trial_values: frozenset[str]) -> MarkedRequest:
        """Return a request with its fresh values. `trial_values` are those given to its trial."""
        # These are dicts, since a recording lists the values in the order of the request.
        fresh: dict[str, None] = {}
        given: dict[str, None] = {}
        for text in compared_texts(body):
            values = find_volatile_values(text)
            if not values:
                continue
            current_texts = self._clock.current_texts(values, text)
            for value in values:
                spelling = value.text.lower()
                is_given = spelling in trial_values or spelling in self._values_in_agent
                if value.text in current_texts:
                    fresh[value.text] = None
                    if is_given:
                        given[value.text] = None
                elif value.is_unique and not is_given:
                    fresh[value.text] = None
        return MarkedRequest(body, fresh, given)

    def drawn_values(self, text: str, trial_values: frozenset[str]) -> list[str]:
        """Return the fresh values in a header, apart from the ids that somebody chose."""
        return list(self.without_chosen_ids(self.mark(text, trial_values)).fresh)

    def without_chosen_ids(self, request: MarkedRequest) -> MarkedRequest:
        """Return a request in which no id of the project's, or of a model's, counts as fresh."""
        body = request.body
        model = str(body.get("model")) if isinstance(body, Mapping) else ""
        fresh = [
            value
            for value in request.fresh
            if not (_is_id(value) and (value in model or value in self._chosen_ids))
        ]
        return request._replace(fresh=dict.fromkeys(fresh))

    def variables_holding(self, key: str) -> list[str]:
        """Return the names of the variables that hold a key which the agent sent to a model."""
        if len(key) < SHORTEST_KEY:
            return []
        return [name for name, value in self._variables.items() if value.strip() == key]

    def is_read_by_agent(self, variable: str) -> bool:
        """Return whether the agent declares a variable, or names it in its code or files."""
        if variable in self._setup.target.secrets:
            return True
        return any(variable in text for text in self._agent_texts)

    @cached_property
    def client_variables(self) -> list[str]:
        """Return the names of the keys and endpoints that the agent's clients may need."""
        environments = [self._variables]
        for member in self._setup.target.parts[1:]:
            environments.append(own_variables(self._setup.for_member(member)))
        names: set[str] = set()
        for variables in environments:
            names |= model_key_names(self._setup, variables)
            names |= AZURE_VARIABLES & variables.keys()
        return sorted(names)

    @cached_property
    def _clock(self) -> RunClock:
        return RunClock(self._started, [*self._agent_texts, *self._variables.values()])

    @cached_property
    def _values_in_agent(self) -> frozenset[str]:
        return value_spellings(self._agent_texts)

    @cached_property
    def _chosen_ids(self) -> ChosenIds:
        return ChosenIds(self._setup.root, self._variables, self._started)

    @cached_property
    def _agent_texts(self) -> list[str]:
        """Return the text of the agent's prompts, settings, code and declared files."""
        target = self._setup.target
        root = self._setup.root
        texts = []
        files = local_modules(entry_files(target), root, root)
        for part in target.parts:
            texts += [prompt.text for prompt in part.prompts.values()]
            texts += compared_texts([part.settings.written, part.settings.env])
            files += declared_files(part)
        texts += [_text_of_file(file) for file in dict.fromkeys(files)]
        return texts

    @cached_property
    def _variables(self) -> dict[str, str]:
        return own_variables(self._setup)


def values_in_case(request: Request) -> frozenset[str]:
    """Return the values in a case's input, dialogue, faked replies and files."""
    values = value_spellings(texts_of_request(request))
    for file in request.files:
        values |= _values_in_file(file.path, file.fingerprint)
    return values


def fingerprint_of_case(request: Request) -> str:
    """Return a fingerprint of all that a case gives the agent, its binary files included."""
    file_fingerprints = [file.fingerprint for file in request.files]
    return fingerprint(texts_of_request(request) + file_fingerprints)


def value_spellings(texts: Iterable[str]) -> frozenset[str]:
    """Return the values in these texts, in lower case and also as an agent may shorten them."""
    spellings = set()
    for text in texts:
        for value in find_volatile_values(text):
            spellings.add(value.text.lower())
    spellings |= {spelling.replace("-", "") for spelling in spellings}
    for spelling in list(spellings):
        spellings.update(spelling[:length] for length in _SHORTENED_LENGTHS)
    return frozenset(spellings)


def texts_of_request(request: Request) -> list[str]:
    """Return the texts that a case gives the agent, apart from those in its files."""
    texts = [*compared_texts(request.input), *compared_texts(request.turns)]
    texts += [file.name for file in request.files]
    fixture = request.fixture
    if fixture:
        for part in (fixture.dialogue, *fixture.tool_replies, *fixture.tool_faults):
            if part:
                texts += compared_texts(part.model_dump(mode="json"))
    return texts


def _is_id(value: str) -> bool:
    """Return whether a fresh value is an id, and no time or path."""
    return all(found.kind == "id" for found in find_volatile_values(value))


@lru_cache(maxsize=256)
def _values_in_file(file: Path, version: str) -> frozenset[str]:
    """Return the values in a file. `version` only keeps an edited file out of the cache."""
    return value_spellings([_text_of_file(file)])


def _text_of_file(file: Path) -> str:
    try:
        return file.read_text("utf-8", errors="replace")
    except OSError:
        return ""
