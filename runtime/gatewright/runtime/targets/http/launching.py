"""The command, the folder and the variables with which a service is started."""

import os
from collections.abc import Mapping
from pathlib import Path

from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.placeholders import with_folders
from gatewright.runtime.setup.command_python import (
    find_program,
    missing_program_advice,
    why_no_python,
)
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.working_folder import in_workspace


def service_launch(
    setup: RunSetup, variables: Mapping[str, str], port: int, workspace: str | None
) -> Launch:
    """Return how to start the service on a port. Raises BrokenEnvironment if nothing could."""

    def fill_in(text: str) -> str:
        return with_folders(text.replace("{port}", str(port)), setup.root, workspace)

    command = [fill_in(word) for word in setup.target.settings.command]
    declared = [name for name in setup.target.settings.env if name in variables]
    env = {"PYTHONUNBUFFERED": "1", **variables, "PORT": str(port)}
    env |= {name: fill_in(env[name]) for name in declared}
    _require_program(command, setup)
    if workspace is None:
        return Launch(command, setup.root, env)
    command = [_from_workspace(word, Path(workspace), setup) for word in command]
    if "/" in command[0]:
        command[0] = str(setup.root / command[0])
    env["PYTHONPATH"] = os.pathsep.join([env["PYTHONPATH"], *_import_folders(setup)])
    env = in_workspace(env, workspace)
    return Launch(command, Path(workspace), env, writable=[Path(workspace)])


def _require_program(command: list[str], setup: RunSetup) -> None:
    fault = why_no_python(command, setup)
    if fault:
        raise BrokenEnvironment(fault)
    if find_program(command[0], setup) is None:
        advice = missing_program_advice(command, setup)
        raise BrokenEnvironment(f"cannot start `{command[0]}`: there is no such program{advice}")


def _from_workspace(word: str, workspace: Path, setup: RunSetup) -> str:
    """Return the whole path of a word that names a file of the project, and none of the case's."""
    is_projects = setup.root / word in setup.target.entry_files
    return str(setup.root / word) if is_projects and not (workspace / word).exists() else word


def _import_folders(setup: RunSetup) -> list[str]:
    """Return the folders in which a server finds `module:app`, though it runs in a workspace."""
    folders = [setup.root]
    for file in setup.target.entry_files:
        outside_packages = (each for each in file.parents if not (each / "__init__.py").exists())
        if file.suffix == ".py":
            folders.append(next(outside_packages))
    return list(dict.fromkeys(map(str, folders)))
