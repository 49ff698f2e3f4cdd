"""Find a file through which two versions of an agent, run side by side, pass answers to each other.

The two trials of a pair have the same request and seed. A cache that is keyed by both is never hit
within one run, but would give the second trial of each pair the answer of the first.
"""

import os
from collections.abc import Sequence

from gatewright.runtime.dependencies.agent_files import AgentFiles, read_unnoticed
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.targets.agent_caches.stored_answers import GivenAnswer, StoredFile


class SharedCaches:
    """The files that the agents of two open runs have used."""

    def __init__(self, one: RunSetup, other: RunSetup) -> None:
        self._root = one.root
        self._one = AgentFiles(one)
        self._other = AgentFiles(other)

    def holding(self, answers: Sequence[GivenAnswer]) -> str | None:
        """Return a file with one of these answers, if one agent wrote it and the other read it."""
        files = _passed_on(self._one, self._other) | _passed_on(self._other, self._one)
        for file in sorted(files):
            name = os.path.relpath(file, self._root).replace(os.sep, "/")
            stored = StoredFile(name, read_unnoticed(file))
            for answer in answers:
                is_echo = any(answer.opening in each.question for each in answers)
                if stored.caches(answer, is_echo):
                    return name
        return None


def _passed_on(writer: AgentFiles, reader: AgentFiles) -> set[str]:
    """Return the real paths of such files, since a copy of the repository reaches them by links."""
    written = set(map(os.path.realpath, writer.kept()))
    return written.intersection(map(os.path.realpath, reader.read())) if written else set()
