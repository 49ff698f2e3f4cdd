"""Give an arm that runs from a copy the packages of its own lock."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.distributions import distributions_in, with_requirements
from gatewright.compiler.repository.interpreter import OWN_INTERPRETER, Interpreter, is_environment
from gatewright.compiler.repository.paths import real_path
from gatewright.runtime.running.copies import NotBuilt, OtherLocks, RepositoryCopy, read_if_present
from gatewright.runtime.running.environments.additions import lend
from gatewright.runtime.running.environments.building import NodeBuild, PythonBuild, built
from gatewright.runtime.running.environments.installer import Installer
from gatewright.runtime.running.environments.pythons import ask_python
from gatewright.runtime.running.environments.recipes import Recipe
from gatewright.runtime.running.environments.relocating import Relocation
from gatewright.runtime.running.environments.sharing import (
    NODE_MODULES,
    folders_of,
    share_node_modules,
)

# Otherwise `uv run` and `pnpm run` would install the copy into the environment that they find.
_NO_INSTALLING = {"UV_NO_SYNC": "1", "pnpm_config_verify_deps_before_run": "false"}


def differing_recipes(plan: Plan, locks: OtherLocks) -> dict[str, Recipe]:
    """Return the environments for which this checkout's will not do, by their paths."""
    current = Recipe.all_of(plan, plan.ci.installs)
    return {
        name: recipe
        for name, recipe in Recipe.all_of(locks.plan, locks.installs).items()
        if name not in current or not recipe.installs_the_same(current[name])
    }


@contextmanager
def environments_in_place(plan: Plan, copy: RepositoryCopy, target: Target) -> Iterator[Target]:
    """Yield the target with its environments, which lie in the copy for that long.

    `plan` is that of this checkout, whose own environments are never written to. Raises NotBuilt.
    """
    with ExitStack() as cleanup:
        yield _Provider(plan, copy, target, cleanup).provide()


class _Provider:
    """Provides the environments of one arm. It names each by its path from the repository's top."""

    def __init__(
        self, plan: Plan, copy: RepositoryCopy, target: Target, cleanup: ExitStack
    ) -> None:
        self._plan = plan
        self._copy = copy.plan
        self._target = target
        self._cleanup = cleanup
        self._locks = copy.locks or OtherLocks(copy.plan, target.installs)
        self._current = Recipe.all_of(plan, plan.ci.installs)
        # The interpreters of the virtual environments that have been built.
        self._interpreters: dict[str, Interpreter] = {}

    def provide(self) -> Target:
        """Build each environment whose lock differs from this checkout's, and share the others."""
        differing = differing_recipes(self._plan, self._locks)
        for name, recipe in differing.items():
            try:
                if recipe.is_python:
                    self._build_python(name, recipe)
                else:
                    self._build_node(name, recipe)
            except (NotBuilt, OSError) as error:
                reason = f"the environment of the earlier `{recipe.lock_name}` cannot be built"
                raise NotBuilt(f"{reason}: {error}") from None
        self._share_node_modules(differing)
        self._share_virtual_environments()
        return self._target.with_parts(self._in_its_environment)

    def _build_python(self, name: str, recipe: Recipe) -> None:
        build = PythonBuild(self._plan, recipe, self._current_interpreter(name))
        self._restore(build)
        interpreter = Interpreter.of_environment(self._copy.repository / name, "lock")
        self._interpreters[name] = interpreter
        if build.python.minor_version != build.current.minor_version:
            return

        python = ask_python(build.installer, [str(interpreter.executable)], self._plan.root)
        # A requirements file may not list what its packages need.
        locked = with_requirements(self._new_lock_packages(name), build.current.site_packages)
        not_lent = recipe.package_names.union(locked, distributions_in(python.site_packages))
        new_paths = {str(self._plan.repository): str(self._copy.repository)}
        relocation = Relocation(new_paths | {build.current.prefix: python.prefix})
        for package_name, package in build.current_packages.items():
            if package_name not in not_lent:
                lend(package, python, relocation)

    def _build_node(self, name: str, recipe: Recipe) -> None:
        self._make_room(name)
        self._restore(NodeBuild(self._plan, recipe))
        current = self._plan.repository / name
        if current.is_dir():
            not_lent = self._new_lock_packages(name) | recipe.package_names
            share_node_modules(current, self._copy.repository / name, not_lent)

    def _restore(self, build: PythonBuild | NodeBuild) -> None:
        with built(self._plan, build) as (cached, record):
            for name in record.folders:
                self._make_room(name)
            cached.restore(record, self._copy.repository)

    def _new_lock_packages(self, name: str) -> set[str]:
        """Return the packages that the arm must do without, unless its own lock has them."""
        if self._locks.keeps_added_packages or name not in self._current:
            return set()
        return self._current[name].package_names

    def _share_node_modules(self, differing: dict[str, Recipe]) -> None:
        """Share each `node_modules` of the checkout, apart from those of a lock that differs."""
        known = {**self._current, **differing}
        tops = {Path(name).parent: name for name in known if not known[name].is_python}
        for folder in list(folders_of(self._copy.repository)):
            place = folder.relative_to(self._copy.repository)
            owner = next((tops[each] for each in (place, *place.parents) if each in tops), None)
            current = self._plan.repository / place / NODE_MODULES
            in_copy = folder / NODE_MODULES
            is_committed = in_copy.is_dir() and not in_copy.is_symlink()
            if current.is_dir() and owner not in differing and not is_committed:
                self._make_room((place / NODE_MODULES).as_posix())
                share_node_modules(current, in_copy)

    def _share_virtual_environments(self) -> None:
        """Link those that a command may name by their path, or that `uv run` looks for."""
        names = list(self._current)
        for folder in folders_of(self._copy.repository):
            # An MCP server may be a project of its own.
            lock = self._copy.name(folder / "uv.lock")
            content = read_if_present(folder / "uv.lock")
            if content and content == read_if_present(self._plan.repository / lock):
                names.append(self._copy.name(folder / ".venv"))
        for name in names:
            link = self._copy.repository / name
            is_missing = link.parent.is_dir() and not os.path.lexists(link)
            if is_missing and is_environment(self._plan.repository / name):
                self._make_room(name)
                link.symlink_to(self._plan.repository / name)

    def _in_its_environment(self, part: Target) -> Target:
        env = {**part.settings.env, **_NO_INSTALLING}
        own = self._interpreters.get(_environment_of(part, self._copy))
        if own and "UV_PROJECT_ENVIRONMENT" in {**os.environ, **env}:
            env["UV_PROJECT_ENVIRONMENT"] = str(own.prefix)
        interpreter = own or self._kept_by_poetry(part)
        return replace(
            part, settings=replace(part.settings, env=env), given_interpreter=interpreter
        )

    def _current_interpreter(self, name: str) -> Interpreter:
        """Return the interpreter that this checkout has for the parts that use an environment."""
        plan = self._plan
        candidates = []
        for part in self._target.parts:
            if _environment_of(part, self._copy) == name:
                found = plan.targets.get(part.id, part).find_interpreter(plan.root, plan.repository)
                candidates.append(self._kept_by_poetry(part) or found)
        candidates.append(Interpreter.of_environment(plan.repository / name, ".venv"))
        chosen = (each for each in candidates if each.exists and each.reason != "gatewright")
        return next(chosen, OWN_INTERPRETER)

    def _kept_by_poetry(self, part: Target) -> Interpreter | None:
        """Return the one that `poetry run` finds by the checkout's path, and so not in a copy."""
        plan = self._plan
        if "poetry" not in part.settings.command[:1] or not part.installs:
            return None
        if part.find_interpreter(plan.root, plan.repository).reason != "gatewright":
            return None
        folder = plan.repository / self._copy.name(part.installs[0].folder)
        try:
            printed = Installer(plan).run(["poetry", "env", "info", "--path"], folder)
        except (NotBuilt, OSError):
            return None
        return Interpreter.of_environment(Path(printed.strip()), "command")

    def _make_room(self, name: str) -> None:
        """Move aside what the copy has at a path, until the arm has run."""
        path = self._copy.repository / name
        if not real_path(path.parent).is_relative_to(self._copy.repository):
            raise NotBuilt(f"`{name}` lies in a submodule or a linked folder, which is not copied")
        if os.path.lexists(path):
            aside = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gatewright-"))
            self._cleanup.callback(shutil.move, shutil.move(path, Path(aside, "kept")), path)
        self._cleanup.callback(_remove, path)


def _environment_of(part: Target, plan: Plan) -> str:
    """Return the virtual environment that a part's own code runs in, or else an empty name."""
    if part.members and not part.settings.python:
        return plan.name(plan.ci.environment)
    installs = (install for install in part.installs if install.language == "python")
    return next((plan.name(install.environment) for install in installs), "")


def _remove(path: Path) -> None:
    if path.is_symlink():
        path.unlink()
    else:
        shutil.rmtree(path, ignore_errors=True)
