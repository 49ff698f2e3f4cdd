"""Choose the Node programs that are agents."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gatewright.features.learning.findings import FoundItem, LeftOut, needs_own_project
from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.naming import suggests_agent
from gatewright.features.learning.node.packages import NodePackage, StartCommand, find_module
from gatewright.features.learning.node.scanning import ROOT_ALIASES, NodeScan, scan_node_file
from gatewright.features.learning.surveying import Survey

_HOW_TO_BE_RUN = "add a script that reads standard input, calls the agent and prints its answer"


@dataclass(frozen=True)
class NodeProgram:
    """A program that can be started, with what its code and the code that it imports do."""

    start: StartCommand
    package: NodePackage
    calls_model: bool
    # Whether it takes all of standard input, and not line after line in a conversation.
    reads_input: bool
    reads_argument: bool
    serves: bool

    @property
    def item(self) -> FoundItem:
        """Return the name and place of the file that it starts at."""
        return FoundItem(self.start.file.stem, self.start.file)

    def looks_like_an_agent(self) -> bool:
        """Tell whether it calls a model, or else is named like an agent and reads an input."""
        return self.calls_model or (self.reads_input and suggests_agent(self.start.file.stem))


class NodeCode:
    """The repository's JavaScript and TypeScript, as a graph of files and their imports."""

    def __init__(self, survey: Survey) -> None:
        self.scans = {file: scan_node_file(file) for file in survey.node_files}
        self._packages = {
            file.parent: NodePackage(file, self.scans) for file in survey.package_files
        }
        if survey.root not in self._packages:
            self._packages[survey.root] = NodePackage(survey.root / "package.json", self.scans)
        self._imports = {file: list(self._imported_files(file)) for file in self.scans}
        self._importers: dict[Path, list[Path]] = defaultdict(list)
        for file, imported_files in self._imports.items():
            for imported in imported_files:
                self._importers[imported].append(file)

    def programs(self) -> Iterator[NodeProgram]:
        """Yield each program once: those that a package names, then other scripts."""
        with_model = self._files_that(lambda scan: scan.calls_model)
        reading = self._files_that(lambda scan: scan.reads_input)
        conversing = self._files_that(lambda scan: scan.converses)
        with_argument = self._files_that(lambda scan: scan.reads_argument)
        serving = self._files_that(lambda scan: scan.serves)
        for file, (start, package) in self._starts(reading).items():
            yield NodeProgram(
                start=start,
                package=package,
                calls_model=file in with_model,
                reads_input=file in reading and file not in conversing,
                reads_argument=file in with_argument,
                serves=file in serving,
            )

    def imported_by(self, file: Path) -> list[Path]:
        """Return the file and all that it imports, however indirectly."""
        return reachable([file], self._imports.__getitem__)

    def _starts(self, reading: set[Path]) -> dict[Path, tuple[StartCommand, NodePackage]]:
        """Return how to start each file that a package names, or that reads input unimported."""
        starts: dict[Path, tuple[StartCommand, NodePackage]] = {}
        for package in self._packages.values():
            for start in package.start_commands():
                starts.setdefault(start.file, (start, package))
        for file in self.scans:
            if file in reading and file not in starts and not self._importers[file]:
                package = self._package_of(file)
                starts[file] = (package.default_command(file), package)
        return starts

    def _files_that(self, has_trait: Callable[[NodeScan], bool]) -> set[Path]:
        """Return the files whose own code, or whose imports' code, has the trait."""
        files = [file for file, scan in self.scans.items() if has_trait(scan)]
        return set(reachable(files, self._importers.__getitem__))

    def _imported_files(self, file: Path) -> Iterator[Path]:
        for name in self.scans[file].local_imports:
            if name.startswith(ROOT_ALIASES):
                imported = self._package_of(file).find_in_sources(name.partition("/")[2])
            else:
                imported = find_module(file.parent / name, self.scans)
            if imported:
                yield imported

    def _package_of(self, file: Path) -> NodePackage:
        return next(self._packages[folder] for folder in file.parents if folder in self._packages)


def choose_node_programs(code: NodeCode, survey: Survey) -> tuple[list[NodeProgram], list[LeftOut]]:
    """Return the programs to draft, and those that look like agents but cannot be drafted.

    The former are added to the survey's inventory, with the tools and secrets of all the code.
    """
    chosen = []
    left_out = []
    for program in code.programs():
        if not program.looks_like_an_agent():
            continue
        obstacle = _obstacle(program, survey)
        if obstacle:
            left_out.append(obstacle)
        else:
            chosen.append(program)

    survey.inventory.commands += [program.item for program in chosen]
    for scan in code.scans.values():
        survey.inventory.tools += scan.tools
        survey.inventory.secrets += scan.secrets
    return chosen, left_out


def _obstacle(program: NodeProgram, survey: Survey) -> LeftOut | None:
    """Return the reason why a manifest for the program would not run, if there is one."""
    if program.serves:
        return LeftOut(program.item, "it starts a server", _HOW_TO_BE_RUN)
    if not (program.reads_input or program.reads_argument):
        return LeftOut(program.item, "it does not take one input and end", _HOW_TO_BE_RUN)
    runner = program.start.runner
    if runner is None:
        reason = "it is TypeScript, and its package has nothing to run that without a build"
        return LeftOut(program.item, reason, "run `npm install --save-dev tsx`")
    # Node looks for a loader from the working folder.
    folder = survey.root if runner == ("node",) else program.package.folder
    folder = survey.other_projects.get(program.start.file, folder)
    if folder != survey.root:
        return needs_own_project(program.item, folder, survey.root)
    return None
