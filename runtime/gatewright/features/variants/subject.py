"""The agent whose variants are compared, and where their files are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os.path import abspath
from pathlib import Path
from typing import Literal, get_args

from gatewright.compiler.definitions.definition import Definition, read_definition
from gatewright.compiler.definitions.library import (
    DEFAULT_DEPTH,
    SkillLibrary,
    default_roots,
    skill_files,
)
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import find_repository
from gatewright.features.skills.project import SkillsProject
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, closest

Variant = Literal["original", "all-in-one", "one-for-all", "plugin-omni"]
VARIANTS: tuple[Variant, ...] = get_args(Variant)


@dataclass(frozen=True)
class Subject:
    workspace: SkillsProject
    original: Definition
    # The Agent that points at it, which says how to run it.
    agent: Declared[AgentManifest] | None
    given_roots: Sequence[Path]
    given_files: Mapping[Variant, Path]
    max_depth: int

    @classmethod
    def named(
        cls,
        workspace: SkillsProject,
        name: str,
        files: Mapping[Variant, Path],
        roots: Sequence[Path],
        max_depth: int | None,
    ) -> "Subject":
        """`name` is a path, or the id of an Agent that has a `definition`."""
        by_id = {each.manifest.id: file for file, each in workspace.agents_by_definition.items()}
        file = by_id.get(name) or Path(abspath(name))
        if not (file.is_file() and (name in by_id or file.suffix.lower() == ".md")):
            near = closest(name, by_id)
            hint = "give the path of an agent's Markdown file, or an Agent with a `definition`"
            hint = f"did you mean `{near}`?" if near else hint
            raise BadInput(Diagnostic(Code.MISSING_FILE, f"`{name}` is no Markdown file", hint))
        agent = workspace.agents_by_definition.get(file)
        if agent and not roots:
            roots = [agent.paths.folder / each for each in agent.manifest.skills_roots]
        for root in roots:
            if not (root.is_dir() and any(skill_files(root))):
                fault = "holds no SKILL.md" if root.is_dir() else "is not a folder"
                hint = "name the folder that holds the skills' folders"
                raise BadInput(
                    Diagnostic(Code.MISSING_FILE, f"the skills root `{root}` {fault}", hint)
                )
        depth = max_depth or (agent.manifest.max_skill_depth if agent else DEFAULT_DEPTH)
        absolute = {variant: Path(abspath(path)) for variant, path in files.items()}
        return cls(
            workspace, sound(file), agent, [Path(abspath(r)) for r in roots], absolute, depth
        )

    @property
    def roots(self) -> Sequence[Path]:
        file = self.original.file
        is_ours = file.is_relative_to(self.workspace.repository)
        top = self.workspace.repository if is_ours else find_repository(file.parent)
        return self.given_roots or default_roots(file, top)

    def library(self) -> SkillLibrary:
        return SkillLibrary.of(self.roots)

    def file(self, variant: Variant) -> Path:
        """It need not exist. Beside the original, so that relative links still hold."""
        file = self.original.file
        if variant == "original" or variant in self.given_files:
            return self.given_files.get(variant, file)
        if file.stem.casefold() in ("agent", "skill"):
            return file.with_name(f"{file.parent.name}-{variant}.agent.md")
        stem = file.stem.removesuffix(".agent")
        return file.with_name(f"{stem}-{variant}{file.name.removeprefix(stem)}")


def sound(file: Path) -> Definition:
    """Raises BadInput where a loader would skip the file."""
    problems = Problems()
    found = read_definition(file, None, problems)
    problems.finish()
    assert found
    return found
