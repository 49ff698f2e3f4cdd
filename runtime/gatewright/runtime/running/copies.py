"""Run a target from a copy of its repository."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.git import git
from gatewright.compiler.repository.modules import import_roots

_NEVER_COPIED = {".git", ".gatewright", "__pycache__"}
# Outside git, nothing else says what is not the project's own.
_ENVIRONMENTS = {".venv", "venv", "node_modules", ".nox", ".tox"}


def copy_repository(plan: Plan, copy: Path, needed: Iterable[Path]) -> None:
    """What git ignores is linked and not copied, apart from the `needed` files."""
    top = plan.repository
    own, ignored = _listed(top, "-co"), _listed(top, "-oi", "--directory")
    if not (top / ".git").exists():
        for folder, inner, files in os.walk(top):
            here = Path(folder).relative_to(top)
            linked = {n for n in inner if n in _ENVIRONMENTS or Path(folder, n).is_symlink()}
            ignored += [here / name for name in linked]
            inner[:] = [name for name in inner if name not in linked | _NEVER_COPIED]
            own += [here / name for name in files]
    for name in {*own, *(file.relative_to(top) for file in needed)}:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if (top / name).is_file():
            shutil.copy(top / name, copy / name)
    # What is left of `own` are submodules, and links to folders.
    for name in (*own, *ignored):
        # A linked folder of runs would count as outside the copy.
        if (top / name).exists() and not (copy / name).exists() and top / name != plan.runs_dir:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).symlink_to(top / name)


def _listed(top: Path, *options: str) -> list[Path]:
    listing = git(top, "ls-files", "-z", "--exclude-standard", *options) or b""
    names = (Path(os.fsdecode(name)) for name in listing.split(b"\0") if name)
    return [name for name in names if _NEVER_COPIED.isdisjoint(name.parts)]


def with_own_code(target: Target, copy: Path, plan: Plan) -> Target:
    """A package that is installed in editable mode would lead the copy back to `plan`'s code."""
    installed = [plan.repository / name for name in sorted(plan.ci.sources)]
    folders = [
        *(Path(each).resolve() for each in sys.path if each),
        *(each for folder in (plan.root, *installed) for each in import_roots(folder)),
    ]
    copies = [copy / plan.name(each) for each in folders if each.is_relative_to(plan.repository)]
    ahead = [str(folder) for folder in dict.fromkeys(copies) if folder.is_dir()]

    def led_there(env: dict[str, str]) -> dict[str, str]:
        given = env.get("PYTHONPATH") or target.settings.env.get("PYTHONPATH")
        path = filter(None, [*ahead, given or os.getenv("PYTHONPATH")])
        return env | {"PYTHONPATH": os.pathsep.join(path)}

    return target.with_env(led_there)
