"""What a pack that is installed beside Gatewright can take along into an agent's environment.

It takes its own modules and those of the packages that it requires, but none of Gatewright's.
"""

import re
import sys
from functools import cache
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path

from gatewright.compiler.packs import find_pack, installed_packs, pack_name
from gatewright.compiler.repository.distributions import with_requirements
from gatewright.compiler.repository.installed import InstalledPackages, gatewright_packages

_FOR_ONE_PYTHON = re.compile(r"\.(cpython-|cp)3\d+.*\.(so|pyd)$")
_MODULE_SUFFIXES = (".py", ".so", ".pyd")


@cache
def can_run_among(part: str, packages: InstalledPackages) -> bool:
    """Return False if `pack/name` is beside Gatewright, and needs what cannot be lent to these."""
    found = find_pack(part, packages)
    if not (found and found.is_lent):
        return True
    folders = [str(folder) for folder in packages.folders]
    python = "python{}.{}".format(*sys.version_info)
    is_same_python = any(folder.parent.name == python for folder in packages.folders)
    for name, package in _needed_by(pack_name(part)).items():
        can_be_lent = name not in _gatewrights() and (is_same_python or not _is_compiled(package))
        if not (can_be_lent or any(distributions(name=name, path=folders))):
            return False
    return True


def loan_for(pack: str) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Return the folders that hold each module which the pack takes along, and each package's."""
    lent = {name: found for name, found in _needed_by(pack).items() if name not in _gatewrights()}
    entry_points = installed_packs(gatewright_packages())[pack]
    names = {entry_point.module.partition(".")[0] for entry_point in entry_points}
    for name, package in lent.items():
        # An editable install lists no module, and most packages are named after theirs.
        names.update(_top_level_modules(package) or [name.replace("-", "_")])
    modules = {name: _folders_of(name) for name in sorted(names - {"gatewright"})}
    return modules, {name: str(package.locate_file("")) for name, package in lent.items()}


def _needed_by(pack: str) -> dict[str, Distribution]:
    """Return the pack's package and all that it requires, except through Gatewright."""
    package = installed_packs(gatewright_packages())[pack][0].dist
    return with_requirements([package.name], sys.path, left_out=["gatewright"]) if package else {}


@cache
def _gatewrights() -> frozenset[str]:
    return frozenset(with_requirements(["gatewright"], sys.path))


def _top_level_modules(package: Distribution) -> set[str]:
    files = [file for file in package.files or () if file.suffix in _MODULE_SUFFIXES]
    names = {file.parts[0].partition(".")[0] for file in files}
    names.update((package.read_text("top_level.txt") or "").split())
    return {name for name in names if name.isidentifier() and not name.startswith("__editable")}


def _folders_of(module: str) -> list[str]:
    """Return the entries of an import path on which a top-level module would be found."""
    spec = find_spec(module)
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin else [])
    return [str(Path(place).parent) for place in places]


def _is_compiled(package: Distribution) -> bool:
    return any(_FOR_ONE_PYTHON.search(file.name) for file in package.files or ())
