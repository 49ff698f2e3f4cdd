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

# `all-in-one` preloads every skill, `one-for-all` runs each skill in a context of its own, and
# `plugin-omni` preloads only a menu from which the agent loads the skills that it needs.
Variant = Literal["original", "all-in-one", "one-for-all", "plugin-omni"]
VARIANTS: tuple[Variant, ...] = get_args(Variant)


@dataclass(frozen=True)
class VariantFamily:
    """An agent's Markdown definition, with the places of its variants and its skills."""

    project: SkillsProject
    original: Definition
    # The id of the Agent by which the user named it, if not by its path.
    agent_id: str | None
    # The skills roots that the user or the Agent names. If there are none, the usual ones apply.
    named_roots: Sequence[Path]
    # The files that the user names for some of the variants.
    named_files: Mapping[Variant, Path]
    max_depth: int

    @classmethod
    def find(
        cls,
        project: SkillsProject,
        name: str,
        files: Mapping[Variant, Path],
        roots: Sequence[Path],
        max_depth: int | None,
    ) -> "VariantFamily":
        """Return the family of `name`: a path, or the id of an Agent that has a `definition`."""
        file = _definition_file(project, name)
        named = next((each for each in project.manifests.agents if each.manifest.id == name), None)
        agent = named or project.agents_by_definition.get(file)
        if agent and not roots:
            roots = [agent.paths.folder / root for root in agent.manifest.skills_roots]
        for root in roots:
            _check_skills_root(root)
        if max_depth is None:
            max_depth = agent.manifest.max_skill_depth if agent else DEFAULT_DEPTH
        return cls(
            project=project,
            original=read_valid_definition(file),
            agent_id=name if named else None,
            named_roots=[Path(abspath(root)) for root in roots],
            named_files={variant: Path(abspath(path)) for variant, path in files.items()},
            max_depth=max_depth,
        )

    @property
    def skills_roots(self) -> Sequence[Path]:
        """Return the folders in which skills are looked for."""
        if self.named_roots:
            return self.named_roots
        file = self.original.file
        if file.is_relative_to(self.project.repository):
            return default_roots(file, self.project.repository)
        return default_roots(file, find_repository(file.parent))

    def is_defined_by(self, agent: Declared[AgentManifest]) -> bool:
        """Return whether an Agent's `definition` is the original."""
        return _definition_of(agent) == self.original.file

    def read_library(self) -> SkillLibrary:
        """Read the skills afresh, since writing variants may add some."""
        return SkillLibrary.of(self.skills_roots)

    def file_of(self, variant: Variant) -> Path:
        """Return the path of a variant's file, which need not exist.

        By default it is beside the original, so that relative links still hold.
        """
        if variant in self.named_files:
            return self.named_files[variant]
        original = self.original.file
        if variant == "original":
            return original
        if original.stem.casefold() in ("agent", "skill"):
            return original.with_name(f"{original.parent.name}-{variant}.agent.md")
        stem = original.stem.removesuffix(".agent")
        suffixes = original.name.removeprefix(stem)
        return original.with_name(f"{stem}-{variant}{suffixes}")


def read_valid_definition(file: Path) -> Definition:
    """Read a definition, and raise BadInput if a loader would skip the file."""
    problems = Problems()
    definition = read_definition(file, None, problems)
    problems.finish()
    assert definition
    return definition


def _definition_of(agent: Declared[AgentManifest]) -> Path | None:
    written = agent.manifest.definition
    return Path(abspath(agent.paths.folder / written)) if written else None


def _definition_file(project: SkillsProject, name: str) -> Path:
    agents = project.manifests.agents
    files_by_id = {
        each.manifest.id: _definition_of(each) for each in agents if _definition_of(each)
    }
    file = files_by_id.get(name) or Path(abspath(name))
    is_definition = name in files_by_id or file.suffix.lower() == ".md"
    if is_definition and file.is_file():
        return file

    similar_id = closest(name, files_by_id)
    if any(agent.manifest.id == name for agent in agents):
        hint = (
            "give the path of an agent's Markdown file; "
            f"to run tasks with and without a skill, use `gatewright ablate {name} EVAL`"
        )
    elif similar_id:
        hint = f"did you mean `{similar_id}`?"
    else:
        hint = "give the path of an agent's Markdown file, or an Agent with a `definition`"
    raise BadInput(Diagnostic(Code.MISSING_FILE, f"`{name}` is no Markdown file", hint))


def _check_skills_root(root: Path) -> None:
    if root.is_dir() and any(skill_files(root)):
        return
    fault = "holds no SKILL.md" if root.is_dir() else "is not a folder"
    hint = "name the folder that holds the skills' folders"
    raise BadInput(Diagnostic(Code.MISSING_FILE, f"the skills root `{root}` {fault}", hint))
