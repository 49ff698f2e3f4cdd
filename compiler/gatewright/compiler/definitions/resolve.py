"""Give a target the prompt and the skills of the definition that its manifest points at."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.definitions.definition import Definition, ListedName, read_definition
from gatewright.compiler.definitions.library import (
    SkillClosure,
    SkillLibrary,
    bundled_files,
    default_roots,
    skill_files,
)
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Prompt, ResolvedCapability, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import Code, closest


def with_definition(target: Target, declared: Declared[AgentManifest]) -> Target:
    """Return the target with the definition's body as its system prompt, and with its skills."""
    manifest = declared.manifest
    paths = declared.paths
    place = declared.place / "definition"
    file = paths.existing(manifest.definition or "", place)
    agent = read_definition(file, place, paths.problems) if file else None
    if agent is None:
        return target
    if "system" in manifest.prompts:
        location = (declared.place / "prompts" / "system").key_location
        message = "the `definition` is the system prompt already"
        paths.problems.error(Code.DUPLICATE_KEY, location, message, "keep one")

    roots = declared_roots(declared) or default_roots(agent.file, paths.repository)
    library = SkillLibrary.of(roots)
    closure = library.closure(agent, manifest.max_skill_depth)
    for preload in closure.unresolved_preloads:
        report_unresolved_preload(preload, library, paths.problems)
    for name in closure.unresolved_calls:
        message = f"`{agent.name}` can come to call the skill `{name}`, which no skills root has"
        hint = "`gatewright lint` shows where"
        paths.problems.warning(Code.UNRESOLVED_CALL, place, message, hint)

    # This adds the skills' files to `paths.named`.
    capabilities = _with_skills(target.capabilities, closure, place, paths)
    return replace(
        target,
        definition=agent.file,
        skills_roots=tuple(roots),
        prompts={**target.prompts, "system": Prompt(agent.body, agent.file)},
        capabilities=capabilities,
        sources=frozenset(paths.named),
    )


def report_unresolved_preload(
    preload: ListedName, library: SkillLibrary, problems: Problems
) -> None:
    """Report a skill that an agent preloads and that the library lacks."""
    message = f"there is no skill `{preload.name}` to preload"
    hint = f"add skills/{preload.name}/SKILL.md, name its skills root, or remove it from `skills`"
    meant = closest(preload.name, library.names)
    if meant:
        hint = f"did you mean `{meant}`?"
    problems.error(Code.UNRESOLVED_PRELOAD, preload.place, message, hint)


def declared_roots(declared: Declared[AgentManifest]) -> list[Path]:
    """Return the folders that the manifest's `skills_roots` names."""
    # A root is not recorded: only the skills that the agent reaches are among its sources.
    paths = replace(declared.paths, named=set())
    roots = []
    for index, name in enumerate(declared.manifest.skills_roots):
        place = declared.place / "skills_roots" / index
        root = paths.existing(name, place, folders=True)
        if root is None:
            continue
        if not any(skill_files(root)):
            hint = "name the folder that holds the skills' folders"
            paths.problems.error(Code.MISSING_FILE, place, f"`{name}` holds no SKILL.md", hint)
        roots.append(root)
    return roots


def _with_skills(
    capabilities: Sequence[ResolvedCapability], closure: SkillClosure, place: Place, paths: Paths
) -> tuple[ResolvedCapability, ...]:
    """Return the manifest's capabilities, followed by the skills that the agent reaches.

    The manifest's own entry for a skill can switch it off or, if it names files, replace it.
    """
    entries = {entry.name: entry for entry in capabilities if entry.kind == "skill"}
    skills = []
    for skill in closure.skills:
        entry = entries.get(skill.name)
        if entry and entry.files:
            continue
        capability = ResolvedCapability(
            kind="skill",
            name=skill.name,
            enabled=entry.enabled if entry else True,
            description=skill.description or None,
            files=_checked_files(skill, place, paths),
            text=skill.body,
            is_preloaded=skill in closure.preloaded,
            is_forked=skill.is_forked,
        )
        skills.append(capability)

    added = {(skill.kind, skill.name) for skill in skills}
    others = [entry for entry in capabilities if (entry.kind, entry.name) not in added]
    return tuple(others + skills)


def _checked_files(skill: Definition, place: Place, paths: Paths) -> tuple[Path, ...]:
    """Return a skill's files. Report broken front matter, and files outside the repository."""
    if not skill.front_matter.is_valid:
        # The library read it without reporting anything.
        read_definition(skill.file, place, paths.problems)
    files = []
    for bundled in bundled_files(skill):
        name = Path(os.path.relpath(bundled, paths.folder)).as_posix()
        file = paths.inside(name, place)
        if file:
            files.append(file)
    return tuple(files)
