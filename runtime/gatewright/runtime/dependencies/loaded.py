"""What a run loaded, in the form that results keep: the same on every machine.

It maps each path to a fingerprint. A folder that was listed has a slash at its end.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from gatewright.runtime.dependencies import kinds
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.references import FileReferences, text_of
from gatewright.runtime.dependencies.tree import ABSENT, PRESENT, WorkingTree
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.locks import lock_fingerprints, without_locks
from gatewright.runtime.records.results import WRITTEN
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.setup.file_log import Role
from gatewright.spec.fingerprint import fingerprint

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def loaded_by_agent(declared: DeclaredFiles, used_files: UsedFiles) -> dict[str, str]:
    """Return the files beside its surfaces that the target's behaviour rests on."""
    tree = declared.tree
    loaded = _used(tree, used_files, "agent")
    for name in filter(tree.is_env_file, used_files.names("agent", "setting")):
        if used_files.states["agent", "setting", name] != ABSENT:
            loaded[name] = used_files.states["agent", "setting", name]

    rewritten = set(filter(used_files.is_written, loaded))
    memories = _memories(declared, used_files, rewritten)
    for name in rewritten - memories:
        del loaded[name]
    loaded |= dict.fromkeys(memories, WRITTEN)
    return _shareable(tree, loaded, left_out=declared.surface_files)


def loaded_by_scorers(declared: DeclaredFiles, used_files: UsedFiles) -> dict[str, str]:
    """Return the files beside their code that the user's own scorers rest on."""
    tree = declared.tree
    loaded = _used(tree, used_files, "scorer")
    left_out = {name for name in loaded if used_files.is_written(name) or tree.is_declaration(name)}
    # To name one of the agent's files is not to read it.
    left_out |= declared.surface_files - used_files.names("scorer", "read")
    return _shareable(tree, loaded, left_out=left_out | declared.scorer_code)


def surfaces_after(declared: DeclaredFiles, used_files: UsedFiles) -> dict[str, str]:
    """Return the surfaces as results keep them, so that what the run wrote is no drift."""
    tree = declared.tree
    surfaces = dict(declared.surfaces.fingerprints)
    rewritten = set(filter(used_files.is_written, declared.surface_files - declared.instructions))
    if rewritten and all(file.is_file() for file in declared.surfaces.files):
        # A tool's or a skill's files are a part of its fingerprint.
        now = read_surfaces(declared.target, tree.root, tree.plan.repository).fingerprints
        surfaces = without_locks(now) | lock_fingerprints(declared.surfaces.locks)
    for surface in surfaces:
        kind, _, name = surface.partition(":")
        if kind in ("code", "file") and name in rewritten:
            surfaces[surface] = WRITTEN
    patterns = [tree.name_from_git(source) for source in declared.target.sources]
    for name in used_files.written - declared.surface_files:
        is_declared = any(fnmatchcase(name, each.replace("**/", "*")) for each in patterns)
        if is_declared and tree.path(name).is_file():
            surfaces[f"file:{name}"] = WRITTEN
    return dict(sorted(surfaces.items()))


def changed_since(tree: WorkingTree, loaded: Mapping[str, str]) -> list[str]:
    """Return the paths in `loaded` that are no longer as it has them."""
    changed = []
    for name, state in loaded.items():
        if state == WRITTEN or not tree.is_inside(name):
            continue
        if name.endswith("/"):
            now = _listing_fingerprint(tree, name.removesuffix("/"))
        else:
            now = tree.presence(name) if state == PRESENT else tree.content(name)
        if now != state:
            changed.append(name)
    return changed


def changed_between(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Return the paths that two runs both used, and found in different states."""
    changed = []
    for name in sorted(before.keys() & after.keys()):
        states = {before[name], after[name]}
        is_unknown = WRITTEN in states or (PRESENT in states and ABSENT not in states)
        if len(states) > 1 and not is_unknown:
            changed.append(name)
    return changed


def touched_by(changes: Mapping[str, str], loaded: Mapping[str, str]) -> Iterator[str]:
    """Yield the changed files that bear on `loaded`. Each is `added`, `removed` or `edited`."""
    # A submodule, or a link to a folder, shows as one path.
    containers = {folder for name in loaded for folder in _folders_above(name)}
    for name, change in changes.items():
        is_edit = change == "edited"
        if (
            name in containers
            or not _can_be_stored(name)
            or (name in loaded and not (is_edit and loaded[name] == PRESENT))
            or not is_edit
            and any(_is_affected(each, name, loaded) for each in _folders_above(name))
        ):
            yield name


def newly_importable(
    tree: WorkingTree, changes: Mapping[str, str], code: Iterable[str]
) -> Iterator[str]:
    """Yield the added Python modules whose names are in the code, which may import them now."""
    added = [name for name, change in changes.items() if change == "added" and name.endswith(".py")]
    words: set[str] = set()
    for name in filter(tree.is_inside, code) if added else ():
        words.update(re.findall(r"\w+", text_of(tree.path(name))))
    for name in added:
        module = tree.path(name.removesuffix("/__init__.py"))
        if module.stem in words and not module.with_name("__init__.py").exists():
            yield name


def _can_be_stored(name: str) -> bool:
    """Return whether a name is text. The bytes of one that is not in UTF-8 fit into no JSON."""
    return _UNDECODED_BYTE.search(name) is None


def _is_affected(folder: str, name: str, loaded: Mapping[str, str]) -> bool:
    """Return whether a file that comes or goes below a folder changes what a run saw of that."""
    if loaded.get(folder) == ABSENT:
        return True
    return f"{folder}/" in loaded and not kinds.is_log(name)


def _folders_above(name: str) -> Iterator[str]:
    folder = posixpath.dirname(name)
    while folder:
        yield folder
        if posixpath.basename(folder) == "..":
            return
        folder = posixpath.dirname(folder)
    yield "."


def _used(tree: WorkingTree, used_files: UsedFiles, role: Role) -> dict[str, str]:
    listed = used_files.names(role, "list")
    missing_modules = set(_missing_modules(tree, used_files.names(role, "probe")))
    used = {}
    for name in used_files.names(role, "probe"):
        state = used_files.states[role, "probe", name]
        is_implied = (posixpath.dirname(name) or ".") in listed
        # Whoever follows a path asks after each folder on the way.
        if not (is_implied or tree.path(name).is_dir() or name in missing_modules):
            used[name] = state
    for name in used_files.names(role, "named"):
        if not used_files.is_written(name):
            used[name] = used_files.states[role, "named", name]
    for name in used_files.names(role, "read"):
        if not tree.path(name).is_dir():
            used[name] = used_files.states[role, "read", name]
    written_folders = {posixpath.dirname(name) or "." for name in used_files.written}
    for name in listed:
        is_written = name in written_folders
        used[f"{name}/"] = WRITTEN if is_written else _listing_fingerprint(tree, name)
    return used


def _missing_modules(tree: WorkingTree, probed: set[str]) -> Iterator[str]:
    """Yield where an import looked in vain for a module that another machine may have installed."""
    for name in probed:
        package = f"{name.removesuffix('.py')}/__init__.py"
        if package in probed and not tree.path(name).with_name("__init__.py").exists():
            yield from (name, package)


def _memories(declared: DeclaredFiles, used_files: UsedFiles, rewritten: set[str]) -> set[str]:
    """Return those of the files that the run read and then wrote, which another run would too."""
    found = {
        name
        for name in rewritten
        if used_files.states.get(("agent", "read", name), ABSENT) != ABSENT
    }
    if found == rewritten:
        return found
    # A file that the run made may have a name that is new each time.
    references = FileReferences(declared.tree, declared.surface_files, (), ())
    return found | {name for name in rewritten if references.spells_out(name)}


def _listing_fingerprint(tree: WorkingTree, name: str) -> str:
    entries = [each for each in tree.entries(name) if not kinds.is_report(tree.path(each))]
    # Git has no empty folders, and what it ignores is not on every machine.
    kept = set(entries) - tree.ignored(entries)
    return fingerprint(sorted(each for each in kept if not tree.is_empty_folder(each)))


def _shareable(
    tree: WorkingTree, loaded: Mapping[str, str], left_out: Iterable[str]
) -> dict[str, str]:
    """Return, sorted, the entries that belong in a committed file."""
    names = set(filter(_can_be_stored, loaded.keys() - left_out))
    ignored = tree.ignored([name.removesuffix("/") for name in names])
    return {name: loaded[name] for name in sorted(names) if name.removesuffix("/") not in ignored}
