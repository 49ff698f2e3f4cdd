"""Write an eval of one dialogue into a project, for `BranchingConversationBuilder`."""

import os
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from gatewright.compiler.loading.load import load_manifests
from gatewright.compiler.manifest_edits import END, as_yaml, edit_manifest
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.repository.paths import ROOT_MANIFEST, find_repository, real_path
from gatewright.compiler.resolving.dialogues import resolve_dialogue
from gatewright.spec.cases import CaseEntry
from gatewright.spec.diagnostics import BadInput, Location
from gatewright.spec.evals import EvalManifest

# Only a file that starts with this is ever replaced.
_HEADER = "# Written by BranchingConversationBuilder, which replaces it on each save.\n"


def check_case(case: Mapping[str, object]) -> None:
    """Raise ValueError if the compiler would refuse the case or its dialogue."""
    problems = Problems()
    nowhere = Place(lambda path, on_key: Location(Path()))
    try:
        dialogue = CaseEntry.model_validate(case).dialogue
        if dialogue:
            resolve_dialogue(dialogue, nowhere, None, False, problems)
        problems.finish()
    except (BadInput, ValidationError) as error:
        raise ValueError(f"the dialogue is not valid: {error}") from None


def save_eval(project_root: str, id: str, case: Mapping[str, object]) -> str:
    """Write `evals/ID.yaml`, make the project include it, and return its path.

    Raise FileExistsError if that file exists and someone else wrote it.
    """
    manifest = {"kind": "Eval", "id": id, "cases": [case]}
    EvalManifest.model_validate(manifest)
    root = real_path(Path(project_root))
    repository = find_repository(root)
    file = root / "evals" / f"{id}.yaml"
    require_inside(file, repository)
    if os.path.lexists(file) and not file.read_text("utf-8-sig").startswith(_HEADER):
        raise FileExistsError(f"{file} was not written by the builder, so it is not replaced")
    write_atomically(file, (_HEADER + as_yaml(manifest)).encode())
    _include_in_project(file, root, repository)
    return str(file)


def _include_in_project(file: Path, root: Path, repository: Path) -> None:
    """Add the file to the Project's `include` unless it is loaded already. Make one if need be."""
    root_manifest = root / ROOT_MANIFEST
    if not root_manifest.exists():
        write_atomically(root_manifest, b"kind: Project\n")
    problems = Problems()
    loaded = load_manifests(root, repository, problems)
    problems.finish()
    if file not in loaded.files:
        edits = [(("include", END), f"evals/{file.name}")]
        edit_manifest(root_manifest, "Project", None, edits)
