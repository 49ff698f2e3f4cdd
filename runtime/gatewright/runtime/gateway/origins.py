"""Tell the values that a run made from those that it was given."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from gatewright.compiler.repository.modules import local_modules
from gatewright.runtime.contract.request import Request
from gatewright.runtime.gateway.matching import Marked, texts_in
from gatewright.runtime.gateway.routes import AZURE_VARIABLES
from gatewright.runtime.gateway.volatile import Clock, values_in
from gatewright.runtime.records.surfaces import declared_files, entry_files
from gatewright.runtime.setup.environment import model_key_names, own_variables
from gatewright.runtime.setup.keys import SHORTEST_KEY
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint

# The lengths to which agents cut a hash or a UUID.
_SHORTENED = (6, 7, 8, 10, 12, 13, 16)


class Origins:
    """What every trial of a run is given: the agent's prompts, code, files and settings."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._started = time.time()

    def mark(self, body: object, given_to_trial: frozenset[str]) -> Marked:
        """Return a request with its fresh values. `given_to_trial` are those of the case."""
        fresh: dict[str, None] = {}
        given: dict[str, None] = {}
        for text in texts_in(body):
            values = values_in(text)
            current = self._clock.current(values, text) if values else set()
            for value in values:
                name = value.text.lower()
                is_given = name in given_to_trial or name in self._given_to_run
                if value.text in current or (value.is_unique and not is_given):
                    fresh[value.text] = None
                if value.text in current and is_given:
                    given[value.text] = None
        return Marked(body, fresh, given)

    @cached_property
    def client_variables(self) -> list[str]:
        """Return the names of the keys and endpoints that the agent's clients may need."""
        members = map(self._setup.for_member, self._setup.target.parts[1:])
        names: set[str] = set()
        for variables in (self._variables, *map(own_variables, members)):
            names |= model_key_names(self._setup, variables) | (AZURE_VARIABLES & variables.keys())
        return sorted(names)

    @cached_property
    def _clock(self) -> Clock:
        return Clock(self._started, [*self._agent_texts, *self._variables.values()])

    @cached_property
    def _given_to_run(self) -> frozenset[str]:
        return values_of(self._agent_texts)

    @cached_property
    def _agent_texts(self) -> list[str]:
        target, root = self._setup.target, self._setup.root
        texts = []
        files = local_modules(entry_files(target), root, root)
        for part in target.parts:
            texts += [prompt.text for prompt in part.prompts.values()]
            texts += texts_in([part.settings.written, part.settings.env])
            files += declared_files(part)
        return [*texts, *map(_text_of_file, dict.fromkeys(files))]

    def variables_holding(self, key: str) -> list[str]:
        """Return the names of the variables that hold a key which the agent sent to a model."""
        if len(key) < SHORTEST_KEY:
            return []
        return [name for name, value in self._variables.items() if value.strip() == key]

    @cached_property
    def _variables(self) -> dict[str, str]:
        return own_variables(self._setup)


def given_by_case(request: Request) -> frozenset[str]:
    """Return the values in a case's input, dialogue, faked replies and files."""
    in_files = (_values_in_file(file.path, file.fingerprint) for file in request.files)
    return values_of(_texts_of_case(request)).union(*in_files)


def fingerprint_of_case(request: Request) -> str:
    """Return a fingerprint of the same, which also covers what cannot be read in a file."""
    return fingerprint([*_texts_of_case(request), *(file.fingerprint for file in request.files)])


def _texts_of_case(request: Request) -> list[str]:
    texts = [*texts_in(request.input), *texts_in(request.turns)]
    texts += [file.name for file in request.files]
    if request.setting:
        parts = [
            request.setting.dialogue,
            *request.setting.tool_replies,
            *request.setting.tool_faults,
        ]
        texts += [text for part in parts if part for text in texts_in(part.model_dump(mode="json"))]
    return texts


def values_of(texts: Iterable[str]) -> frozenset[str]:
    """Return the values in these texts, in lower case and also as an agent may shorten them."""
    found = {value.text.lower() for text in texts for value in values_in(text)}
    found |= {value.replace("-", "") for value in found}
    return frozenset(found | {value[:length] for value in found for length in _SHORTENED})


@lru_cache(maxsize=256)
def _values_in_file(file: Path, version: str) -> frozenset[str]:
    return values_of([_text_of_file(file)])


def _text_of_file(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", errors="replace")
    return ""
