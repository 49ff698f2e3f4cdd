"""The folder that is linted, with its manifests if it has any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import abspath
from pathlib import Path

from pathspec import GitIgnoreSpec

from gatewright.compiler.definitions.discovery import is_definition, source_files
from gatewright.compiler.loading.load import Declared, Manifests, load_manifests
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import find_repository, project_at
from gatewright.compiler.resolving.resolve import check_lint_settings
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.lint import LintSettings


@dataclass(frozen=True)
class Workspace:
    root: Path
    repository: Path
    manifests: Manifests
    lint: bool | LintSettings | None = None

    @classmethod
    def at(cls, start: Path) -> "Workspace":
        """The manifests are not resolved, since what would stop that is for lint to report."""
        root, problems = project_at(start), Problems()
        repository = find_repository(root or start.resolve())
        manifests = load_manifests(root, repository, problems) if root else Manifests()
        if (project := manifests.project) and isinstance(project.manifest.lint, LintSettings):
            check_lint_settings(project.manifest.lint, project.place / "lint", project.paths)
        problems.finish()
        return cls(
            root or start.resolve(),
            repository,
            manifests,
            project.manifest.lint if project else None,
        )

    @cached_property
    def settings(self) -> LintSettings:
        return self.lint if isinstance(self.lint, LintSettings) else LintSettings()

    @property
    def tokenizer(self) -> Path | None:
        name = self.manifests.project and self.manifests.project.manifest.tokenizer
        return self.root / name if name else None

    @cached_property
    def pointers(self) -> dict[Path, Declared[AgentManifest]]:
        """Each file that an Agent names as its `definition`."""
        return {
            Path(abspath(each.paths.folder / each.manifest.definition)): each
            for each in self.manifests.agents
            if each.manifest.definition
        }

    def files(self, named: Sequence[Path] = ()) -> list[Path]:
        """The definitions in these files and folders, or else all that the settings take in."""
        paths = [Path(abspath(path)) for path in named]
        for path, written in zip(paths, named, strict=True):
            if not (path.is_dir() or (path.is_file() and path.suffix.lower() == ".md")):
                message = "is not a Markdown file" if path.exists() else "does not exist"
                hint = "name a skill's or an agent's file, or a folder of them"
                raise BadInput(Diagnostic(Code.MISSING_FILE, f"`{written}` {message}", hint))
        if not paths:
            paths = [Path(abspath(self.root / name)) for name in self.settings.paths or ["."]]
            paths += [file for file in self.pointers if file.is_file()]
        found = (f for path in paths if path.is_dir() for f in source_files(path))
        files = [*(path for path in paths if path.is_file()), *filter(is_definition, found)]
        return sorted(self.included(dict.fromkeys(files)))

    def every_file(self) -> list[Path]:
        named = (f for f in self.pointers if f.is_file() and f.is_relative_to(self.repository))
        return sorted({*filter(is_definition, source_files(self.root)), *named})

    def included(self, files: Iterable[Path]) -> list[Path]:
        excluded = GitIgnoreSpec.from_lines(self.settings.exclude)
        return [
            file
            for file in files
            if not (
                file.is_relative_to(self.root) and excluded.match_file(file.relative_to(self.root))
            )
        ]
