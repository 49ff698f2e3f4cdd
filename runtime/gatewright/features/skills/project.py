"""The folder that holds skills and agents, with its manifests if it has any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import abspath
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec

from gatewright.compiler.definitions.definition import SKILL_FILE
from gatewright.compiler.definitions.discovery import is_definition, source_files
from gatewright.compiler.loading.load import Declared, Manifests, load_manifests
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import find_repository, project_at, real_path
from gatewright.compiler.resolving.project import check_lint_settings
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.lint import LintSettings


@dataclass(frozen=True)
class SkillsProject:
    """A folder of skills and agents. Unlike a Plan, it needs no manifest."""

    root: Path
    repository: Path
    manifests: Manifests
    # The Project's `lint` key, as it was written.
    lint: bool | LintSettings | None = None

    @classmethod
    def load(cls, start: Path) -> Self:
        """Load the project that holds `start`, or take that folder alone if there is none.

        The manifests are not resolved, since what would stop that is for lint to report.
        """
        root = project_at(start)
        if root is None:
            folder = start.resolve()
            return cls(folder, find_repository(folder), Manifests())

        problems = Problems()
        repository = find_repository(root)
        manifests = load_manifests(root, repository, problems)
        project = manifests.project
        lint = project.manifest.lint if project else None
        if project and isinstance(lint, LintSettings):
            check_lint_settings(lint, project.place / "lint", project.paths)
        problems.finish()
        return cls(root, repository, manifests, lint)

    @cached_property
    def settings(self) -> LintSettings:
        """Return the Project's lint settings, or the default ones."""
        return self.lint if isinstance(self.lint, LintSettings) else LintSettings()

    @property
    def tokenizer(self) -> Path | None:
        """Return the tokenizer file that the Project names, if it names one."""
        project = self.manifests.project
        if project and project.manifest.tokenizer:
            return self.root / project.manifest.tokenizer
        return None

    @cached_property
    def agents_by_definition(self) -> dict[Path, Declared[AgentManifest]]:
        """Return each Agent that names a `definition`, by the file that it names."""
        return {
            Path(abspath(agent.paths.folder / agent.manifest.definition)): agent
            for agent in self.manifests.agents
            if agent.manifest.definition
        }

    def selected_files(self, named: Sequence[Path] = ()) -> list[Path]:
        """Return the definitions in the named files and folders, or all that the settings cover."""
        for path in named:
            _require_lintable(path)
        paths = [Path(abspath(path)) for path in named] or self._default_paths()

        files = set()
        for path in paths:
            if path.is_file():
                files.add(path)
            elif path.is_dir():
                files.update(filter(is_definition, source_files(path)))
                files.update(_linked_skills(path))

        # The last name of a file wins, so those that go through a link come first.
        kept = sorted(self.without_excluded(files))
        links_first = sorted(kept, key=lambda file: real_path(file) == file)
        return sorted({real_path(file): file for file in links_first}.values())

    def all_files(self) -> list[Path]:
        """Return every definition of the project, whatever the lint settings say."""
        files = set(filter(is_definition, source_files(self.root)))
        for file in self.agents_by_definition:
            if file.is_file() and file.is_relative_to(self.repository):
                files.add(file)
        return sorted(files)

    def without_excluded(self, files: Iterable[Path]) -> list[Path]:
        """Return the files that `lint.exclude` does not match."""
        patterns = GitIgnoreSpec.from_lines(self.settings.exclude)

        def is_excluded(file: Path) -> bool:
            if not file.is_relative_to(self.root):
                return False
            return patterns.match_file(file.relative_to(self.root))

        return [file for file in files if not is_excluded(file)]

    def _default_paths(self) -> list[Path]:
        names = self.settings.paths or ["."]
        paths = [Path(abspath(self.root / name)) for name in names]
        return paths + [file for file in self.agents_by_definition if file.is_file()]


def _linked_skills(folder: Path) -> list[Path]:
    """Return the skills that are linked into a folder such as `.claude/skills`."""
    if folder.name != "skills":
        return []
    files = [entry / SKILL_FILE for entry in folder.iterdir() if entry.is_symlink()]
    return [file for file in files if file.is_file()]


def _require_lintable(written: Path) -> None:
    path = Path(abspath(written))
    is_markdown = path.is_file() and path.suffix.lower() == ".md"
    if is_markdown or path.is_dir():
        return
    fault = "is not a Markdown file" if path.exists() else "does not exist"
    hint = "name a skill's or an agent's file, or a folder of them"
    raise BadInput(Diagnostic(Code.MISSING_FILE, f"`{written}` {fault}", hint))
