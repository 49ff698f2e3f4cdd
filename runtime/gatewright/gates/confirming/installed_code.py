"""The copies of the repository's own packages that are installed in a shared environment."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import Distribution
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.distributions import distributions_in
from gatewright.compiler.repository.installed import packages_of, site_folders
from gatewright.compiler.repository.paths import real_path
from gatewright.compiler.repository.project_files import PACKAGE_JSON, read_text
from gatewright.runtime.dependencies import kinds
from gatewright.runtime.running.environments.sharing import NODE_MODULES, folders_of
from gatewright.runtime.setup.command_python import find_program
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.setup.source_roots import distribution_names


class InstalledCode(NamedTuple):
    """What the checkout's environments have of the repository's own code."""

    # A part of the path of each installed file, such as `/site-packages/shop/`.
    path_parts: list[str]
    # Whether a Python that loads none of Gatewright's hooks could import the checkout's code.
    is_importable: bool
    # The names of the repository's Node packages.
    node_packages: list[str]


def installed_code(plan: Plan, target: Target, old_plan: Plan) -> InstalledCode:
    """Look through the environments that the old target would have in the checkout."""
    folders = list(dict.fromkeys(_import_folders(plan, target)))
    names = distribution_names(plan.root, plan.repository)
    names += distribution_names(old_plan.root, old_plan.repository)
    own_names = set(map(canonicalize_name, names))
    own = [
        package
        for folder in folders
        for name, package in distributions_in([str(folder)]).items()
        if name != "gatewright" and (name in own_names or _is_built_from(package, plan.repository))
    ]
    node_packages = sorted(set(_node_packages(old_plan.repository)))
    parts = {part for package in own for part in _path_parts(package)}
    parts.update(os.sep.join(["", NODE_MODULES, *name.split("/"), ""]) for name in node_packages)
    inside = [plan.name(folder) for folder in folders if folder.is_relative_to(plan.repository)]
    is_editable = not all(map(kinds.is_of_a_tool, inside))
    return InstalledCode(sorted(parts), bool(own) or is_editable, node_packages)


def _import_folders(plan: Plan, target: Target) -> Iterator[Path]:
    for part in target.parts:
        interpreter = part.find_interpreter(plan.root, plan.repository)
        yield from packages_of(interpreter, plan.root, os.environ).folders
        setup = RunSetup.outside_a_run(plan, part)
        servers = [server.command for server in part.enabled("mcp")]
        for command in filter(None, [part.settings.command, *servers]):
            # A console script may have an environment of its own, as with pipx.
            program = find_program(command[0], setup)
            if program and not program.name.startswith("python"):
                yield from site_folders(real_path(program).parent.parent)


def _is_built_from(package: Distribution, repository: Path) -> bool:
    with suppress(ValueError, TypeError, KeyError):
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        return "dir_info" in origin and f"{origin['url']}/".startswith(f"{repository.as_uri()}/")
    return False


def _path_parts(package: Distribution) -> Iterator[str]:
    """Yield the package's own modules, without its metadata and the hooks of an editable one."""
    site = Path(str(package.locate_file("")))
    if not site.name.endswith("-packages"):
        return
    for file in package.files or ():
        top = file.parts[0]
        is_hook = top.startswith(("__editable__", "_editable_impl_")) or top.endswith(".pth")
        if not (is_hook or top == ".." or kinds.is_of_a_tool(top) or file.name == "_version.py"):
            # A namespace package is shared with other distributions, so its folder will not do.
            yield os.sep.join(["", site.name, *file.parts[:2]])


def _node_packages(tree: Path) -> Iterator[str]:
    for folder in folders_of(tree):
        if (folder / PACKAGE_JSON).is_file():
            with suppress(ValueError, TypeError, KeyError):
                yield str(json.loads(read_text(folder / PACKAGE_JSON))["name"])
