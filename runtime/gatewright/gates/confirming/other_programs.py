"""The repository's programs that the agent does not run, and that may still work for it.

A server answers both agents, and a script may have built the ignored data that both read. So a
change that touches such a program reaches the old agent too.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.modules import local_modules
from gatewright.gates.confirming.untraced import names_path, words_in
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.references import text_of
from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.records.surfaces import declared_files
from gatewright.runtime.setup.own_settings import read_sources

_TEST = re.compile(r"(^|/)(tests?/|__tests__/|test_|conftest\.)|[._](test|spec)\.\w+$")
_SERVER = re.compile(
    r"(?i)FastAPI|Flask|Starlette|django|FastMCP|McpServer|HTTPServer|socketserver|aiohttp"
    r"|express\(|\.listen\("
)
# A client only reads a completion's choices, whereas a server makes them.
_MAKES_COMPLETIONS = re.compile(r"""["']choices["']\s*:|\bchoices\s*[:=]\s*\[\s*(\{|\w+\()""")
_WRITES = re.compile(
    r"""(?i)write|dump|save|persist|copy|\bcp |\bto_\w+\(|["'][wa]b?["']|> ?["$\w]*[/.]"""
)


class OtherPrograms:
    """Finds those of the checkout's programs that a change touches."""

    def __init__(self, plan: Plan, target: Target, changed: Collection[Path]) -> None:
        """`target` is the new agent, and `changed` are the sources that differ from the old one."""
        self._plan = plan
        self._changed = set(changed)
        self._entry_files = {file for part in target.parts for file in part.entry_files}
        self._listed = {file for part in target.parts for file in declared_files(part)}
        self._own: set[Path] = set()
        for part in target.parts:
            self._own.update(read_sources(part, plan.root))

    def leave_out(self, files: Iterable[Path]) -> None:
        """Take note of more files that the agent runs itself."""
        self._own.update(files)

    def listed_servers(self) -> Iterator[Path]:
        """Yield the touched servers among the agent's `files`."""
        return filter(self._is_touched_server, sorted(self._listed & self._texts.keys()))

    def model_servers(self) -> Iterator[Path]:
        """Yield the touched servers that answer as a model does."""
        for program, text in self._texts.items():
            if _MAKES_COMPLETIONS.search(text) and self._is_touched_server(program):
                yield program

    def builders(self, agent_text: str) -> Iterator[tuple[Path, Path]]:
        """Yield each touched program that may write ignored data of the agent's, with that data."""
        for data in self._data_named_in(agent_text):
            for program, text in self._texts.items():
                may_write = data.name in text and names_path(text, data) and _WRITES.search(text)
                if may_write and self._is_touched(program):
                    yield program, data

    def _is_touched_server(self, program: Path) -> bool:
        return bool(_SERVER.search(self._texts[program])) and self._is_touched(program)

    def _is_touched(self, program: Path) -> bool:
        """Return whether the change edits the program, what it imports or a path that it names."""
        if program in self._own:
            return False
        plan = self._plan
        modules = {program, *local_modules([program], plan.root, plan.repository)}
        if not modules.isdisjoint(self._entry_files):
            # It calls the agent, as a web app does, and so does not work for it.
            return False
        if program in self._listed and not self._changed.isdisjoint(self._listed):
            return True
        text = "\n".join(map(text_of, modules))
        named = (path for path in self._changed_paths if path.name in text)
        return bool(modules & self._changed) or any(names_path(text, path) for path in named)

    def _data_named_in(self, text: str) -> list[Path]:
        """Return the ignored files that a text names, and the folders in which it names none."""
        words = words_in(text)
        paths = self._with_folders(self._files)
        spelled = [path for path in paths if path.name in words and names_path(text, path)]
        data = {
            path
            for path in ignored_paths(spelled, self._plan.repository)
            if not (kinds.is_log(path.name) or kinds.is_env_file(path.name))
        }
        return sorted(data - {folder for path in data for folder in path.parents})

    def _with_folders(self, files: Collection[Path]) -> set[Path]:
        """Return the files and their folders, but for the project's own and those above it."""
        parents = {file.parent for file in files}
        folders = parents.union(*(parent.parents for parent in parents))
        return {*files, *folders} - {self._plan.root, *self._plan.root.parents}

    @cached_property
    def _changed_paths(self) -> set[Path]:
        # To name a folder is to read its data. Its code is used only if it is imported or named.
        data = [path for path in self._changed if not kinds.is_code(path.name)]
        return self._changed | self._with_folders(data)

    @cached_property
    def _files(self) -> list[Path]:
        tree = WorkingTree(self._plan)
        return sorted(map(tree.path, tree.walk(tree.name(self._plan.repository))))

    @cached_property
    def _texts(self) -> dict[Path, str]:
        """Return the text of each program that is neither ignored nor a test."""
        programs = [file for file in self._files if kinds.is_code(file.name)]
        ignored = ignored_paths(programs, self._plan.repository)
        return {
            program: text_of(program)
            for program in programs
            if program not in ignored and not _TEST.search(self._plan.name(program))
        }
