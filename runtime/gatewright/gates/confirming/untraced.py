"""Read from an old agent's text how programs that log nothing could reach the change's code."""

import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.paths import real_path
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.references import text_of
from gatewright.runtime.gateway.server.agent_environment import agent_environment
from gatewright.runtime.setup.command_python import find_program
from gatewright.runtime.setup.own_settings import read_sources
from gatewright.runtime.setup.run_setup import RunSetup

_WORD = re.compile(r"[\w.@+-]+")
_RELATIVE_PATH = re.compile(r"(?<![\w./-])[\w.-]+(?:/[\w.-]+)+")
_WITHOUT_HOOKS = re.compile(
    r"python[\d.]* (-\w+ )*-[A-Za-z]*[IES]|\benv -i\b|unset PYTHONPATH|-u PYTHONPATH"
    r"|\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)"
)
_CONTAINER = re.compile(r"\b(docker|podman|kubectl)\b.{0,80}\b(run|exec)\b")
# Interpreters look for code in these. Those of Python and Node are followed as they run.
_SEARCH_PATH = re.compile(r"(?!PYTHON|NODE_|GATEWRIGHT_)\w+(PATH|LIB)")
# A program sets these for itself, or Gatewright does.
_REPLACED = re.compile(
    r"(OLD)?PWD|PATH|PYTHONPATH|GATEWRIGHT_\w+|(OPENAI|ANTHROPIC|\w+_GEMINI)_\w+"
)
_BUILD_FILES = ("go.mod", "Cargo.toml")
_SETTINGS_SUFFIXES = ("", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".txt")
# A URL or an absolute path, after its key or alone on a line.
_SETTING = re.compile(r"""(?m)(?:^|\b(\w+)["']? ?[:=] ?["']?)((?:https?:/)?/[^\s"']+)""")


def words_in(text: str) -> set[str]:
    """Return the words of a text, of which each may be the name of a file or a variable."""
    return set(_WORD.findall(text))


def names_path(text: str, path: Path) -> bool:
    """Return whether a text has the name of a file or a folder, as a part of some path."""
    name = re.escape(path.name)
    alone = rf"""["']{name}["']""" if path.is_dir() else rf"(?<![\w.-]){name}(?![\w.-])"
    return bool(re.search(rf"(?<![\w.-]){name}/|/{name}(?![\w.-])|{alone}", text))


class AgentText:
    """The old agent's commands and code, with the variables and the settings that they name."""

    def __init__(self, plan: Plan, declared: DeclaredFiles, passed: Collection[Path]) -> None:
        """`plan` is the checkout's. `passed` are the files that the agent gave to programs."""
        self._plan = plan
        self._declared = declared
        self._passed = passed
        self._setup = RunSetup.outside_a_run(plan, declared.target)

    @cached_property
    def text(self) -> str:
        """Return all of it as one text."""
        words = words_in(self._code)
        values = [
            value
            for name, value in self._variables.items()
            if (name in words and not _REPLACED.fullmatch(name)) or _SEARCH_PATH.fullmatch(name)
        ]
        # The list of the copy's files lacks those in an ignored folder, which is a link.
        paths = {self._declared.tree.path(path) for path in _RELATIVE_PATH.findall(self._code)}
        for file in sorted(paths.union(self._named_files)):
            settings = _SETTING.findall(text_of(file)) if _is_settings(file) else []
            values += [value for key, value in settings if not key or key in words]
        return "\n".join([self._code, *values])

    @property
    def starts_python_without_hooks(self) -> bool:
        """Return whether it starts Python in a way that ignores or replaces PYTHONPATH."""
        return bool(_WITHOUT_HOOKS.search(self.text))

    @property
    def starts_a_container(self) -> bool:
        """Return whether it runs an image, which may have been built from the change."""
        return bool(_CONTAINER.search(self.text))

    def names(self, path: Path) -> bool:
        """Return whether it has the name of a file or a folder, as a part of some path."""
        return names_path(self.text, path)

    def paths_into_checkout(self) -> Iterator[Path]:
        """Yield the absolute paths in it, and the programs that PATH has, in the checkout."""
        repository = self._plan.repository
        pattern = re.escape(str(repository)) + r"(?![\w.-])(/[\w./@+-]*)?"
        yield from (Path(os.path.normpath(found[0])) for found in re.finditer(pattern, self.text))
        words = words_in(self.text)
        for folder in filter(os.path.isabs, self._variables["PATH"].split(os.pathsep)):
            names = words.intersection(os.listdir(folder)) if os.path.isdir(folder) else ()
            programs = (real_path(Path(folder, name)) for name in names)
            yield from (program for program in programs if program.is_relative_to(repository))

    def installed_programs(self) -> Iterator[str]:
        """Yield the programs on PATH that it names, and that the repository has the source of."""
        tree = self._declared.tree
        names = set()
        for file in map(tree.path, self._declared.all_files):
            if file.name == "main.go":
                names.add(file.parent.name)
            elif file.name in _BUILD_FILES:
                names.update(re.findall(r'(?m)^(?:module \S*?|name = ")([\w-]+)"?$', text_of(file)))
        for name in sorted(names.intersection(re.findall(r"(?<![\w./-])[\w-]+", self._code))):
            if find_program(name, self._setup):
                yield name

    @cached_property
    def _variables(self) -> dict[str, str]:
        variables = agent_environment(self._setup)
        for part in self._declared.target.parts[1:]:
            variables |= part.settings.env
        return variables

    @cached_property
    def _named_files(self) -> list[Path]:
        declared = self._declared
        tree = declared.tree
        references = declared.references(map(tree.name, self._passed))
        names = [name for name in declared.all_files if references.spells_out(name)]
        return [tree.path(name) for name in names if not tree.is_declaration(name)]

    @cached_property
    def sources(self) -> dict[Path, str]:
        """Return the text of each program that it imports or names."""
        declared = self._declared
        root = declared.tree.root
        files = [file for file in self._named_files if kinds.is_code(file.name) or not file.suffix]
        for command in declared.commands:
            if command[0] in ("make", "just"):
                files += [root / "Makefile", root / "justfile"]
        sources: dict[Path, str] = {}
        for part in declared.target.parts:
            sources |= read_sources(part, root, [*files, *self._passed])
        return sources

    @cached_property
    def _code(self) -> str:
        declared = self._declared
        texts = [*map(" ".join, declared.commands), *self.sources.values()]
        for command in declared.commands:
            program = None if "/" in command[0] else find_program(command[0], self._setup)
            first_line, _, rest = text_of(program).partition("\n") if program else ("", "", "")
            if first_line.startswith("#!"):
                # This says how a console script starts Python, and a wrapper may lead back here.
                texts.append(os.path.basename(first_line))
                texts += [line for line in rest.splitlines() if str(self._plan.repository) in line]
        return "\n".join(texts)


def _is_settings(file: Path) -> bool:
    return file.suffix in _SETTINGS_SUFFIXES or kinds.is_env_file(file.name)
