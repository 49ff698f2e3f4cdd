"""Give a coding agent the skills, plugins, instructions and settings of its project."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.definitions.definition import SKILL_FILE
from gatewright.compiler.definitions.furnishing.files import ProjectFiles
from gatewright.compiler.definitions.furnishing.layouts import Layout
from gatewright.compiler.definitions.furnishing.plugins import (
    capabilities_of,
    plugin_folder,
    plugins_in,
    read_plugin,
)
from gatewright.compiler.definitions.furnishing.settings import instructions_in, settings_in
from gatewright.compiler.definitions.furnishing.skills import read_skill, skills_in
from gatewright.compiler.definitions.library import USUAL_ROOTS
from gatewright.compiler.definitions.resolve import declared_roots
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import ResolvedCapability, Target
from gatewright.compiler.repository.paths import folders_upwards, real_path
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import Code, suggest


def with_furnishings(
    target: Target, declared: Declared[AgentManifest], root: Path, layout: Layout
) -> Target:
    """Return the target with all that its program would find in the project."""
    project = ProjectFiles(root, declared.paths.repository)
    named = list(_named_by_manifest(target, layout, project))
    found = find_capabilities(layout, project, declared_roots(declared))
    capabilities = _with_entries(_each_once([*named, *found]), target.capabilities, declared)
    # What a manifest names may be made by a build, and so be ignored as a whole.
    ignored = project.ignored(file for each in named for file in each.files)
    capabilities = [_without(each, ignored) or each for each in capabilities]
    sources = target.sources | project.searched
    # The front matter of a definition counts too, since the program reads its tools there.
    files = (*target.files, target.definition) if target.definition else target.files
    return replace(target, capabilities=tuple(capabilities), files=files, sources=sources)


def find_capabilities(
    layout: Layout, project: ProjectFiles, roots: Sequence[Path] = ()
) -> list[ResolvedCapability]:
    """Return what the program is given of the project's folder and those above it.

    Skills are also sought in `roots`, or else where a repository keeps those that it publishes.
    """
    bases = folders_upwards(project.root, project.repository)
    own_folder = layout.skill_folders[0]
    found = instructions_in(bases, layout, project)
    found += _skills_under(roots, own_folder, project)
    for base in bases:
        for folder in layout.skill_folders:
            found += _skills_under([base / folder], folder, project)
        found += settings_in(base, layout, project)
        if not roots:
            found += _published(base, layout, project)
    found = _committed(found, project)

    if not any(each.kind == "skill" for each in found):
        # Skills are the same for every program, wherever a project with no others keeps them.
        others = [base / name for base in bases for name in (*USUAL_ROOTS, ".codex/skills")]
        skills = _skills_under(others, own_folder, project)
        loose = [file for base in bases for file in project.matching(base, f"*/{SKILL_FILE}")]
        skills += [read_skill(file, own_folder, project) for file in loose]
        found += _committed(skills, project)
    return _each_once(found)


def without_files(target: Target, is_private: Callable[[Path], bool]) -> Target:
    """Return the target with no file furnished that is private, or lies in a private folder."""

    def is_withheld(file: Path) -> bool:
        real = real_path(file)
        return any(map(is_private, (real, *real.parents)))

    def change_part(part: Target) -> Target:
        capabilities = []
        for capability in part.capabilities:
            files = (furnishing.file for furnishing in capability.furnishings)
            capabilities.append(_without(capability, set(filter(is_withheld, files))))
        return replace(part, capabilities=tuple(filter(None, capabilities)))

    return target.with_parts(change_part)


def _skills_under(
    roots: Iterable[Path], place: str, project: ProjectFiles
) -> list[ResolvedCapability]:
    return [read_skill(file, place, project) for root in roots for file in skills_in(root, project)]


def _published(base: Path, layout: Layout, project: ProjectFiles) -> list[ResolvedCapability]:
    """Return what a folder offers as a plugin, a marketplace, a set of skills or one skill."""
    found = []
    for plugin in plugins_in(base, project):
        found += capabilities_of(plugin, layout, project)
    found += _skills_under([base / "skills"], layout.skill_folders[0], project)
    if project.has(base / SKILL_FILE):
        found.append(read_skill(base / SKILL_FILE, layout.skill_folders[0], project))
    return found


def _named_by_manifest(
    target: Target, layout: Layout, project: ProjectFiles
) -> Iterator[ResolvedCapability]:
    """Yield the skills and plugins whose files the manifest or its `definition` names."""
    own_folder = layout.skill_folders[0]
    for entry in target.capabilities:
        file = entry.main_file if entry.kind == "skill" else None
        if file:
            skill = read_skill(file, own_folder, project, entry.name)
            # Only the skills of a `definition` have a text, and only those may be preloaded.
            is_preloaded = entry.is_preloaded and entry.text is not None
            yield replace(skill, text=entry.text, is_preloaded=is_preloaded)
        elif entry.kind == "plugin" and entry.files:
            plugin = read_plugin(plugin_folder(entry.files), project)
            yield from capabilities_of(plugin._replace(name=entry.name), layout, project)


def _committed(found: list[ResolvedCapability], project: ProjectFiles) -> list[ResolvedCapability]:
    """Leave out the files that git ignores, which are one person's and which CI would lack."""
    ignored = project.ignored(file for each in found for file in each.files)
    return list(filter(None, (_without(each, ignored) for each in found)))


def _without(capability: ResolvedCapability, files: set[Path]) -> ResolvedCapability | None:
    """Return a capability without some of its files, or None if it is nothing without them."""
    furnishings = capability.furnishings
    kept = [furnishing for furnishing in furnishings if furnishing.file not in files]
    if len(kept) == len(furnishings):
        return capability
    if not kept or (capability.kind == "skill" and furnishings[0] != kept[0]):
        return None
    return capability.with_furnishings(kept)


def _each_once(found: Iterable[ResolvedCapability]) -> list[ResolvedCapability]:
    """Keep the first of those that have one name or one place, or are one skill by two ways."""
    kept = []
    seen: set[object] = set()
    for capability in found:
        marks: set[object] = {(capability.kind, capability.name)}
        marks.update(furnishing.place for furnishing in capability.furnishings[:1])
        if capability.kind == "skill":
            marks.add(real_path(capability.files[0]))
            if capability.plugin and seen & marks == {("skill", capability.name)}:
                # The program tells the skills of plugins apart by this longer name.
                capability = replace(capability, name=f"{capability.plugin}:{capability.name}")
                marks.remove(("skill", capability.name.partition(":")[2]))
        if seen.isdisjoint(marks):
            kept.append(capability)
            seen |= marks
    return kept


def _with_entries(
    found: list[ResolvedCapability],
    entries: Sequence[ResolvedCapability],
    declared: Declared[AgentManifest],
) -> list[ResolvedCapability]:
    """Return what was found, switched off where the manifest says so, and the manifest's rest."""
    capabilities = list(found)
    for entry in entries:
        matches = [
            index
            for index, each in enumerate(found)
            if each.kind == entry.kind and entry.name in (each.name, *each.aliases)
        ]
        for index in matches:
            capabilities[index] = replace(found[index], enabled=entry.enabled)
        if not matches:
            capabilities.append(entry)
            _warn_of_absence(entry, found, declared)
    return capabilities


def _warn_of_absence(
    entry: ResolvedCapability, found: list[ResolvedCapability], declared: Declared[AgentManifest]
) -> None:
    if entry.kind not in ("skill", "plugin") or not entry.enabled:
        return
    names = [each.name for each in found if each.kind == entry.kind]
    message = f"the agent gets no {entry.kind} `{entry.name}`, since none was found"
    hint = f"give the `path` of its folder; {suggest(entry.name, names)}"
    place = declared.place / f"{entry.kind}s"
    declared.paths.problems.warning(Code.DANGLING_REFERENCE, place, message, hint)
