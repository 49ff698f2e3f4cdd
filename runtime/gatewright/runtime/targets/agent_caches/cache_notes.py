"""What one run tells the next about the files in which the agent has stored answers."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from gatewright.compiler.repository.files import make_ignored_folder, write_atomically
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.hooks.gatewright_files import stamp_of
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint


@dataclass
class CacheNotes:
    """The files that hold each answer, by its name, and the version of the agent that gave it."""

    # The answers that the agent gave as it is now, and those of its other versions.
    current: dict[str, list[str]] = field(default_factory=dict)
    outdated: dict[str, list[str]] = field(default_factory=dict)
    # Those of the answers that took a model call when they were stored.
    from_model: list[str] = field(default_factory=list)
    # The files that are a cache even if they are written every time.
    rewritten: list[str] = field(default_factory=list)
    # The other files that the current answers rest on, and a fingerprint of those and the surfaces.
    inputs: list[str] = field(default_factory=list)
    version: str = ""

    @classmethod
    def read(cls, setup: RunSetup) -> "CacheNotes":
        """Return the notes on this agent, as they apply to its files today."""
        try:
            notes = cls(**json.loads(_notes_file(setup).read_bytes()))
            notes.current = _existing(notes.current)
            notes.outdated = _existing(notes.outdated)
            stored = notes.current | notes.outdated
            notes.from_model = [name for name in notes.from_model if name in stored]
            notes.rewritten = list(filter(os.path.exists, notes.rewritten))
            if notes.current and notes.version != _version(setup, notes.inputs):
                return cls(outdated=stored, from_model=notes.from_model, rewritten=notes.rewritten)
        except (OSError, ValueError, TypeError, AttributeError):
            return cls()
        return notes

    def files(self) -> set[str]:
        """Return all the files that hold answers."""
        return {file for files in (self.current | self.outdated).values() for file in files}

    def save(self, setup: RunSetup) -> None:
        """Store the notes, unless someone else wrote to the agent's files during the run."""
        used_files = (UsedFiles.read(setup.run_folder) if setup.run_folder else None) or UsedFiles()
        if used_files.sound_trials is not None:
            return
        used = used_files.names("agent", "read", "named", "setting", "possible").union(self.inputs)
        used -= {os.path.relpath(file, setup.root) for file in self.files()}
        self.inputs = sorted(name for name in used if not used_files.is_written(name))
        file = _notes_file(setup)
        with suppress(OSError):
            self.version = _version(setup, self.inputs)
            make_ignored_folder(file.parent.parent)
            file.parent.mkdir(exist_ok=True)
            write_atomically(file, json.dumps(asdict(self)).encode())


def _notes_file(setup: RunSetup) -> Path:
    return setup.root / ".gatewright" / "answer-files" / f"{setup.target.id}.json"


def _existing(answers: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return the answers whose files have not been deleted."""
    return {name: files for name, files in answers.items() if any(map(os.path.exists, files))}


def _version(setup: RunSetup, inputs: list[str]) -> str:
    surfaces = read_surfaces(setup.target, setup.root, setup.repository or setup.root)
    stamps = [stamp_of(f"{setup.root}/{name}") for name in inputs]
    variables = [os.getenv(name) for name in setup.target.settings.required_env]
    return fingerprint([surfaces.fingerprints, stamps, variables])
