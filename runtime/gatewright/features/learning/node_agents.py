"""Choose the Node programs that are agents, and describe each.

JavaScript is searched with patterns and not parsed. Every pattern has a bounded reach.
"""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.features.learning.candidates import MODEL_URL
from gatewright.features.learning.findings import (
    Found,
    FoundAgent,
    FoundTool,
    LeftOut,
    needs_own_project,
)
from gatewright.features.learning.functions import AGENT_FILE
from gatewright.features.learning.graphs import reachable
from gatewright.features.learning.libraries import (
    AZURE_KEY,
    GEMINI_KEY,
    GOOGLE_KEY,
    OPENAI_KEY,
    key_of_provider,
)
from gatewright.features.learning.node_packages import Package, Start, find_module
from gatewright.features.learning.surveying import Survey, read_text
from gatewright.spec.secrets import names_a_secret

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(//|/?\*).*")
_IMPORT = re.compile(r"""\b(?:from|import|require)\s?\(?\s?["']([^"'\n]{1,200})["']""")
_READS_INPUT = re.compile(r"process\.stdin|Bun\.stdin|readFileSync\(\s?(0|.\/dev\/stdin)")
_CONVERSES = re.compile(r"\.question\(|\.prompt\(\)")
_READS_ARGUMENT = re.compile(r"process\.argv(\[2\]|\.slice\(2\)\.join)")
_SERVES = re.compile(r"\.listen\(|\bcreateServer\(|\bserve\(|StdioServerTransport")
_MODEL_PACKAGE = re.compile(
    r"ai|openai|langchain|ollama|groq-sdk"
    r"|@(ai-sdk|anthropic-ai|openai|langchain|mastra|mistralai)/.*|@google/(genai|generative-ai|adk)"
)
_PROVIDER_PACKAGE = re.compile(r"@(?:ai-sdk|langchain)/(\w+)|@?(openai|anthropic|groq)\b.*")
_KEYS_OF_PACKAGES = {
    "@ai-sdk/google": "GOOGLE_GENERATIVE_AI_API_KEY",
    "@ai-sdk/azure": "AZURE_API_KEY",
    "@ai-sdk/togetherai": "TOGETHER_AI_API_KEY",
    "@google/genai": GEMINI_KEY,
    "@langchain/google-genai": GOOGLE_KEY,
}
# A variable that is assigned or passed, with no default after it.
_SECRET = re.compile(
    r"""(?:[^=!]=|:|\$\{) ?process\.env(?:\.|\[["'])(\w{1,100})\b(?:["']\])?+"""
    r"(?! ?(?:\?|\|\||&&|[=!]=))"
)
# `const { A, B: b, C = "c" } = process.env`, and those of its names that have no default.
_UNPACKED = re.compile(r"\{([^{}]{1,2000})\}\s?=\s?process\.env\b(?![.\[])")
_WITHOUT_DEFAULT = re.compile(r"(?:^|,)\s*+(\w++)\s*+(?::\s*+\w++\s*+)?(?=,|$)")
_GIVES_KEY = re.compile(r"\bapiKey\b")
_USES_AZURE = re.compile(r"\bnew Azure(Chat)?OpenAI\(")
_TOOL = re.compile(
    r"""\b(?:(?P<holder>\w{1,100})["']? ?[:=] ?)?(?:tool|createTool)\(\s{0,40}\{\s{0,40}"""
    r"""(?:(?:name|id): ?["'](?P<name>[\w.-]{1,128})["'])?"""
    r"""|\bname: ?["'](?P<described>[\w.-]{1,128})["'],"""
    r"""(?=[^{}]{0,500}\b(?:parameters|input_schema|schema)\b)"""
)
_SIGNS = (_READS_INPUT, _CONVERSES, _READS_ARGUMENT, _SERVES, _GIVES_KEY, _USES_AZURE, MODEL_URL)
# Runs the words after it, with all of standard input as one more.
_INPUT_AS_ARGUMENT = ["sh", "-c", 'exec "$@" "$(cat)"', "sh"]


@dataclass
class _NodeSource:
    """What one file says by itself."""

    imports: list[Path] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)
    tools: list[Found] = field(default_factory=list)
    secrets: list[Found] = field(default_factory=list)
    # Those of `_SIGNS` that are found in it.
    patterns: set[re.Pattern[str]] = field(default_factory=set)


@dataclass(frozen=True)
class NodeProgram:
    """A program that answers one input."""

    start: Start
    package: Package
    reads_input: bool

    @property
    def found(self) -> Found:
        return Found(self.start.file.stem, self.start.file)


class NodeCode:
    """The repository's JavaScript and TypeScript."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._files = {*survey.node_files}
        self._packages = {file.parent: Package(file, self._files) for file in survey.package_files}
        self._packages.setdefault(survey.root, Package(survey.root / "package.json", self._files))
        self._sources = {file: self._read(file) for file in survey.node_files}
        self._importers: dict[Path, list[Path]] = defaultdict(list)
        for file, source in self._sources.items():
            survey.inventory.tools += source.tools
            survey.inventory.secrets += source.secrets
            for imported in source.imports:
                self._importers[imported].append(file)

    def choose(self) -> tuple[list[NodeProgram], list[LeftOut]]:
        """Return the programs to draft, and those that call a model but cannot be drafted."""
        with_model = self._importing(f for f, source in self._sources.items() if _has_model(source))
        reading = self._matching(_READS_INPUT)
        conversing = self._matching(_CONVERSES)
        serving = self._matching(_SERVES)
        with_argument = self._matching(_READS_ARGUMENT)
        chosen, left_out = [], []
        for start, package in self._starts(reading):
            file = start.file
            program = NodeProgram(start, package, file in reading and file not in conversing)
            if file not in with_model and not (
                program.reads_input and AGENT_FILE.search(file.stem)
            ):
                continue
            advice = "add a script that reads standard input, calls the agent and prints its answer"
            if file in serving:
                left_out.append(LeftOut(program.found, "it starts a server", advice))
            elif not (program.reads_input or file in with_argument):
                why = "it does not take one input and end"
                left_out.append(LeftOut(program.found, why, advice))
            elif obstacle := self._obstacle(program):
                left_out.append(obstacle)
            else:
                chosen.append(program)
        self._survey.inventory.commands += [each.found for each in chosen]
        return chosen, left_out

    def describe(self, program: NodeProgram) -> FoundAgent:
        start, package = program.start, program.package
        files = reachable([start.file], lambda file: self._sources[file].imports)
        sources = [self._sources[file] for file in files]
        path = start.file.relative_to(self._survey.root).as_posix()
        command = [*(start.runner or ()), path, *start.arguments]
        is_named = AGENT_FILE.search(start.file.stem) or not package.name
        agent = FoundAgent(
            program.found, start.file.stem if is_named else str(package.name), code=files
        )
        agent.command = command if program.reads_input else [*_INPUT_AS_ARGUMENT, *command]
        agent.globs = self._globs(files, package)
        agent.tools = [FoundTool(tool) for source in sources for tool in source.tools]
        agent.secrets = {each.name for source in sources for each in source.secrets}
        packages = {name for source in sources for name in source.packages}
        if not any(_GIVES_KEY in source.patterns for source in sources):
            agent.secrets |= {key for name in packages if (key := _key_of(name))}
            if any(_USES_AZURE in source.patterns for source in sources):
                agent.secrets = agent.secrets - {OPENAI_KEY} | {AZURE_KEY}
        if start.env_file:
            agent.env_files.append(start.env_file)
        elif packages & {"dotenv", "dotenv/config"} and (package.folder / ".env").is_file():
            agent.env_files.append(package.folder / ".env")
        if package.dependencies:
            agent.notes.append(
                "It needs its packages: run `npm install` here, and in CI under `ci.setup`."
            )
        return agent

    def _starts(self, reading: set[Path]) -> Iterator[tuple[Start, Package]]:
        """Yield each program once: those that a package names, then other scripts."""
        found: dict[Path, tuple[Start, Package]] = {}
        for package in self._packages.values():
            for start in package.starts():
                found.setdefault(start.file, (start, package))
        for file in self._sources:
            if file in reading and file not in found and not self._importers[file]:
                package = self._package_of(file)
                found[file] = package.start_of(file), package
        yield from found.values()

    def _obstacle(self, program: NodeProgram) -> LeftOut | None:
        root, runner = self._survey.root, program.start.runner
        if runner is None:
            why = "it is TypeScript, and its package has nothing to run that without a build"
            return LeftOut(program.found, why, "run `npm install --save-dev tsx`")
        # Node looks for a loader from the working folder.
        home = root if runner == ("node",) else program.package.folder
        home = self._survey.other_projects.get(program.start.file, home)
        return needs_own_project(program.found, home, root) if home != root else None

    def _globs(self, files: Iterable[Path], package: Package) -> list[str]:
        """Name the program's code by folder, so that a module added later counts too."""
        found = set()
        for file in files:
            is_below = file.parent != package.folder and file.is_relative_to(package.folder)
            if is_below:
                folder = package.folder / file.relative_to(package.folder).parts[0]
                found.add(f"{self._escaped(folder)}/**/*{file.suffix}")
            else:
                found.add(self._escaped(file))
        if package.file.is_file():
            found.add(self._escaped(package.file))
        return sorted(found)

    def _escaped(self, path: Path) -> str:
        return glob.escape(path.relative_to(self._survey.root).as_posix())

    def _package_of(self, file: Path) -> Package:
        return next(self._packages[each] for each in file.parents if each in self._packages)

    def _importing(self, files: Iterable[Path]) -> set[Path]:
        return {*reachable(files, self._importers.__getitem__)}

    def _matching(self, pattern: re.Pattern[str]) -> set[Path]:
        """Return the files in whose code, or in whose imports' code, the pattern is found."""
        return self._importing(f for f, each in self._sources.items() if pattern in each.patterns)

    def _read(self, file: Path) -> _NodeSource:
        text = _COMMENT_LINE.sub("", read_text(file))
        source = _NodeSource()
        for name in _IMPORT.findall(text):
            if name.startswith("."):
                imported = find_module(file.parent / name, self._files)
            elif name.startswith(("@/", "~/")):
                folder = self._package_of(file).folder
                bases = (find_module(e / name[2:], self._files) for e in (folder / "src", folder))
                imported = next(filter(None, bases), None)
            else:
                source.packages.add(name)
                continue
            source.imports += [imported] if imported else []
        source.patterns = {pattern for pattern in _SIGNS if pattern.search(text)}
        for line, match in _with_lines(_TOOL, text):
            if name := match["name"] or match["described"] or match["holder"]:
                source.tools.append(Found(name, file, line))
        for line, match in _with_lines(_SECRET, text):
            if names_a_secret(match[1]):
                source.secrets.append(Found(match[1], file, line))
        for line, match in _with_lines(_UNPACKED, text):
            names = filter(names_a_secret, _WITHOUT_DEFAULT.findall(match[1]))
            source.secrets += [Found(name, file, line) for name in names]
        return source


def _with_lines(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, re.Match[str]]]:
    line = 1
    counted_to = 0
    for match in pattern.finditer(text):
        line += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        yield line, match


def _has_model(source: _NodeSource) -> bool:
    return MODEL_URL in source.patterns or any(map(_MODEL_PACKAGE.fullmatch, source.packages))


def _key_of(package: str) -> str | None:
    if package in _KEYS_OF_PACKAGES:
        return _KEYS_OF_PACKAGES[package]
    match = _PROVIDER_PACKAGE.fullmatch(package)
    return key_of_provider(match[1] or match[2]) if match else None
