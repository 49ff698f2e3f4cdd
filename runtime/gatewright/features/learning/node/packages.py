"""Read how a `package.json` starts its programs."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path

from gatewright.features.learning.files import as_mapping, read_json
from gatewright.features.learning.surveying import NODE_SUFFIXES

# The words that start each runner, by the name that a script calls it by.
_RUNNERS = {
    "node": ("node",),
    "tsx": ("node", "--import", "tsx"),
    "ts-node": ("npx", "--no-install", "ts-node"),
    "bun": ("bun",),
}
_TYPESCRIPT_RUNNERS = ("tsx", "ts-node")
_TYPESCRIPT_SUFFIXES = (".ts", ".mts", ".cts", ".tsx")
_JAVASCRIPT_SUFFIXES = (".js", ".mjs", ".cjs")
_BUILD_FOLDERS = ("dist", "build", "lib", "out")
_CHORE_SCRIPT = re.compile(
    r"(pre|post)?(test|lint|build|format|install|publish|release|eval|bench)"
)
_MODULE_OPTIONS = {"--import", "--loader", "--require", "-r"}
_ENV_FILE_OPTIONS = {"--env-file", "--env-file-if-exists"}
_DEVELOPMENT_OPTIONS = ("--watch", "--inspect", "--hot")


@dataclass(frozen=True)
class StartCommand:
    """One way to start a program of a package."""

    file: Path
    # The words before the file's name. None if nothing that the package has can run it.
    runner: tuple[str, ...] | None
    # The words after it.
    arguments: tuple[str, ...] = ()
    env_file: Path | None = None


class NodePackage:
    """A `package.json`. `sources` are the Node files of the repository."""

    def __init__(self, file: Path, sources: Collection[Path]) -> None:
        self.file = file
        self.folder = file.parent
        self._sources = sources
        self._settings = read_json(file)
        self.dependencies = set(self._section("dependencies") | self._section("devDependencies"))
        name = self._settings.get("name")
        # This is the name without its `@scope/`.
        self.name = name.rpartition("/")[2] if isinstance(name, str) else None

    def start_commands(self) -> Iterator[StartCommand]:
        """Yield the programs that its `scripts`, `bin` and `main` name."""
        for name, script in self._section("scripts").items():
            if isinstance(script, str) and not _CHORE_SCRIPT.match(name):
                command = self._parse_script(script)
                if command:
                    yield command
        # `bin` is one path, or a path for each command.
        paths = [
            self._settings.get("bin"),
            *self._section("bin").values(),
            self._settings.get("main"),
        ]
        for path in paths:
            file = self._source_of(path) if isinstance(path, str) else None
            if file:
                yield self.default_command(file)

    def default_command(self, file: Path) -> StartCommand:
        """Return how to run a file for which no script says so."""
        if file.suffix not in _TYPESCRIPT_SUFFIXES:
            return StartCommand(file, _RUNNERS["node"])
        for name in _TYPESCRIPT_RUNNERS:
            if name in self.dependencies:
                return StartCommand(file, _RUNNERS[name])
        return StartCommand(file, None)

    def _section(self, key: str) -> dict[str, object]:
        return as_mapping(self._settings.get(key))

    def _parse_script(self, script: str) -> StartCommand | None:
        # What comes before the last `&&` builds or prepares.
        last_command = script.rpartition("&&")[2]
        try:
            words = iter(shlex.split(last_command))
        except ValueError:
            return None
        for word in words:
            if word in _RUNNERS:
                return self._parse_runner_arguments(list(_RUNNERS[word]), words)
        return None

    def _parse_runner_arguments(
        self, runner: list[str], words: Iterator[str]
    ) -> StartCommand | None:
        """Read the runner's options, up to the first word that names a source file."""
        env_file = None
        for word in words:
            option, _, value = word.partition("=")
            if option in _ENV_FILE_OPTIONS:
                # The option is dropped, since Node stops if the file is missing, as it is in CI.
                env_file = Path(normpath(self.folder / (value or next(words, ".env"))))
            elif word in _MODULE_OPTIONS:
                runner += [word, next(words, "")]
            elif word.startswith(_DEVELOPMENT_OPTIONS):
                continue
            elif word.startswith("-"):
                runner.append(word)
            else:
                file = self._source_of(word)
                if file:
                    return StartCommand(
                        file, self._runner_for(file, word, runner), tuple(words), env_file
                    )
        return None

    def _runner_for(self, source: Path, path: str, runner: list[str]) -> tuple[str, ...] | None:
        """Return the script's runner, unless the script runs a build of the TypeScript source."""
        if source.suffix in _TYPESCRIPT_SUFFIXES and path.endswith(_JAVASCRIPT_SUFFIXES):
            return self.default_command(source).runner
        return tuple(runner)

    def _source_of(self, path: str) -> Path | None:
        """Return the file at the path or, since a build may be stale or absent, its source."""
        top_folder, _, inside = normpath(path).partition("/")
        if top_folder in _BUILD_FOLDERS and inside:
            source = self.find_in_sources(inside)
            if source:
                return source
        return find_module(self.folder / path, self._sources)

    def find_in_sources(self, path: str) -> Path | None:
        """Return the module at a path that starts from the package's `src`, or else its folder."""
        in_src = find_module(self.folder / "src" / path, self._sources)
        return in_src or find_module(self.folder / path, self._sources)


def find_module(path: Path, sources: Collection[Path]) -> Path | None:
    """Return the source file that an import of this path finds, as Node and TypeScript look."""
    name = normpath(path)
    stem = re.sub(r"\.[mc]?js$", "", name)
    names = [name]
    names += [stem + suffix for suffix in NODE_SUFFIXES]
    names += [f"{name}/index{suffix}" for suffix in NODE_SUFFIXES]
    return next((file for file in map(Path, names) if file in sources), None)
