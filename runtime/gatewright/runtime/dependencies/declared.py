"""The files that a target and an eval declare, as they lie in a working tree."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Case, Eval, Target
from gatewright.compiler.repository.fixture_files import Fixture
from gatewright.compiler.repository.modules import is_python
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.references import FileReferences, texts_of
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.hooks.gatewright_files import runs_hooks
from gatewright.runtime.records.surfaces import Surfaces, read_surfaces
from gatewright.spec.workspaces import from_project_root


@dataclass(frozen=True)
class DeclaredFiles:
    """What can be known of the files of a target and an eval before anything runs."""

    tree: WorkingTree
    target: Target
    eval: Eval
    surfaces: Surfaces

    @classmethod
    def of(cls, tree: WorkingTree, target: Target, eval: Eval) -> "DeclaredFiles":
        """Read the target's surfaces, and return the files that it and the eval declare."""
        return cls(tree, target, eval, read_surfaces(target, tree.root, tree.plan.repository))

    @cached_property
    def surface_files(self) -> set[str]:
        """Return the files that the target's surfaces are read from."""
        return set(map(self.tree.name, self.surfaces.files))

    @cached_property
    def scorer_code(self) -> set[str]:
        """Return the modules of the user's own scorers."""
        return {self.tree.name(file) for files in self.eval.code.values() for file in files}

    @cached_property
    def manifests(self) -> set[str]:
        """Return the project's manifests."""
        return set(map(self.tree.name, self.tree.plan.manifest_files))

    @cached_property
    def instructions(self) -> set[str]:
        """Return the code and the prompts, which unlike a memory are not a run's to rewrite."""
        prompts = [prompt for part in self.target.parts for prompt in part.prompts.values()]
        names = {self.tree.name(prompt.file) for prompt in prompts if prompt.file}
        return names | self.scorer_code | set(filter(kinds.is_code, self.surface_files))

    @cached_property
    def settings(self) -> set[str]:
        """Return the dependency files and the env files that apply to the target."""
        installed_from = {file for install in self.target.installs for file in install.files}
        return self.tree.settings(self.surfaces.files).union(map(self.tree.name, installed_from))

    @cached_property
    def all_files(self) -> list[str]:
        """Return every file of the repository that is no tool's, and in no fixture of the eval."""
        files = self.tree.walk(self.tree.name(self.tree.plan.repository))
        return [name for name in files if name not in self._fixture_files]

    @cached_property
    def commands(self) -> list[Sequence[str]]:
        """Return the commands that Gatewright starts for the target, as from the project's root."""
        commands = []
        for part in self.target.parts:
            commands.append(part.settings.command)
            if part.traits.is_model_loop:
                commands += [server.command or () for server in part.enabled("mcp")]
        return [list(map(from_project_root, command)) for command in commands if command]

    @property
    def starts_untraced_programs(self) -> bool:
        """Return whether one of its commands is surely not run by a Python that logs its files."""
        return not all(map(self._runs_hooks, self.commands))

    def references(
        self, more_sources: Iterable[str] = (), more_texts: Iterable[str] = ()
    ) -> FileReferences:
        """Return what the target's commands and code name."""
        sources = self.surface_files.union(more_sources)
        if any(command[0] in kinds.SCRIPT_RUNNERS for command in self.commands):
            sources |= {"package.json", "Makefile", "justfile"}
        texts = [*texts_of(self.target, self.eval), *more_texts]
        return FileReferences(self.tree, sources, texts, self.all_files)

    def surfaces_without(self, is_written: Callable[[str], bool]) -> dict[str, str]:
        """Return the fingerprints of the surfaces, leaving out the data files that a run wrote."""
        written = filter(is_written, self.surface_files - self.instructions)
        left_out = set(map(self.tree.path, written))
        if not left_out:
            return self.surfaces.fingerprints

        def kept(files: Iterable[Path]) -> tuple[Path, ...]:
            return tuple(file for file in files if file not in left_out)

        def without_files(part: Target) -> Target:
            capabilities = tuple(
                replace(each, files=kept(each.files)) for each in part.capabilities
            )
            return replace(
                part,
                files=kept(part.files),
                entry_files=kept(part.entry_files),
                capabilities=capabilities,
            )

        target = self.target.with_parts(without_files)
        return read_surfaces(target, self.tree.root, self.tree.plan.repository).fingerprints

    @cached_property
    def _fixture_files(self) -> set[str]:
        """Return the files of which trials get copies. The cases' fingerprints stand for them."""
        fixtures = {
            (fixture.folder, fixture.fingerprint): fixture
            for case in self.eval.cases
            for fixture in _fixtures_of(case)
        }
        agents_places = {folder for file in self.surfaces.files for folder in file.parents}
        agents_places.update([self.tree.root, *self.tree.root.parents])
        names: set[str] = set()
        for fixture in fixtures.values():
            # An agent may read the originals in a fixture that it lives in.
            if fixture.folder not in agents_places:
                folder = self.tree.name(fixture.folder)
                names.update(f"{folder}/{entry.name}" for entry in fixture.entries)
        return names

    def _runs_hooks(self, command: Sequence[str]) -> bool:
        program = command[0]
        return runs_hooks(command) or ("/" in program and is_python(self.tree.root / program))


def _fixtures_of(case: Case) -> Iterator[Fixture]:
    """Yield what is copied into a case's workspace, before the agent and after it."""
    if case.workspace:
        yield from case.workspace.fixtures
    yield from (inspection.hidden for inspection in case.inspections if inspection.hidden)
