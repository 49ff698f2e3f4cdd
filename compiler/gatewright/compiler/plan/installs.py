"""What fills an environment: a lock file or the like, and the command that installs from it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

# `pip` stands for requirements files and all else that `uv pip install` takes. `other` stands for
# a lock that Gatewright knows of and does not install, such as yarn.lock.
InstallTool = Literal["uv", "poetry", "pip", "npm", "pnpm", "other"]
Language = Literal["python", "node"]

# The programs that run on the packages of a `node_modules`.
NODE_PROGRAMS = ("node", "npm", "npx", "pnpm", "yarn", "bun", "bunx", "deno", "tsx", "ts-node")
# Those of them that run the scripts of a package.json.
NODE_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")

# With a lock, each command fails if that lock is out of date.
COMMANDS_WITH_A_LOCK: dict[InstallTool, str] = {
    "uv": "uv sync --locked",
    # Poetry fails on a project that is no package, unless it is told to leave that out.
    "poetry": "poetry install --no-root",
    "pip": "uv pip install",
    "npm": "npm ci",
    "pnpm": "pnpm install --frozen-lockfile",
}
COMMANDS_WITHOUT_A_LOCK: dict[InstallTool, str] = {
    **COMMANDS_WITH_A_LOCK,
    "npm": "npm install --no-package-lock",
}


@dataclass(frozen=True, slots=True)
class Install:
    """One run of a package manager. All its paths are absolute, and inside the repository."""

    tool: InstallTool
    language: Language
    # Where the command runs. In a workspace, the lock may lie higher up.
    folder: Path
    # The lock file, or the first requirements file. None if only a project file lists the packages.
    lock: Path | None
    # The other files that say what is installed: pyproject.toml, package.json, further
    # requirements files, and wheels.
    project_files: tuple[Path, ...]
    # The virtual environment or the `node_modules` that it fills, which need not exist.
    environment: Path
    # What follows the tool's command, such as groups and extras. Paths in it start at `folder`.
    arguments: tuple[str, ...] = ()
    # It follows another install into the same environment, whose versions it must not change.
    is_addition: bool = False

    @property
    def files(self) -> tuple[Path, ...]:
        """Return every file that decides what is installed, the lock first."""
        return (self.lock, *self.project_files) if self.lock else self.project_files

    @property
    def tool_command(self) -> str | None:
        """Return the tool's own command, or None for a lock that Gatewright does not install."""
        commands = COMMANDS_WITH_A_LOCK if self.lock else COMMANDS_WITHOUT_A_LOCK
        return commands.get(self.tool)

    @property
    def command(self) -> list[str]:
        """Return the words of the whole command. There are none if `tool_command` is None."""
        return [*self.tool_command.split(), *self.arguments] if self.tool_command else []

    def lists(self, package: str) -> bool:
        """Return whether its package.json names a package of npm."""
        manifests = [file for file in self.project_files if file.name == "package.json"]
        return any(f'"{package}"'.encode() in file.read_bytes() for file in manifests)

    def moved(self, repository: Path, copy: Path) -> "Install":
        """Return the same install in a copy of its repository."""

        def in_copy(path: Path) -> Path:
            return copy / path.relative_to(repository)

        return replace(
            self,
            folder=in_copy(self.folder),
            lock=in_copy(self.lock) if self.lock else None,
            project_files=tuple(map(in_copy, self.project_files)),
            environment=in_copy(self.environment),
        )

    def variables(self, environment: Path) -> dict[str, str]:
        """Return the variables that send the command to a virtual environment that exists."""
        if self.language != "python":
            return {}
        return {"VIRTUAL_ENV": str(environment), "UV_PROJECT_ENVIRONMENT": str(environment)}
