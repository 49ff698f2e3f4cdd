"""Work out which files of the project an agent may read from its workspace."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.paths import ENVIRONMENT_SIGNS, list_folder, real_path
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.references import text_of, written_names
from gatewright.runtime.hooks.gatewright_lent_overlay import DATABASE_SUFFIXES
from gatewright.runtime.records.surfaces import declared_files
from gatewright.runtime.sandbox.hiding import HiddenPaths
from gatewright.runtime.setup.own_settings import read_sources
from gatewright.runtime.setup.run_setup import RunSetup

_WORD = re.compile(r"[\w./-]+")
_QUOTED_WORD = re.compile(r"""(?<=["'`])[\w-]+(?=["'`])""")
# Such a file may name further ones, as a configuration names its prompts.
_SETTINGS_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg")
# Where a coding agent's code has these names, it means those of the folder that it works in.
_OF_ANY_REPOSITORY = re.compile(r"(?i)src|tests?|readme(\.\w+)?|\.git\w*")


class LentFiles:
    """The paths that a target's project lends, each from the project's root."""

    def __init__(self, setup: RunSetup) -> None:
        self._setup = setup
        self._root = real_path(setup.root)
        self._repository = real_path(setup.repository or setup.root)

    @cached_property
    def offered(self) -> list[str]:
        """Return the fewest paths that cover the repository, but for what no trial may read."""
        withheld = {*self._private, *self._leftovers()}
        above = {folder for path in withheld for folder in path.parents}
        covering = _cover(self._repository, withheld, above | {self._root, *self._root.parents})
        return sorted(os.path.relpath(path, self._root) for path in covering)

    @cached_property
    def named(self) -> list[str]:
        """Return the paths that the manifest declares, or that the agent's code spells out."""
        target = self._setup.target
        declared = [*declared_files(target), *(prompt.file for prompt in target.prompts.values())]
        names = {os.path.relpath(file, self._setup.root) for file in declared if file}
        return sorted(names.union(filter(self._is_the_agents_own, self._spelled_out)))

    def twins_in(self, workspace: Path) -> dict[str, bool]:
        """Return the workspace's files that the agent names, each with whether it is its state."""
        names = filter(self._is_the_agents_own, self._paths_in(self._words, workspace))
        data = [name for name in names if not (kinds.is_code(name) or kinds.is_log(name))]
        files = [name for name in data if (workspace / name).is_file()]
        return {name: self._is_state(name) for name in files if not name.startswith("../")}

    def state_in_project(self) -> set[Path]:
        """Return the files beside the agent's code that it names and is known to change."""
        names = [name for name in self._words_of_code if self._is_state(name)]
        names = [name.lstrip("/") for name in names if not kinds.is_log(name)]
        folders = {self._root, *(file.parent for file in self._setup.target.entry_files)}
        files = (folder / name for folder in folders for name in names)
        return {Path(os.path.normpath(file)) for file in files if os.path.isfile(file)}

    def is_private(self, name: str) -> bool:
        """Return whether a path is one that no agent may read, such as a file of cases."""
        path = Path(os.path.normpath(self._root / name))
        return not self._private.isdisjoint([path, *path.parents])

    @cached_property
    def _private(self) -> set[Path]:
        """Return what a sandbox would hide, but for the variables that an agent loads itself."""
        hidden = HiddenPaths(self._setup).paths
        env_files = set(self._setup.env_files)
        return {path for path in hidden - env_files if not kinds.is_env_file(path.name)}

    @cached_property
    def code(self) -> list[str]:
        """Return the text of each of the agent's own modules and scripts."""
        target = self._setup.target
        more = [file for file in declared_files(target) if kinds.is_code(file.name)]
        return list(read_sources(target, self._setup.root, more).values())

    @cached_property
    def _spelled_out(self) -> set[str]:
        """Return the project's paths that the agent names."""
        return self._paths_in(self._words, self._root)

    @cached_property
    def _words(self) -> set[str]:
        """Return what may be paths in the agent's code, its settings and the files they name."""
        target = self._setup.target
        words = set(self._words_of_code)
        settings = [*target.settings.env.values(), str(target.settings.pack_arguments)]
        settings += [" ".join(server.command or ()) for server in target.enabled("mcp")]
        settings += map(text_of, self._setup.own_settings.env_files)
        words.update(_WORD.findall("\n".join(settings)))
        for name in self._paths_in(words, self._root):
            if name.endswith(_SETTINGS_SUFFIXES) and self._is_the_agents_own(name):
                words.update(_WORD.findall(text_of(self._root / name)))
        return words

    @cached_property
    def _words_of_code(self) -> set[str]:
        code = "\n".join(self.code)
        words = {word for word in _WORD.findall(code) if "." in word or "/" in word}
        return words.union(_QUOTED_WORD.findall(code))

    def _paths_in(self, words: Iterable[str], top: Path) -> set[str]:
        """Return the paths in `top` that words make up, alone or as a folder and its content."""
        # A slash at the start is that of a URL, as in `sqlite:///shop.db`, or follows a variable.
        parts = {posixpath.normpath(word.lstrip("/")) for word in words} - {".", ".."}
        # A path may end in a part that is filled in later, as `prompts/v{number}.md` does.
        unfinished = [part for part in parts if "/" in part and not _has(top, part)]
        parts.update(map(posixpath.dirname, unfinished))
        found: set[str] = set()
        folders = [""]
        for folder in folders:
            entries = {*list_folder(top / folder), *([] if folder else [".."])}
            starting_here = (part for part in parts if part.partition("/")[0] in entries)
            names = {posixpath.join(folder, part) for part in starting_here} - found
            for name in filter(partial(_has, top), names):
                found.add(name)
                if self._is_worth_entering(top, name):
                    folders.append(name)
        return found

    def _is_worth_entering(self, top: Path, name: str) -> bool:
        path = top / name
        is_inside = Path(os.path.normpath(self._root / name)).is_relative_to(self._repository)
        return is_inside and path.is_dir() and not (path.is_symlink() or kinds.is_of_a_tool(name))

    def _is_the_agents_own(self, name: str) -> bool:
        """Return whether the agent means the project's by this name, and no workspace's."""
        if kinds.is_dependency_file(name) or kinds.is_env_file(name) or self.is_private(name):
            return False
        holds_code = any(map(kinds.is_code, list_folder(self._root / name)))
        return not (holds_code or _OF_ANY_REPOSITORY.fullmatch(name))

    def _leftovers(self) -> Iterator[Path]:
        """Yield what the agent has written in the checkout, which is no start for a trial."""
        for name in self._spelled_out:
            is_output = self._is_state(name) and os.path.isfile(self._root / name)
            if (is_output or kinds.is_log(name)) and not self._is_in_git(name):
                yield Path(os.path.normpath(self._root / name))

    def _is_state(self, name: str) -> bool:
        return name.endswith(DATABASE_SUFFIXES) or posixpath.basename(name) in self._written_names

    @cached_property
    def _written_names(self) -> set[str]:
        return {name for code in self.code for name in written_names(code)}

    def _is_in_git(self, name: str) -> bool:
        # A copy of a commit has no index, and only what was committed.
        return bool(self._setup.checkout or git(self._root, "ls-files", "--", name))


def _cover(folder: Path, withheld: set[Path], entered: set[Path]) -> Iterator[Path]:
    """Yield what a folder holds, but for the withheld. Those in `entered` are yielded in parts."""
    for name in list_folder(folder):
        path = folder / name
        if path in withheld or kinds.is_of_a_tool(name):
            continue
        if path in entered:
            yield from _cover(path, withheld, entered)
        elif ENVIRONMENT_SIGNS.isdisjoint(list_folder(path)):
            yield path


def _has(top: Path, name: str) -> bool:
    return bool(name.strip("./")) and os.path.exists(top / name)
