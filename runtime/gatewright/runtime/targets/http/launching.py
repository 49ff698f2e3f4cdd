"""The command, the folder and the variables with which a service is started."""

import os
from collections.abc import Mapping
from pathlib import Path

from gatewright.compiler.plan.installs import NODE_PROGRAMS
from gatewright.runtime.contract.outages import BrokenEnvironment
from gatewright.runtime.sandbox.launch import Launch
from gatewright.runtime.sandbox.placeholders import with_folders
from gatewright.runtime.setup.command_python import (
    find_program,
    missing_program_advice,
    why_no_python,
)
from gatewright.runtime.setup.own_settings import read_sources
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.working_folder import in_workspace
from gatewright.runtime.targets.command_line import NODE_PROGRAMS_FOLDER, command_for_workspace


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
    if command[0] in NODE_PROGRAMS:
        env["PATH"] = os.pathsep.join([NODE_PROGRAMS_FOLDER, env["PATH"]])
    words = command_for_workspace(setup.target.settings.command, setup.root, setup)
    command = [fill_in(word) for word in words]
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


def own_modules(setup: RunSetup) -> set[str]:
    """Return the top-level names of the Python modules that the service's code is made of."""
    names = set()
    folders = _import_folders(setup)
    for file in read_sources(setup.target, setup.root):
        for folder in folders:
            if file.suffix == ".py" and file.is_relative_to(folder):
                names.add(file.relative_to(folder).parts[0].removesuffix(".py"))
    return names


def _import_folders(setup: RunSetup) -> list[str]:
    """Return the folders in which a server finds `module:app`, though it runs in a workspace."""
    folders = [setup.root]
    for file in setup.target.entry_files:
        outside_packages = (each for each in file.parents if not (each / "__init__.py").exists())
        if file.suffix == ".py":
            folders.append(next(outside_packages))
    return list(dict.fromkeys(map(str, folders)))
