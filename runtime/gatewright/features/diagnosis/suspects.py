"""The edits that a blame can put back: changed surfaces, and any other changed file."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from gatewright.features.diagnosis.reverting import Reverter, Suspect
from gatewright.features.diagnosis.versions import TargetHistory, TargetVersion
from gatewright.gates.baselines.references import Origin
from gatewright.gates.cause_result import Edit
from gatewright.gates.comparing.comparison import Drift
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.records.locks import LOCK_PREFIX
from gatewright.runtime.running.copies import read_if_present

# The beginnings of the names of surfaces that cannot be put back.
_IRREVERSIBLE = ("pack:", "traces")
_FILE_SURFACES = ("code:", "file:")


class SuspectFinder:
    """Turns what has changed into suspects, each with the version that holds its old form."""

    def __init__(
        self, declared: DeclaredFiles, history: TargetHistory, reverter: Reverter, origin: Origin
    ) -> None:
        self._declared = declared
        self._tree = declared.tree
        self._history = history
        self._reverter = reverter
        self._origin = origin

    def find(self, drift: Drift, edits: Sequence[Edit], commit: str | None) -> list[Suspect]:
        """Return the suspects in the order in which a search puts them back.

        `edits` are the files that differ from `commit`.
        """
        suspects = list(self._of_surfaces(drift, edits))
        covered = {file for suspect in suspects for file in suspect.files}
        version = self._history.version_at(commit) if commit and edits else None
        for edit in edits:
            if edit.renamed_from and version:
                suspects += self._of_rename(edit, edit.renamed_from, version, covered)
            elif edit.file not in covered and self._is_plain_file(edit):
                suspects.append(self._of_file(edit, version))
        return sorted(suspects, key=_place_in_search)

    def _of_surfaces(self, drift: Drift, edits: Sequence[Edit]) -> Iterator[Suspect]:
        for change, surfaces in drift.by_change.items():
            for surface in surfaces:
                # A module also joins and leaves the surfaces with the code that imports it.
                is_gone = change == "removed" and not self._path_of(surface).exists()
                if surface.startswith("code:") and change != "edited" and not is_gone:
                    continue
                version = None
                if not surface.startswith(_IRREVERSIBLE):
                    version = self._history.version_with(
                        surface, self._origin.surfaces.get(surface)
                    )
                files = self._files_of(surface, version, edits)
                is_file = surface.startswith(_FILE_SURFACES)
                yield Suspect(surface, change if is_file else "edited", files, version)

    def _files_of(
        self, surface: str, version: TargetVersion | None, edits: Sequence[Edit]
    ) -> tuple[str, ...]:
        """Return the changed files that hold a surface."""
        plan = self._tree.plan
        if surface.startswith((*_FILE_SURFACES, LOCK_PREFIX)):
            return (plan.name(self._path_of(surface)),)
        own = self._reverter.files_of(surface, version) if version else set()
        files = [edit.file for edit in edits if edit.file in own]
        manifests = set(map(plan.name, plan.manifest_files))
        settings = [edit.file for edit in edits if edit.file in manifests and edit.use == "used"]
        return tuple(files or settings)

    def _is_plain_file(self, edit: Edit) -> bool:
        """Return whether a file may be the agent's, and can be put back with no manifest's help."""
        declared = self._declared
        name = self._tree.name_from_git(edit.file)
        if name in declared.manifests or not self._reverter.has_own_copy_of(edit.file):
            return False
        if name in declared.surface_files:
            is_new_module = f"code:{name}" not in self._origin.surfaces and name.endswith(".py")
            return is_new_module and name not in self._named_by_manifest
        is_of_the_eval = name in declared.scorer_code or self._tree.is_declaration(name)
        return edit.use == "used" or not is_of_the_eval

    def _of_file(self, edit: Edit, version: TargetVersion | None) -> Suspect:
        if version and not self._has_old_form(edit, version):
            version = None
        surface = self._surface_for(edit.file)
        # A list of dependencies acts through its lock, unless the agent itself reads it.
        is_locked = edit.use == "possible" and edit.file in self._behind_locks
        is_likely = edit.use != "unused" and not is_locked
        return Suspect(surface, edit.change, (edit.file,), version, is_likely)

    def _of_rename(
        self, edit: Edit, old_name: str, version: TargetVersion, covered: set[str]
    ) -> Iterator[Suspect]:
        """Yield the loss of the old name, the coming of the new one, and any edit on the way."""
        removal = Edit(file=old_name, change="removed", use=edit.use)
        for half in (removal, edit):
            if half.file not in covered and self._is_plain_file(half):
                yield self._of_file(half, version)
        old_file = version.plan.repository / old_name
        is_edited = read_if_present(old_file) != self._content_now(edit.file)
        if is_edited and self._is_plain_file(edit):
            surface = self._surface_for(edit.file)
            is_likely = edit.use != "unused"
            yield Suspect(surface, "edited", (edit.file,), version, is_likely, old_file)

    def _has_old_form(self, edit: Edit, version: TargetVersion) -> bool:
        """Return False for a file that git ignores, or that was measured as no commit has it."""
        old_file = version.plan.repository / edit.file
        if edit.change != "added" and not (old_file.is_file() or old_file.is_symlink()):
            return False
        if read_if_present(old_file) != self._content_now(edit.file):
            return True
        new_file = self._tree.plan.repository / edit.file
        return old_file.is_file() and old_file.lstat().st_mode != new_file.lstat().st_mode

    def _content_now(self, file: str) -> bytes | None:
        return read_if_present(self._tree.plan.repository / file)

    def _surface_for(self, file: str) -> str:
        """Return the name that a file has as a surface, or would if the manifest listed it."""
        name = self._tree.name_from_git(file)
        is_module = f"code:{name}" in self._declared.surfaces.fingerprints
        return f"code:{name}" if is_module else f"file:{name}"

    def _path_of(self, surface: str) -> Path:
        return self._tree.path(surface.partition(":")[2])

    @cached_property
    def _behind_locks(self) -> set[str]:
        installs = [install for install in self._declared.target.installs if install.lock]
        return {self._tree.plan.name(file) for install in installs for file in install.files}

    @cached_property
    def _named_by_manifest(self) -> set[str]:
        """Return the files that the target cannot be loaded without."""
        target = self._declared.target
        files = [file for attachment in target.attachments for file in attachment.files]
        for part in target.parts:
            files += [*part.entry_files, *part.files]
            files += [file for capability in part.capabilities for file in capability.files]
        return set(map(self._tree.name, files))


def _place_in_search(suspect: Suspect) -> tuple[object, ...]:
    """Order the suspects so that putting back the first few seldom leaves a file missing.

    Removed files come back before the code that needs them, and added ones go after it.
    """
    phase = ("removed", "edited", "added").index(suspect.change)
    return phase, not suspect.is_likely, suspect.surface.startswith(LOCK_PREFIX), suspect.surface
