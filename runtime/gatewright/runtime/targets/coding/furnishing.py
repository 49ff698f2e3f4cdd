"""Copy a project's skills, instructions and settings into the workspace of a coding agent.

A fixture may have instructions and settings of its own. Those stay as they are, and the project's
are then *displaced*: the program gets them through its home.
"""

import filecmp
import re
import stat
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gatewright.compiler.definitions.definition import SKILL_FILE
from gatewright.compiler.definitions.furnishing.layouts import LAYOUTS, Layout
from gatewright.compiler.plan import Target
from gatewright.compiler.plan.capabilities import Furnishing
from gatewright.runtime.workspaces import trees

# In a folder above the workspace, each of these would be taken for a part of its project.
_PROJECT_MARKS = (".claude", ".git")


def furnish(workspace: Path, target: Target) -> None:
    """Give a workspace the project's files, so that git sees no change in it."""
    layout = LAYOUTS[target.settings.adapter]
    kept_places = _places_to_keep(workspace, target, layout)
    cleared = [*target.vacant_places, *_folders_of(target), *_absent_skills_in(workspace, target)]
    for place in cleared:
        trees.remove(workspace, place)

    placed = [each for each in target.furnishings if each.place not in kept_places]
    for furnishing in placed:
        trees.put_file(workspace, furnishing.place, furnishing.file)

    if trees.is_real_folder(workspace / ".git"):
        _hide_from_git(workspace, [*cleared, *(each.place for each in placed)])
    elif _lies_in_a_project(workspace) and not trees.status_of(workspace, ".git"):
        # The programs look no higher than this for skills and settings.
        (workspace / ".git").mkdir()


def displaced_instructions(workspace: Path, target: Target) -> list[Furnishing]:
    """Return the instructions of higher folders, and those whose place the workspace has taken."""
    layout = LAYOUTS[target.settings.adapter]
    files = [each for each in target.furnishings if not each.is_borrowed]
    higher = [each for each in files if each.place.startswith(f"{layout.higher_folder}/")]
    nearest = [each for each in files if each.place in _instruction_places(layout)]
    return higher + [each for each in nearest if not _is_in_place(each, workspace)]


def displaced_file(place: str, workspace: Path, target: Target) -> Path | None:
    """Return the project's file for a place, if the workspace has another one there."""
    for furnishing in target.furnishings:
        if furnishing.place == place and not _is_in_place(furnishing, workspace):
            return furnishing.file
    return None


def ignore_patterns(target: Target) -> str:
    """Return the text of a file that has git ignore the furnishings, with what scripts add."""
    places = [each.place for each in target.furnishings if not each.is_borrowed]
    return _as_patterns([*_folders_of(target), *places])


def _folders_of(target: Target) -> list[str]:
    return [each.folder for each in target.capabilities if each.folder]


def _absent_skills_in(workspace: Path, target: Target) -> list[str]:
    """Return where a fixture, such as the whole project, has a skill that is switched off."""
    main_files = [skill.files[0] for skill in target.absent_skills]
    places = []
    for path, _status in trees.walk(workspace) if main_files else ():
        folder, _, name = path.rpartition("/")
        is_skill = name == SKILL_FILE
        if is_skill and any(_is_in_place(Furnishing(file, path), workspace) for file in main_files):
            places.append(folder or path)
    return places


def _instruction_places(layout: Layout) -> tuple[str, ...]:
    return (*layout.instruction_files, *layout.fallback_instruction_files)


def _places_to_keep(workspace: Path, target: Target, layout: Layout) -> set[str]:
    """Return the places that belong to the fixture, where the project's files do not go."""
    same = {each.place for each in target.furnishings if _is_in_place(each, workspace)}
    borrowed = [each.place for each in target.furnishings if each.is_borrowed]
    kept = {
        place for place in (*borrowed, *layout.settings_files) if trees.status_of(workspace, place)
    }
    # One file of instructions may keep the program from reading another.
    instructions = _instruction_places(layout)
    if any(trees.status_of(workspace, place) for place in instructions if place not in same):
        kept.update(instructions)
    return kept


def _is_in_place(furnishing: Furnishing, workspace: Path) -> bool:
    status = trees.status_of(workspace, furnishing.place)
    if status is None or not stat.S_ISREG(status.st_mode):
        return False
    return filecmp.cmp(furnishing.file, workspace / furnishing.place, shallow=False)


def _lies_in_a_project(workspace: Path) -> bool:
    folders = workspace.resolve().parents
    return any((folder / mark).exists() for folder in folders for mark in _PROJECT_MARKS)


def _hide_from_git(workspace: Path, places: list[str]) -> None:
    """Have the workspace's repository overlook these places, whether or not it tracks them."""
    if not places:
        return
    exclude = trees.make_folder(workspace, ".git/info") / "exclude"
    earlier = exclude.read_bytes() if exclude.is_file() and not exclude.is_symlink() else b""
    patterns = _as_patterns(places).encode(errors="surrogateescape")
    trees.clear_place(workspace, ".git/info/exclude").write_bytes(earlier + b"\n" + patterns)

    git = ["git", "--literal-pathspecs", "--git-dir=.git", "--work-tree=."]
    with suppress(OSError):
        listing = [*git, "ls-files", "-z", "--", *_topmost(places)]
        tracked = subprocess.run(listing, cwd=workspace, capture_output=True, check=False).stdout
        if tracked:
            hiding = [*git, "update-index", "--skip-worktree", "-z", "--stdin"]
            subprocess.run(hiding, cwd=workspace, input=tracked, capture_output=True, check=False)


def _topmost(places: Iterable[str]) -> list[str]:
    """Leave out each place that lies in another."""
    unique = set(places)
    return sorted(
        place
        for place in unique
        if unique.isdisjoint(parent.as_posix() for parent in Path(place).parents)
    )


def _as_patterns(places: Iterable[str]) -> str:
    escaped = (re.sub(r"([\\*?\[ ])", r"\\\1", place) for place in _topmost(places))
    return "".join(f"/{place}\n" for place in escaped)
