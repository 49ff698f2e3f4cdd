"""Find the plugins of a repository that is a plugin or a marketplace."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.definitions.definition import SKILL_FILE
from gatewright.compiler.definitions.furnishing.files import ProjectFiles, as_folder_name, placed
from gatewright.compiler.definitions.furnishing.layouts import Layout
from gatewright.compiler.definitions.furnishing.settings import read_settings
from gatewright.compiler.definitions.furnishing.skills import read_skill, skills_in
from gatewright.compiler.plan import ResolvedCapability
from gatewright.spec.base import as_list

_MANIFESTS = (".claude-plugin/plugin.json", ".codex-plugin/plugin.json")
_MARKETPLACES = (".claude-plugin/marketplace.json", ".agents/plugins/marketplace.json")
# Where a repository with no marketplace keeps its plugins.
_PLUGIN_ROOTS = ("plugins", ".claude/plugins")
_USUAL_NAMES = (
    ".claude-plugin/plugin.json",
    ".lsp.json",
    ".mcp.json",
    "agents",
    "bin",
    "commands",
    "hooks",
    "output-styles",
    "scripts",
    "settings.json",
    "skills",
)


class Plugin(NamedTuple):
    """A plugin of the repository."""

    name: str
    folder: Path
    # The SKILL.md of each of its skills.
    skills: list[Path]
    # A marketplace's entry may be no more than a list of skills.
    is_only_skills: bool = False


def plugins_in(base: Path, project: ProjectFiles) -> Iterator[Plugin]:
    """Yield the plugin that a folder is, and those that its marketplace lists or it keeps."""
    if _manifest_of(base, project) is not None:
        yield read_plugin(base, project)
    marketplaces = [base / name for name in _MARKETPLACES if project.has(base / name)]
    for marketplace in marketplaces:
        yield from _listed_plugins(read_settings(marketplace), base, project)
    if not marketplaces:
        patterns = [f"{root}/*/{name}" for root in _PLUGIN_ROOTS for name in _MANIFESTS]
        manifests = [file for pattern in patterns for file in project.matching(base, pattern)]
        for folder in sorted({file.parents[1] for file in manifests}):
            yield read_plugin(folder, project)


def read_plugin(folder: Path, project: ProjectFiles, listed_name: str | None = None) -> Plugin:
    """Return the plugin in a folder. `listed_name` serves if it has no name of its own."""
    manifest = _manifest_of(folder, project) or {}
    name = str(manifest.get("name") or listed_name or folder.name)
    skills = _skills_at(["skills", *as_list(manifest.get("skills"))], folder, project)
    if not skills and project.has(folder / SKILL_FILE):
        skills = [folder / SKILL_FILE]
    return Plugin(name, folder, skills)


def plugin_folder(files: tuple[Path, ...]) -> Path:
    """Return the folder of the plugin that these files are of."""
    common = Path(os.path.commonpath([file.parent for file in files]))
    for folder in (common, *common.parents[:3]):
        if any((folder / name).is_file() for name in _MANIFESTS):
            return folder
    # A plugin needs no manifest, and may have only one kind of part.
    for folder in (common, *common.parents[:1]):
        if folder.name in _USUAL_NAMES:
            return folder.parent
    return common


def capabilities_of(
    plugin: Plugin, layout: Layout, project: ProjectFiles
) -> list[ResolvedCapability]:
    """Return a plugin's skills, and then the plugin with the rest of its files."""
    whole = ResolvedCapability("plugin", plugin.name, True, None, ())
    # A plugin that is one skill has no part that would remain without it.
    is_one_skill = plugin.skills == [plugin.folder / SKILL_FILE]
    if plugin.is_only_skills or is_one_skill or not layout.plugin_folder:
        skills = [read_skill(file, layout.skill_folders[0], project) for file in plugin.skills]
        return [*(replace(skill, plugin=plugin.name) for skill in skills), whole]

    place = f"{layout.plugin_folder}/{as_folder_name(plugin.name)}"
    skills = []
    for file in plugin.skills:
        parent = os.path.relpath(file.parent.parent, plugin.folder)
        skill = read_skill(file, Path(place, parent).as_posix(), project)
        skills.append(replace(skill, plugin=plugin.name))
    skill_folders = {file.parent for file in plugin.skills}
    files = project.of_bundle(plugin.folder, _USUAL_NAMES)
    rest = [file for file in files if skill_folders.isdisjoint(file.parents)]
    whole = replace(whole, folder=place).with_furnishings(placed(rest, plugin.folder, place))
    return [*skills, whole]


def _manifest_of(folder: Path, project: ProjectFiles) -> dict[str, object] | None:
    for name in _MANIFESTS:
        if project.has(folder / name):
            return read_settings(folder / name)
    return None


def _listed_plugins(
    marketplace: dict[str, object], base: Path, project: ProjectFiles
) -> Iterator[Plugin]:
    """Yield a marketplace's plugins, without those that come from another repository."""
    metadata = marketplace.get("metadata")
    plugin_root = metadata.get("pluginRoot") if isinstance(metadata, dict) else None
    for entry in as_list(marketplace.get("plugins")):
        if not isinstance(entry, dict):
            continue
        source = entry.get("source")
        if isinstance(source, dict) and source.get("source") == "local":
            source = source.get("path")
        folder = _inside(base, source)
        if folder and not os.path.isdir(folder):
            project.note(folder)
            folder = _inside(base, f"{plugin_root or '.'}/{source}")
        if folder is None or not os.path.isdir(folder):
            continue
        name = str(entry.get("name") or folder.name)
        if entry.get("skills") and _manifest_of(folder, project) is None:
            skills = _skills_at(as_list(entry["skills"]), folder, project)
            yield Plugin(name, folder, skills, is_only_skills=True)
        else:
            yield read_plugin(folder, project, name)


def _skills_at(written: list[object], folder: Path, project: ProjectFiles) -> list[Path]:
    """Return the skills at some paths of a plugin. Each path is a skill's folder, or holds some."""
    roots = filter(None, (_inside(folder, name) for name in written))
    return list(dict.fromkeys(file for root in roots for file in skills_in(root, project)))


def _inside(folder: Path, written: object) -> Path | None:
    """Return the path that a plugin's manifest names, unless it leaves the folder."""
    if not isinstance(written, str) or not written.isprintable():
        return None
    path = Path(os.path.normpath(folder / written))
    return path if path.is_relative_to(folder) else None
