"""Give a target the prompt and the skills of the definition that its manifest points at."""

import os
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.definitions.definition import Definition, Named, read_definition
from gatewright.compiler.definitions.library import (
    Library,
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
    manifest, paths, at = declared.manifest, declared.paths, declared.place / "definition"
    problems = paths.problems
    file = paths.existing(manifest.definition or "", at)
    if not (file and (agent := read_definition(file, at, problems))):
        return target
    if "system" in manifest.prompts:
        where = (declared.place / "prompts" / "system").key_location
        message = "the `definition` is the system prompt already"
        problems.error(Code.DUPLICATE_KEY, where, message, "keep one")

    roots = [
        root
        for index, name in enumerate(manifest.skills_roots)
        if (root := _root(name, declared.place / "skills_roots" / index, paths))
    ]
    roots = roots or default_roots(file, paths.repository)
    library = Library.of(roots)
    closure = library.closure(agent, manifest.max_skill_depth)
    for each in closure.unresolved_preloads:
        report_unresolved(each, library, problems)
    for name in closure.unresolved_calls:
        message = f"`{agent.name}` can come to call the skill `{name}`, which no skills root has"
        problems.warning(Code.UNRESOLVED_CALL, at, message, "`gatewright lint` shows where")
    # The manifest's own entry for a skill wins, so that it can switch one off.
    own = {each.name: each for each in target.capabilities if each.kind == "skill"}
    skills = [
        replace(_skill(skill, at, paths), is_preloaded=skill in closure.preloaded)
        for skill in closure.skills
        if not (skill.name in own and own[skill.name].files)
    ]
    skills = [replace(s, enabled=own[s.name].enabled) if s.name in own else s for s in skills]
    taken = {skill.name for skill in skills}
    others = [c for c in target.capabilities if c.kind != "skill" or c.name not in taken]
    return replace(
        target,
        definition=file,
        skills_roots=tuple(roots),
        prompts={**target.prompts, "system": Prompt(agent.body, file)},
        capabilities=(*others, *skills),
        sources=frozenset(paths.named),
    )


def report_unresolved(preload: Named, library: Library, problems: Problems) -> None:
    near = closest(preload.name, library.names)
    hint = f"add skills/{preload.name}/SKILL.md, name its skills root, or remove it from `skills`"
    message = f"there is no skill `{preload.name}` to preload"
    hint = f"did you mean `{near}`?" if near else hint
    problems.error(Code.UNRESOLVED_PRELOAD, preload.place, message, hint)


def _root(name: str, place: Place, paths: Paths) -> Path | None:
    # Only the skills that the agent reaches are among its sources.
    root = replace(paths, named=set()).existing(name, place, folders=True)
    if root and not any(skill_files(root)):
        hint = "name the folder that holds the skills' folders"
        paths.problems.error(Code.MISSING_FILE, place, f"`{name}` holds no SKILL.md", hint)
    return root


def _skill(skill: Definition, place: Place, paths: Paths) -> ResolvedCapability:
    if not skill.front.is_valid:
        read_definition(skill.file, place, paths.problems)
    names = (Path(os.path.relpath(file, paths.folder)).as_posix() for file in bundled_files(skill))
    files = tuple(file for name in names if (file := paths.inside(name, place)))
    return ResolvedCapability(
        "skill",
        skill.name,
        True,
        skill.description or None,
        files,
        text=skill.body,
        is_forked=skill.is_forked,
    )
