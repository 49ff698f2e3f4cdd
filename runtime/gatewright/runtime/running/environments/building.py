"""Build the environment of another commit with its tool's own command, unless the cache has it."""

import os
import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.plan import Install, Plan
from gatewright.compiler.repository.distributions import distributions_in
from gatewright.compiler.repository.interpreter import Interpreter
from gatewright.runtime.running.copies import NotBuilt
from gatewright.runtime.running.environments.cache import CachedEnvironment, EnvironmentRecord
from gatewright.runtime.running.environments.commands import (
    command_as_locked,
    options_in_use,
    pip_arguments,
    prefers_pip,
)
from gatewright.runtime.running.environments.installer import Installer
from gatewright.runtime.running.environments.pythons import Python, ask_python, choose_python
from gatewright.runtime.running.environments.recipes import Recipe
from gatewright.runtime.running.environments.sharing import NODE_MODULES, folders_of
from gatewright.runtime.running.environments.staging import Stage
from gatewright.spec.fingerprint import fingerprint

_EXCLUDED = ".gatewright-excluded.txt"
_LOCKED = ".gatewright-locked.txt"
_EMPTY_COMMIT = (
    "git -c user.name=Gatewright -c user.email=gatewright@example.invalid -c core.hooksPath=none "
    "commit --quiet --allow-empty --no-gpg-sign --message=Stage"
)


class PythonBuild:
    """The making of one virtual environment."""

    def __init__(self, plan: Plan, recipe: Recipe, current: Interpreter) -> None:
        """Choose its Python and its commands, after the `current` environment. Raises NotBuilt."""
        self.installer = Installer(plan, [current.executable.parent])
        self.current = ask_python(self.installer, [str(current.executable)], plan.root)
        self.current_packages = distributions_in(self.current.site_packages)
        self.recipe = replace(recipe, installs=tuple(map(self._with_options, recipe.installs)))
        folder = recipe.installs[0].folder
        self.python: Python = choose_python(
            self.installer, self.current, folder, recipe.repository, plan.repository
        )

    @property
    def runtime(self) -> list[str]:
        """Return what tells its Python from any other."""
        return [self.python.base, self.python.version, self.python.platform]

    def install(self, stage: Stage) -> list[Path]:
        """Make the environment on the stage, and return its folder."""
        environment = stage.path_of(self.recipe.installs[0].environment)
        shutil.rmtree(environment, ignore_errors=True)
        make = [self.python.base, "-I", "-m", "venv", "--without-pip", str(environment)]
        self.installer.run(make, stage.repository)
        python = Interpreter.of_environment(environment, "lock").executable
        for install in self.recipe.installs:
            folder = stage.path_of(install.folder)
            variables = install.variables(environment)
            variables["UV_PYTHON"] = str(python)
            variables["PATH"] = os.pathsep.join([str(python.parent), self.installer.path])
            if self._needs_pip(install, folder):
                command = self._pip_command(install, python)
            else:
                command = command_as_locked(install)
                variables |= self._limits_for_uv_pip(install, stage, variables)
            _announce(self.recipe, command)
            self.installer.run(command, folder, variables)
        if not python.exists():
            raise NotBuilt("its tool removed the new environment; see to that tool's settings")
        return [environment]

    def _with_options(self, install: Install) -> Install:
        options = options_in_use(install, set(self.current_packages))
        return replace(install, arguments=(*install.arguments, *options))

    def _needs_pip(self, install: Install, folder: Path) -> bool:
        if install.tool != "pip":
            return False
        has_own_settings = Path(self.current.prefix, "pip.conf").is_file()
        if has_own_settings or not self.installer.find("uv"):
            return True
        return prefers_pip(folder, list(self.current_packages.values()))

    def _limits_for_uv_pip(
        self, install: Install, stage: Stage, variables: dict[str, str]
    ) -> dict[str, str]:
        """Return the variables that hold `uv pip install` to what the workflow would install."""
        if install.tool != "pip":
            return {}
        # uv splits these variables at spaces, so the files lie where the command runs.
        folder = stage.path_of(install.folder)
        # A pack may depend on Gatewright, which is on no index.
        (folder / _EXCLUDED).write_text("gatewright\n")
        if not install.is_addition:
            return {"UV_EXCLUDE": _EXCLUDED}
        freeze = ["uv", "pip", "freeze", "--color=never", "--exclude-editable"]
        (folder / _LOCKED).write_text(self.installer.run(freeze, folder, variables))
        return {"UV_EXCLUDE": _EXCLUDED, "UV_OVERRIDE": _LOCKED}

    def _pip_command(self, install: Install, python: Path) -> list[str]:
        """Put pip into the new environment, and return the command that installs with it."""
        prefix = python.parent.parent
        self.installer.run([str(python), "-I", "-m", "ensurepip", "--default-pip"], prefix)
        settings = Path(self.current.prefix, "pip.conf")
        if settings.is_file() and not (prefix / settings.name).exists():
            # It may hold credentials, so the cache gets only a link.
            (prefix / settings.name).symlink_to(settings)
        return [str(python), "-m", "pip", "install", "--no-input", *pip_arguments(install)]


class NodeBuild:
    """The making of the `node_modules` of one lock."""

    def __init__(self, plan: Plan, recipe: Recipe) -> None:
        self.installer = Installer(plan)
        self.recipe = recipe
        self._root = plan.root

    @property
    def runtime(self) -> list[str]:
        """Return what tells its Node from any other. Raises NotBuilt."""
        version = self.installer.run(["node", "--version"], self._root)
        return [version, sys.platform, platform.machine(), os.getenv("NODE_ENV", "")]

    def install(self, stage: Stage) -> list[Path]:
        """Install on the stage, and return each `node_modules`, of which a workspace has many."""
        for install in self.recipe.installs:
            command = install.command
            if not self.installer.find(command[0]) and self.installer.find("corepack"):
                command = ["corepack", *command]
            _announce(self.recipe, command)
            self.installer.run(command, stage.path_of(install.folder))
        top = stage.path_of(self.recipe.installs[0].folder)
        folders = (folder / NODE_MODULES for folder in folders_of(top))
        return [folder for folder in folders if folder.is_dir()]


@contextmanager
def built(
    plan: Plan, build: PythonBuild | NodeBuild
) -> Iterator[tuple[CachedEnvironment, EnvironmentRecord]]:
    """Yield an environment in the cache, which is built first if need be. Raises NotBuilt."""
    if not all(install.command for install in build.recipe.installs):
        raise NotBuilt("Gatewright installs only with uv, Poetry, pip, npm and pnpm")
    key = fingerprint([build.recipe.content_fingerprint(), build.runtime])
    with CachedEnvironment.opened(plan, key) as cached:
        yield cached, cached.read() or _build(plan, build, cached)


def _build(
    plan: Plan, build: PythonBuild | NodeBuild, cached: CachedEnvironment
) -> EnvironmentRecord:
    with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as scratch:
        stage = Stage(Path(scratch).resolve(), plan.repository, build.recipe.repository)
        stage.fill(build.recipe.installs)
        # Some builds ask git for their version, and some `prepare` scripts set its hooks.
        with suppress(NotBuilt):
            build.installer.run(["git", "init", "--quiet", "--template="], stage.repository)
            build.installer.run(_EMPTY_COMMIT.split(), stage.repository)
        return cached.store(stage, build.install(stage))


def _announce(recipe: Recipe, command: list[str]) -> None:
    shown = shlex.join([Path(command[0]).name, *command[1:]])
    print(f"building the environment of the earlier {recipe.lock_name}: {shown}", file=sys.stderr)
