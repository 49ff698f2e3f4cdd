"""Find out what a checkout in CI needs beside git's own files, and what it can never have."""

import glob
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Install, Plan
from gatewright.compiler.rendering.vendored import vendored_archives
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.modules import is_python, local_modules
from gatewright.compiler.repository.paths import BASELINES
from gatewright.compiler.repository.submodules import SUBMODULE_MODE
from gatewright.spec.diagnostics import Code, Diagnostic, Severity, listed

_ATTRIBUTES = ".gitattributes"
_LFS_RULE = re.compile(rb"^[^#\n]*\sfilter=lfs\b", re.MULTILINE)


@dataclass(frozen=True)
class Checkout:
    """What the project's jobs check out. It follows from files alone, so every clone agrees."""

    plan: Plan

    @cached_property
    def has_submodules(self) -> bool:
        """Return the setting, or else whether the project is seen to need a submodule."""
        if self.plan.ci.settings.submodules is not None:
            return self.plan.ci.settings.submodules
        return any(map(self._is_needed, self._undecided_submodules))

    @cached_property
    def has_lfs(self) -> bool:
        """Return the setting, or else whether any of the project's files could be in Git LFS."""
        if self.plan.ci.settings.lfs is not None:
            return self.plan.ci.settings.lfs
        files = filter(os.path.isfile, self._attribute_files())
        return any(_LFS_RULE.search(file.read_bytes()) for file in files)

    def warnings(self) -> Iterator[Diagnostic]:
        """Yield a warning for all that this machine has, and that CI may miss."""
        if self._undecided_submodules and not self.has_submodules:
            names = [self.plan.name(folder) for folder in self._undecided_submodules]
            message = f"CI checks out no submodule, as the project names no file in {listed(names)}"
            hint = "set the Project's `ci.submodules` to true if an agent needs one, or else false"
            yield Diagnostic(Code.NOT_IN_CHECKOUT, message, hint, severity="info")
        installs = self.plan.ci.installs
        built = {file for install in installs for file in built_scripts(install, self.plan)}
        present = filter(os.path.lexists, (self._named_paths - built) | self._archives)
        for path in sorted(ignored_paths(present, self.plan.repository)):
            yield self._ignored(path)

    def _ignored(self, path: Path) -> Diagnostic:
        name = self.plan.name(path)
        message = f"git ignores `{name}`, so CI will not have it"
        severity: Severity = "warning"
        # Those steps come after the install.
        if self.plan.ci.settings.setup and path not in self._installed_paths | self._archives:
            message += " unless `ci.setup` makes it"
            severity = "info"
        hint = "commit it with `git add --force`, or mend the rule that ignores it"
        return Diagnostic(Code.NOT_IN_CHECKOUT, message, hint, severity=severity)

    @cached_property
    def _installed_paths(self) -> set[Path]:
        paths = {self.plan.repository / name for name in self.plan.ci.sources}
        for install in self.plan.ci.installs:
            paths.update(install.files)
        return paths

    @cached_property
    def _archives(self) -> set[Path]:
        """Return those that are on this machine. So they may warn, but must decide nothing."""
        return {file for install in self.plan.ci.installs for file in vendored_archives(install)}

    @cached_property
    def _named_paths(self) -> set[Path]:
        """Return the files and folders that the manifests name, or that are installed from."""
        plan = self.plan
        paths = {*plan.manifest_files, *self._installed_paths, *self._entry_files}
        names = [name for target in plan.targets.values() for name in target.sources]
        names += [name for eval in plan.evals.values() for name in eval.sources]
        return paths | {plan.repository / name for name in names if not glob.has_magic(name)}

    @cached_property
    def _eval_sources(self) -> set[Path]:
        """Return what the evals name, of which a fixture is needed with all that it holds."""
        plan = self.plan
        return {plan.repository / name for eval in plan.evals.values() for name in eval.sources}

    @cached_property
    def _entry_files(self) -> list[Path]:
        files = [file for target in self.plan.targets.values() for file in target.entry_files]
        for eval in self.plan.evals.values():
            files += [file for modules in eval.code.values() for file in modules]
        return files

    @cached_property
    def _code_files(self) -> set[Path]:
        plan = self.plan
        modules = local_modules(filter(is_python, self._entry_files), plan.root, plan.repository)
        return {*self._entry_files, *modules}

    @cached_property
    def _stored_folders(self) -> set[Path]:
        return {self.plan.root / BASELINES, self.plan.root / "recordings"}

    @cached_property
    def _needed_paths(self) -> set[Path]:
        """Return those too that the code imports or a run reads, and where their links lead."""
        paths = {*self._named_paths, *self._stored_folders, *self._code_files}
        return paths | {Path(os.path.realpath(path)) for path in paths}

    @cached_property
    def _undecided_submodules(self) -> list[Path]:
        """Return the repository's submodules, unless the Project says what to do about them."""
        repository = self.plan.repository
        settings = self.plan.ci.settings
        is_set_up_by_hand = any("submodule" in (step.run or "") for step in settings.setup)
        is_decided = settings.submodules is not None or is_set_up_by_hand
        if is_decided or not (repository / ".gitmodules").is_file():
            return []
        entries = _listed_by_git(repository, "--stage")
        submodules = [entry for entry in entries if entry.startswith(SUBMODULE_MODE)]
        return [repository / entry.partition("\t")[2] for entry in submodules]

    def _is_needed(self, submodule: Path) -> bool:
        if any(path.is_relative_to(submodule) for path in self._needed_paths):
            return True
        if not self._eval_sources.isdisjoint(submodule.parents):
            return True
        if _has_path_into(self._code_files, os.path.relpath(submodule, self.plan.root)):
            return True
        locks = [install.lock for install in self.plan.ci.installs if install.lock]
        return any(_installs_from(lock, submodule) for lock in locks)

    def _attribute_files(self) -> set[Path]:
        """Return where attributes may be set: in the project's folder, and above what it names."""
        plan = self.plan
        pattern = f":(glob)**/{_ATTRIBUTES}"
        names = _listed_by_git(plan.root, "--cached", "--others", "--exclude-standard", pattern)
        files = {plan.root / name for name in names}
        for source in filter(os.path.isdir, self._eval_sources):
            if not source.is_relative_to(plan.root):
                files.update(source / name for name in _listed_by_git(source, pattern))
        folders = {folder for path in self._named_paths for folder in path.parents}
        folders |= self._stored_folders
        inside = [folder for folder in folders if folder.is_relative_to(plan.repository)]
        return files | {folder / _ATTRIBUTES for folder in inside}


def built_scripts(install: Install, plan: Plan) -> set[Path]:
    """Return the agents' scripts that git ignores, and that the workflow builds with npm."""
    is_set_up_by_hand = any(step.run for step in plan.ci.settings.setup)
    if install.tool not in ("npm", "pnpm") or is_set_up_by_hand:
        return set()
    scripts = [
        file
        for target in plan.targets.values()
        for file in target.entry_files
        if install in target.installs and file.suffix in (".js", ".mjs", ".cjs")
    ]
    own = [file for file in scripts if "node_modules" not in file.parts]
    return ignored_paths(own, plan.repository) if _has_build_script(install.folder) else set()


def _has_build_script(folder: Path) -> bool:
    try:
        return "build" in json.loads((folder / "package.json").read_bytes())["scripts"]
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _listed_by_git(folder: Path, *arguments: str) -> list[str]:
    return os.fsdecode(git(folder, "ls-files", "-z", *arguments) or b"").split("\0")[:-1]


def _has_path_into(code_files: set[Path], folder: str) -> bool:
    """Tell whether a string in the code starts with the folder, as in `open("kb/faq.md")`."""
    name = re.escape(os.fsencode(Path(folder).as_posix()))
    pattern = re.compile(rb"""["'](?:\./)?%s/""" % name)
    return any(pattern.search(file.read_bytes()) for file in filter(os.path.isfile, code_files))


def _installs_from(lock: Path, folder: Path) -> bool:
    """Tell whether a lock or requirements file gives the folder as the path of a package."""
    path = re.escape(Path(os.path.relpath(folder, lock.parent)).as_posix())
    before = r"""(?:^|-e |(?:path|editable|directory|url) = "|"resolved": "|file:|link:)"""
    pattern = rf"{before}(?:\./)?{path}(?![\w.-])"
    return bool(re.search(pattern, lock.read_text("utf-8", "replace"), re.MULTILINE))
