"""The files that differ between an earlier agent and a run's, and whether the agent uses each.

Git tells what changed in any language. Fingerprints correct it, since an agent may have been
measured with files that no commit has. Names start at the project's root, but an Edit's do not.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from gatewright.compiler.rendering.render import SESSIONS_FILE
from gatewright.compiler.repository.submodules import FileChange, changed_files, changed_modes
from gatewright.gates.baselines.references import Origin
from gatewright.gates.cause_result import Edit, FileUse
from gatewright.gates.comparing.comparison import Drift
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.loaded import changed_between, touched_by
from gatewright.runtime.dependencies.references import FileReferences
from gatewright.runtime.dependencies.tree import ABSENT, LARGE, PRESENT
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.runs import Run
from gatewright.spec.diagnostics import BadInput

_FILE_SURFACES = ("code", "file", "lock")
_LIKELIEST_FIRST: tuple[FileUse, ...] = ("used", "possible", "unused")
_MOST_NOT_COMPARED = 3
_STORED_FOLDERS = ("recordings/", "approvals/")


@dataclass(frozen=True)
class EarlierFiles:
    """What is known of the earlier agent's files."""

    origin: Origin
    commit: str | None
    # Whether that commit is known to have recorded its results.
    has_recorded: bool
    # Those of the run that measured it, if that is stored here.
    used_files: UsedFiles | None = None


class EditFinder:
    """Compares the working tree, in which a run was made, with an earlier agent."""

    def __init__(
        self,
        declared: DeclaredFiles,
        run: Run,
        used_files: UsedFiles,
        surfaces: Drift,
        earlier: EarlierFiles,
    ) -> None:
        self._declared = declared
        self._tree = declared.tree
        self._run = run
        self._used_files = used_files
        self._surfaces = surfaces
        self._earlier = earlier

    def edits(self, base_changes: Collection[str] | None = None) -> list[Edit]:
        """Return every edit, the likeliest first. `base_changes` are those since a base commit."""
        tree = self._tree
        edits = []
        for name, change in self._changes.items():
            file = tree.plan.name(tree.path(name))
            is_in_git = name in self._changes_in_git
            is_merged = is_in_git and base_changes is not None and file not in base_changes
            edits.append(Edit(file=file, change=change, use=self._use(name), is_merged=is_merged))
        return sorted(edits, key=_rank)

    def ignored_inputs(self) -> list[str]:
        """Return the files that the run used and git ignores, apart from surfaces."""
        states = _states_of(self._used_files, ("read", "named", "setting"))
        present = [name for name, state in states.items() if state != ABSENT]
        return sorted(self._tree.ignored(present) - self._declared.surface_files)

    def not_compared(self) -> list[str]:
        """Return a phrase for each of the first things that may have changed unseen."""
        names = list(self._surfaces.not_compared)
        if self._earlier.used_files is None:
            names += self.ignored_inputs()
        phrases = [f"`{name}`" for name in names[:_MOST_NOT_COMPARED]]
        knows_all_files = self._earlier.has_recorded or self._earlier.used_files
        if self._is_untraced and not knows_all_files:
            phrases.append("a file that the baseline has no fingerprint of")
        return phrases

    @property
    def _is_untraced(self) -> bool:
        """Return whether the agent may have read files unseen."""
        return not self._run.loaded_is_complete or self._surfaces.has_unseen_service

    @cached_property
    def _changes(self) -> dict[str, FileChange]:
        changes = self._changes_in_git | dict(self._changes_in_fingerprints())
        same = set(self._with_equal_fingerprints()) - self._changed_surface_files.keys()
        if same & changes.keys() and self._earlier.commit:
            modes = changed_modes(self._tree.plan.repository, self._earlier.commit)
            same.difference_update(map(self._tree.name_from_git, modes))
        return {
            name: change
            for name, change in changes.items()
            if name not in same and self._tree.is_inside(name) and not self._is_output(name)
        }

    @cached_property
    def _changes_in_git(self) -> dict[str, FileChange]:
        tree = self._tree
        changes: dict[str, FileChange] = {}
        if self._earlier.commit:
            with suppress(BadInput):
                changes = changed_files(tree.plan.repository, self._earlier.commit)
        # A submodule is listed beside its own files.
        folders = {name.rpartition("/")[0] for name in changes}
        names = {tree.name_from_git(name): changes[name] for name in changes.keys() - folders}
        return {name: change for name, change in names.items() if name.isprintable()}

    def _changes_in_fingerprints(self) -> Iterator[tuple[str, FileChange]]:
        for name, change in self._changed_surface_files.items():
            yield name, self._changes_in_git.get(name, change)
        before, after = self._states
        for name in changed_between(before, after):
            if not name.endswith("/"):
                yield name, _change_between(before[name], after[name])

    def _with_equal_fingerprints(self) -> Iterator[str]:
        before, after = self._states
        for name in before.keys() & after.keys():
            is_content = before[name] != PRESENT
            if is_content and before[name] == after[name] and not self._tree.is_env_file(name):
                yield name

    @cached_property
    def _states(self) -> tuple[dict[str, str], dict[str, str]]:
        """Return the fingerprints of the files that each side used, the earlier first."""
        before = dict(self._earlier.origin.loaded)
        after = dict(self._run.loaded)
        if self._earlier.used_files:
            for uses in (("possible",), ("read", "named", "setting")):
                old = _states_of(self._earlier.used_files, uses)
                new = _states_of(self._used_files, uses)
                for name in old.keys() & new.keys():
                    if not new[name].startswith(LARGE):
                        before[name] = old[name]
                        after[name] = new[name]
        return before, after

    @cached_property
    def _changed_surface_files(self) -> dict[str, FileChange]:
        """Return the files that are changed surfaces by themselves."""
        target = self._declared.target
        parts = {part.id: part for part in target.parts}
        files: dict[str, FileChange] = {}
        for change, surfaces in self._surfaces.by_change.items():
            for surface in surfaces:
                owner = target.owner_of(surface)
                prompt = parts[owner.part_id].prompts.get(owner.name)
                if owner.kind in _FILE_SURFACES:
                    name = surface.partition(":")[2]
                    # A module comes and goes with the code that imports it, and a prompt's file
                    # with the manifest that names it.
                    if change == "edited" or name in self._changes_in_git:
                        files[name] = change
                elif owner.kind == "prompt" and prompt and prompt.file and not self._has_git:
                    files[self._tree.name(prompt.file)] = "edited"
        return files

    @property
    def _has_git(self) -> bool:
        return self._earlier.commit is not None

    def _is_output(self, name: str) -> bool:
        """Return whether Gatewright or the run wrote the file, which then is no edit."""
        tree = self._tree
        if name in self._changed_surface_files:
            return False
        if tree.is_excluded(name) or name == SESSIONS_FILE or name.startswith(_STORED_FOLDERS):
            return True
        if self._used_files.is_written(name) or kinds.is_report(tree.path(name)):
            return True
        return kinds.is_log(name) and name not in self._states[1]

    def _use(self, name: str) -> FileUse:
        declared = self._declared
        if name in self._changed_surface_files or name in self._loaded_changes:
            return "used"
        if name in declared.manifests:
            return "used" if self._holds_changed_settings(name) else "unused"
        if name in declared.surface_files:
            # The comments and the layout of Python do nothing.
            is_same = any(f"{kind}:{name}" in self._run.surfaces for kind in _FILE_SURFACES)
            return "unused" if is_same else "used"
        if name in declared.settings or self._was_of_a_capability(name):
            return "possible"
        return "possible" if self._is_untraced and self._may_read(name) else "unused"

    @cached_property
    def _loaded_changes(self) -> set[str]:
        """Return the changed files that either side read, named, looked for or had in a listing."""
        inputs = _states_of(self._used_files, ("read", "named"))
        loaded = self._earlier.origin.loaded | self._run.loaded | inputs
        changes = self._changes
        return set(touched_by(changes, loaded)) - self._declared.manifests

    def _holds_changed_settings(self, manifest: str) -> bool:
        """Return whether a manifest is the target's, and a surface that it declares has changed."""
        tree = self._tree
        target = self._declared.target
        if not any(tree.plan.name(tree.path(manifest)) in part.sources for part in target.parts):
            return False
        kinds_changed = {surface.partition(":")[0] for surface in self._surfaces.names}
        return bool(kinds_changed.difference(_FILE_SURFACES)) or bool(self._surfaces.added)

    def _was_of_a_capability(self, name: str) -> bool:
        """Return whether a removed file may have been a prompt, or a part of a skill or a tool."""
        has_other_surfaces = any(
            surface.partition(":")[0] not in (*_FILE_SURFACES, "agent", "workload", "model")
            for surface in self._surfaces.names
        )
        return has_other_surfaces and self._changes[name] == "removed"

    def _may_read(self, name: str) -> bool:
        if name in self._declared.scorer_code:
            return False
        # A program may reach the code of a sibling package through a link or a build tool.
        is_of_a_sibling = name.startswith("../") and kinds.is_code(name)
        return is_of_a_sibling or self._references.may_read(name)

    @cached_property
    def _references(self) -> FileReferences:
        return self._declared.references(self._used_files.names("agent", "read"))


def _states_of(used_files: UsedFiles, uses: Collection[str]) -> dict[str, str]:
    """Return the state of each file that the agent used in one of these ways, and did not write."""
    return {
        name: state
        for (role, use, name), state in used_files.states.items()
        if role == "agent" and use in uses and not used_files.is_written(name)
    }


def _change_between(before: str, after: str) -> FileChange:
    if before == ABSENT:
        return "added"
    return "removed" if after == ABSENT else "edited"


def _rank(edit: Edit) -> tuple[object, ...]:
    """Put the change's own edits before merged ones, and those that cannot matter last."""
    return edit.use == "unused", edit.is_merged, _LIKELIEST_FIRST.index(edit.use), edit.file
