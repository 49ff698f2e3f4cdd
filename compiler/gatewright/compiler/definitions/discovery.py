"""Find the skills and agents of a repository."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gatewright.compiler.definitions.definition import SKILL_FILE, kind_of
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.paths import real_path

# The folders in which the Agent Skills specification has a skill keep its other files.
RESOURCE_FOLDERS = ("assets", "references", "scripts")

_MATERIAL_FOLDER = re.compile(
    r"(?i)assets|references?|scripts|resources|docs|fixtures|evals|tests?"
    r"|examples?|samples?|templates?|.*[_-]template"
)
_SKIPPED_FOLDERS = {".git", ".gatewright", ".nox", ".tox", ".venv", "node_modules", "site-packages"}
_MARKDOWN_AND_YAML = (".md", ".yaml", ".yml")
# How many folders above a file are searched for one of that name.
_DEEPEST_IN_DOCS = 3
_DEEPEST_IN_AGENTS = 5
_MOST_CHARACTERS_READ = 20_000
_TRANSLATION = re.compile(r"(?P<top>.*)/docs/[a-z]{2}(?:[-_]\w{2,4})?/(?P<folder>skills|agents)/")
_TOP_KEY = re.compile(r"(?m)^([\w-]+):")


def source_files(folder: Path, suffixes: tuple[str, ...] = _MARKDOWN_AND_YAML) -> list[Path]:
    """Return the files under `folder` with these suffixes that git does not ignore, each once."""
    names = _names_from_git(folder, suffixes) or _names_from_walk(folder, suffixes)
    files = [folder / name for name in names if _SKIPPED_FOLDERS.isdisjoint(Path(name).parts)]
    existing = [file for file in files if os.path.isfile(file)]
    # The last name of a file wins, so links go first.
    links_first = sorted(existing, key=Path.is_symlink, reverse=True)
    by_real_path = {real_path(file): file for file in links_first}
    return sorted(by_real_path.values())


def is_definition(file: Path) -> bool:
    """Tell a definition from a page, a prompt or a template with such a name or place."""
    kind = kind_of(file)
    if kind is None or _is_part_of_a_skill(file) or _is_translation(file):
        return False
    if file.name in (SKILL_FILE, "AGENT.md"):
        return True
    if "docs" in file.parent.parts[-_DEEPEST_IN_DOCS:]:
        return False
    if kind == "skill":
        return file.parent.parent.name == "skills" or "name" in _front_matter_keys(file)
    if file.name.casefold().endswith(".agent.md"):
        return True
    if _is_in_a_repository_named_agents(file):
        return False
    if file.parent.name == "agents":
        return True
    return not _front_matter_keys(file).isdisjoint({"name", "description"})


def enclosing_skill(file: Path) -> Path | None:
    """Return the folder of the nearest skill that holds the file, other than its own."""
    for folder in _folders_in_repository(file):
        skill_file = folder / SKILL_FILE
        if skill_file != file and os.path.isfile(skill_file):
            return folder
    return None


def _is_part_of_a_skill(file: Path) -> bool:
    """Tell whether the file is one of a skill's own pages, prompts or templates."""
    skill = enclosing_skill(file)
    if skill is None:
        return _is_placed_like_part_of_a_skill(file)
    folders = file.parent.relative_to(skill).parts
    # A repository that is one skill can also hold others, or be a plugin.
    top = folders[0] if folders else ""
    is_plugins_own = top == "agents" and (skill / ".claude-plugin").is_dir()
    if top == "skills" or top.startswith(".") or is_plugins_own:
        return False
    if file.name != SKILL_FILE or any(map(_MATERIAL_FOLDER.fullmatch, folders)):
        return True
    # What is left is a skill within a skill, or a page that only has the name of one.
    return "skills" not in folders and not _front_matter_keys(file)


def _is_placed_like_part_of_a_skill(file: Path) -> bool:
    """Tell the same by the path alone, as in `skills/NAME/assets/starter/SKILL.md`."""
    # The root does not count, since a repository may be named `skills`.
    *names, _root = [folder.name for folder in _folders_in_repository(file)] or [""]
    for depth, name in enumerate(names):
        if names[depth + 2 : depth + 3] != ["skills"]:
            continue
        if name in RESOURCE_FOLDERS and depth > 0:
            return True
        if name == "agents" and file.name != SKILL_FILE and not _front_matter_keys(file):
            return True
    return False


def _is_translation(file: Path) -> bool:
    """Tell whether it is under a folder such as `docs/ja-JP/skills/` that mirrors `skills/`."""
    match = _TRANSLATION.match(file.as_posix())
    return match is not None and os.path.isdir(f"{match['top']}/{match['folder']}")


def _folders_in_repository(file: Path) -> Iterator[Path]:
    """Yield the folders above the file, up to the root of its repository or of a copy of that."""
    for folder in file.parents:
        if folder.name in _SKIPPED_FOLDERS:
            return
        yield folder
        if os.path.exists(folder / ".git"):
            return


def _is_in_a_repository_named_agents(file: Path) -> bool:
    for folder in file.parents[:_DEEPEST_IN_AGENTS]:
        if folder.name == "agents":
            return (folder / ".git").exists()
    return False


def _front_matter_keys(file: Path) -> set[str]:
    """Return the keys at the top of the file's front matter, even if that is broken."""
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        text = opened.read(_MOST_CHARACTERS_READ).lstrip()
    if not text.startswith("---"):
        return set()
    return set(_TOP_KEY.findall(text.partition("\n---")[0]))


def _names_from_git(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    patterns = [f":(icase)*{suffix}" for suffix in suffixes]
    options = ("-z", "--cached", "--others", "--exclude-standard")
    listing = git(folder, "ls-files", *options, *patterns) or b""
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def _names_from_walk(top: Path, suffixes: tuple[str, ...]) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in _SKIPPED_FOLDERS]
        for name in names:
            if name.casefold().endswith(suffixes):
                yield os.path.relpath(os.path.join(folder, name), top)
