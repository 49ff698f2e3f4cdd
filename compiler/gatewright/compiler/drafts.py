"""Write new manifests into a project, and have it include them."""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.manifest_edits import END, Edit, as_yaml, edit_manifest
from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.scaffold import project_text
from gatewright.compiler.repository.files import require_inside, write_new
from gatewright.compiler.repository.origin import running_source
from gatewright.compiler.repository.paths import ROOT_MANIFEST, relative_path
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

# A manifest or a case, as it will be written.
DraftMapping = dict[str, object]

# An id may have 64 characters, so this leaves room for a number.
_LONGEST_ID_STEM = 60


def as_id(text: str, taken: Collection[str] = ()) -> str:
    """Return a valid id that is not taken and is as close to the text as can be."""
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("-._")[:_LONGEST_ID_STEM] or "unnamed"
    taken_ids = {id.casefold() for id in taken}
    candidate = stem
    number = 1
    while candidate.casefold() in taken_ids:
        number += 1
        candidate = f"{stem}-{number}"
    return candidate


def without_empty_values(mapping: Mapping[str, object]) -> DraftMapping:
    """Return the mapping without the keys whose value is None or empty."""
    return {key: value for key, value in mapping.items() if value not in (None, "", [], {})}


def as_json_lines(cases: Iterable[object]) -> str:
    """Return the cases as the text of a JSON Lines file."""
    return "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)


@dataclass
class Drafts:
    """New files for a project, which are gathered first and then written all at once."""

    plan: Plan
    # The text of each file, be it manifests or anything else.
    files: dict[Path, str] = field(default_factory=dict)
    # What is to be added to the Project's `env_files`.
    env_files: list[str] = field(default_factory=list)
    # The hint for an id that the project has already.
    taken_id_hint: str = "remove it, or choose another id"
    _manifest_files: list[Path] = field(default_factory=list)

    def add(self, file: Path | str, *manifests: DraftMapping, heading: str = "") -> None:
        """Add a file of manifests, named from the project's root, with a comment as its heading.

        Raise BadInput if the project has one of their ids already.
        """
        for manifest in manifests:
            self._require_free_id(str(manifest["kind"]), str(manifest["id"]))
        comment = "".join(f"# {line}\n" for line in heading.splitlines())
        path = self.plan.root / file
        self.files[path] = comment + "---\n".join(as_yaml(manifest) for manifest in manifests)
        self._manifest_files.append(path)

    def path(self, file: Path, folder: str = ".") -> str:
        """Return how a manifest in that folder of the project names the file."""
        return relative_path(file, self.plan.root / folder).removeprefix("./")

    def write(self) -> list[Path]:
        """Write all the files or none, and return them. A file that exists is never replaced."""
        plan = self.plan
        for file in self.files:
            _require_new(file, plan.repository)
        for file, text in self.files.items():
            write_new(file, text)
        written = list(self.files)

        root_manifest = plan.root / ROOT_MANIFEST
        if not root_manifest.exists():
            source = running_source(plan.root, plan.repository)
            write_new(root_manifest, project_text(plan.root, source))
            written.append(root_manifest)

        edits = self._project_edits()
        if edits:
            try:
                edit_manifest(root_manifest, "Project", None, edits)
            except BadInput:
                for file in written:
                    file.unlink()
                raise
        return written

    def _require_free_id(self, kind: str, id: str) -> None:
        if any(taken.casefold() == id.casefold() for taken in self._ids_of_kind(kind)):
            message = f"the project has the {kind} `{id}` already"
            raise BadInput(Diagnostic(Code.DUPLICATE_ID, message, self.taken_id_hint))

    def _ids_of_kind(self, kind: str) -> Iterable[str]:
        match kind:
            case "Eval":
                return self.plan.evals
            case "Gate":
                return self.plan.gates
            case "Brief":
                return [brief.manifest.id for brief in self.plan.manifests.briefs]
            case _:
                return self.plan.targets

    def _project_edits(self) -> list[Edit]:
        """Return the edits that add the new files to the Project's `include` and `env_files`."""
        project = self.plan.manifests.project
        included = _included_paths(self.plan.root, project.manifest.include if project else [])
        known_env_files = project.manifest.env_files if project else []
        edits: list[Edit] = []
        for file in self._manifest_files:
            if included.isdisjoint([file, *file.parents]):
                edits.append((("include", END), self.path(file)))
        for name in self.env_files:
            if name not in known_env_files:
                edits.append((("env_files", END), name))
        return edits


def _require_new(file: Path, repository: Path) -> None:
    require_inside(file, repository)
    if os.path.lexists(file):
        hint = "move it away, and try again"
        raise BadInput(Diagnostic(Code.FOREIGN_FILE, f"`{file.name}` exists", hint, Location(file)))


def _included_paths(root: Path, patterns: Iterable[str]) -> set[Path]:
    """Return the files and folders inside the project that the patterns match."""
    paths: set[Path] = set()
    for pattern in patterns:
        if not pattern.startswith(".."):
            paths.update(root.glob(pattern))
    return paths
