"""Find the skills that a coding agent is given."""

from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.definitions.definition import SKILL_FILE, read_definition
from gatewright.compiler.definitions.furnishing.files import (
    EVALS_NAMES,
    ProjectFiles,
    as_folder_name,
    placed,
)
from gatewright.compiler.definitions.library import skill_files
from gatewright.compiler.plan.capabilities import Furnishing, ResolvedCapability
from gatewright.compiler.problems import Problems

_USUAL_NAMES = (SKILL_FILE, "assets", "references", "scripts")
# skill-creator keeps its runs, and older copies of a skill, in a folder beside it.
_RUNS_SUFFIX = "-workspace"


def skills_in(root: Path, project: ProjectFiles) -> Iterator[Path]:
    """Yield the SKILL.md of each skill under a root, but none that is a part of another skill."""
    project.note(root)
    folders: set[Path] = set()
    for file in skill_files(root):
        way = file.parent.relative_to(root).parts
        is_aside = any(name in EVALS_NAMES or name.startswith(".") for name in way)
        is_aside = is_aside or any(name.endswith(_RUNS_SUFFIX) for name in way[:-1])
        if not is_aside and folders.isdisjoint(file.parents) and project.has(file):
            folders.add(file.parent)
            yield file


def read_skill(
    file: Path, parent_place: str, project: ProjectFiles, name: str | None = None
) -> ResolvedCapability:
    """Return the skill of a Markdown file, with its folder put into `parent_place`.

    `name` is the one that a manifest gives it.
    """
    # What is wrong with it is for `lint` to say, and for the program to put up with.
    definition = read_definition(file, None, Problems())
    declared_name = definition.text("name") if definition else ""
    folder_name = file.parent.name
    if file.name != SKILL_FILE or project.root.is_relative_to(file.parent):
        # A checkout's own folder may have any name.
        folder_name = as_folder_name(name or declared_name or file.stem.lower())
    place = f"{parent_place}/{folder_name}"

    furnishings: tuple[Furnishing, ...] = (Furnishing(file, f"{place}/{SKILL_FILE}"),)
    if file.name == SKILL_FILE:
        furnishings = placed(project.of_bundle(file.parent, _USUAL_NAMES), file.parent, place)
    skill = ResolvedCapability(
        kind="skill",
        name=name or declared_name or folder_name,
        enabled=True,
        description=(definition.description or None) if definition else None,
        files=(),
        is_preloaded=False,
        folder=place,
        aliases=tuple(filter(None, [folder_name, declared_name])),
    )
    return skill.with_furnishings(furnishings)
