"""Read how a `package.json` starts its programs."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path

from gatewright.features.learning.surveying import NODE_SUFFIXES, as_mapping, read_json

_RUNNERS = {
    "node": ["node"],
    "tsx": ["node", "--import", "tsx"],
    "ts-node": ["npx", "--no-install", "ts-node"],
    "bun": ["bun"],
}
_TYPESCRIPT = (".ts", ".mts", ".cts", ".tsx")
_BUILD_FOLDERS = ("dist", "build", "lib", "out")
_CHORES = re.compile(r"(pre|post)?(test|lint|build|format|install|publish|release|eval|bench)")
_TAKES_MODULE = {"--import", "--loader", "--require", "-r"}


@dataclass(frozen=True)
class Start:
    """One way to start a program of a package."""

    file: Path
    # The words before the file's name. None if nothing that the package has can run it.
    runner: tuple[str, ...] | None
    # The words after it.
    arguments: tuple[str, ...] = ()
    env_file: Path | None = None


class Package:
    """A `package.json`. `sources` are the Node files of the repository."""

    def __init__(self, file: Path, sources: Collection[Path]) -> None:
        self.file = file
        self.folder = file.parent
        self._sources = sources
        self._settings = read_json(file)
        self.dependencies = {
            *as_mapping(self._settings.get("dependencies")),
            *as_mapping(self._settings.get("devDependencies")),
        }
        name = self._settings.get("name")
        self.name = name.rpartition("/")[2] if isinstance(name, str) else None

    def starts(self) -> Iterator[Start]:
        """Yield the programs that its `scripts`, `bin` and `main` name."""
        for name, script in as_mapping(self._settings.get("scripts")).items():
            if isinstance(script, str) and not _CHORES.match(name):
                start = self._from_script(script)
                yield from [start] if start else []
        programs = self._settings.get("bin")
        for path in (programs, *as_mapping(programs).values(), self._settings.get("main")):
            if isinstance(path, str) and (file := self._source_of(path)):
                yield self.start_of(file)

    def start_of(self, file: Path) -> Start:
        """Return how to run a file for which no script says so."""
        if file.suffix not in _TYPESCRIPT:
            return Start(file, ("node",))
        runners = (_RUNNERS[name] for name in ("tsx", "ts-node") if name in self.dependencies)
        runner = next(runners, None)
        return Start(file, (*runner,) if runner else None)

    def _from_script(self, script: str) -> Start | None:
        try:
            # What comes before the last `&&` builds or prepares.
            words = shlex.split(script.rpartition("&&")[2])
        except ValueError:
            return None
        first = next((n for n, word in enumerate(words) if word in _RUNNERS), None)
        if first is None:
            return None
        runner = [*_RUNNERS[words[first]]]
        env_file = None
        rest = iter(words[first + 1 :])
        for word in rest:
            option, _, value = word.partition("=")
            if option in ("--env-file", "--env-file-if-exists"):
                # Node stops if this file is missing, as it is in CI.
                env_file = Path(normpath(self.folder / (value or next(rest, ".env"))))
            elif word in _TAKES_MODULE:
                runner += [word, next(rest, "")]
            elif word.startswith("-"):
                runner += [] if word.startswith(("--watch", "--inspect", "--hot")) else [word]
            elif file := self._source_of(word):
                is_built = file.suffix in _TYPESCRIPT and word.endswith((".js", ".mjs", ".cjs"))
                how = self.start_of(file).runner if is_built else (*runner,)
                return Start(file, how, (*rest,), env_file)
        return None

    def _source_of(self, path: str) -> Path | None:
        """Return the file at the path or, since a build may be stale or absent, its source."""
        first, _, inside = normpath(path).partition("/")
        if first in _BUILD_FOLDERS and inside:
            for folder in (self.folder / "src", self.folder):
                if source := find_module(folder / inside, self._sources):
                    return source
        return find_module(self.folder / path, self._sources)


def find_module(path: Path, sources: Collection[Path]) -> Path | None:
    """Return the source file that an import of this path finds, as Node and TypeScript look."""
    name = normpath(path)
    stem = re.sub(r"\.[mc]?js$", "", name)
    choices = [name, *(f"{base}{end}" for base in (stem, f"{name}/index") for end in NODE_SUFFIXES)]
    return next((file for file in map(Path, choices) if file in sources), None)
