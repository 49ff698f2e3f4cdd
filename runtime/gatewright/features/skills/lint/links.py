"""The rule that a link leads to a file."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.definitions.discovery import RESOURCE_FOLDERS
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import find_repository
from gatewright.features.skills.lint.samples import Samples
from gatewright.spec.diagnostics import Code, Location, closest

# URLs with or without their scheme, anchors, and paths from some root.
_NOT_RELATIVE = re.compile(
    r"(?i)[a-z][a-z0-9+.-]*:|[#/~@]|www\.|[\w.-]+\.(?:com|org|net|io|dev|ai)(?:/|$)"
)
# As in `{name}.md`, `path/to/file.md`, `your-page.md` or `NNNN-title.md`.
_PLACEHOLDER = re.compile(r"[{<$*\[…]|\.{3}|%s|(?i:\bpath[/_-]to\b|\byour[_-]|\bx{3,}\b)|NNN|YYYY")
# As in `main.py:12` or `main.py:12-20`.
_LINE_NUMBERS = re.compile(r"(?<=\w)(:\d+)+(-\d+)?$")
# Claude Code puts the skill's folder in place of the first, and many skills write the second.
_OWN_FOLDER = re.compile(r"^(?:\$\{CLAUDE_SKILL_DIR\}|\{baseDir\})/")
_USUAL_FOLDERS = (*RESOURCE_FOLDERS, "examples", "reference", "templates")
_FILES_WITHOUT_SUFFIX = ("LICENSE", "NOTICE", "README", "Makefile", "Dockerfile")

# How alike two names must be for one to be suggested for the other.
_MIN_SIMILARITY = 0.8
_MAX_FOLDER_SEARCHES = 20


def check_links(definition: Definition, problems: Problems) -> None:
    """Report each link to a missing file once, where it first stands outside a sample."""
    for count, (name, location) in enumerate(_broken_links(definition).items()):
        path = definition.file.parent / name
        hint = "add the file, or mend the link; it is relative to this file"
        if count < _MAX_FOLDER_SEARCHES and os.path.isdir(path.parent):
            similar = closest(path.name, os.listdir(path.parent), _MIN_SIMILARITY)
            if similar:
                hint = f"did you mean `{Path(name).with_name(similar).as_posix()}`?"
        problems.error(Code.BROKEN_LINK, location, f"`{name}` does not exist", hint)


def _broken_links(definition: Definition) -> dict[str, Location]:
    folder = definition.file.parent
    repository = find_repository(folder)
    prose = definition.prose
    loose_links = [link for link in prose.loose_links if _is_bundled(link.text, folder)]
    samples = None
    broken: dict[str, Location] = {}
    for link, location in prose.links + loose_links:
        name = _linked_file_name(link)
        if not name or name in broken or _exists(name, folder, repository):
            continue
        samples = samples or Samples(definition)
        if not samples.hold(location, _is_bundled(name, folder)):
            broken[name] = location
    return broken


def _exists(name: str, folder: Path, repository: Path) -> bool:
    """Tell whether the path leads to a file from the definition's folder or the repository's root.

    An agent works in the root, but a path that starts in one of the skill's folders means that one.
    """
    if os.path.exists(folder / name):
        return True
    top = name.partition("/")[0]
    return not os.path.isdir(folder / top) and os.path.exists(repository / name)


def _is_bundled(name: str, folder: Path) -> bool:
    """Tell whether the path leads into a folder that the skill has, or that skills usually have."""
    top, _, rest = name.removeprefix("./").partition("/")
    if not rest or top in ("", ".."):
        return False
    return top in _USUAL_FOLDERS or os.path.isdir(folder / top)


def _linked_file_name(link: str) -> str:
    """Return the relative path that a link names, or an empty text if it names none."""
    link = _OWN_FOLDER.sub("./", link)
    link = _LINE_NUMBERS.sub("", link)
    name = unquote(re.split("[#?]", link)[0])
    if _NOT_RELATIVE.match(link) or _PLACEHOLDER.search(name):
        return ""
    # A bare word stands for a link, as in `[title](url)` or `[the change](link-to-pr)`.
    is_bare_word = "." not in name and "/" not in name
    if is_bare_word and name not in (*RESOURCE_FOLDERS, *_FILES_WITHOUT_SUFFIX):
        return ""
    return name
