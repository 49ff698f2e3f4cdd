"""A first project that works offline."""

import os
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.rendering.outputs import write_editor_schema
from gatewright.compiler.rendering.templating import Safe, fill, quoted
from gatewright.compiler.repository.files import write_new
from gatewright.compiler.repository.origin import running_source
from gatewright.compiler.repository.paths import ROOT_MANIFEST, find_repository


class _Template(NamedTuple):
    module: str
    function: str
    has_requirements: bool = False


_TEMPLATES = {
    "agent": _Template("agent", "answer"),
    "orchestrator-workers": _Template("orchestrator_workers", "build", has_requirements=True),
    "evaluator-optimizer": _Template("evaluator_optimizer", "build"),
}


def scaffold(root: Path, template: str) -> list[Path]:
    """Write the files and return them. Where a project exists already, write none."""
    root = root.resolve()
    repository = find_repository(root)
    write_editor_schema(root, repository)
    if os.path.lexists(root / ROOT_MANIFEST):
        return []

    stem, function, has_requirements = _TEMPLATES[template]
    names = (stem if n == 0 else f"example_{stem}{n if n > 1 else ''}" for n in count())
    module = next(name for name in names if not _is_taken(name, root))
    files = {root / f"{module}.py": fill(f"init/{template}/code.py")}
    dependencies = _dependency_files(root)
    if has_requirements:
        dependencies.append(f"{module}.requirements.txt")
        files[root / dependencies[-1]] = fill(f"init/{template}/requirements.txt")
    source = running_source(root, repository)
    files[root / ROOT_MANIFEST] = fill(
        f"init/{template}/gatewright.yaml.j2",
        source=source and quoted(source),
        dependencies=Safe(", ".join(map(quoted, dependencies))),
        entrypoint=quoted(f"{module}:{function}"),
    )
    for path, text in files.items():
        write_new(path, text)
    return list(files)


def project_text(root: Path, source: str | None) -> str:
    """A `gatewright.yaml` with a Project alone."""
    dependencies = Safe(", ".join(map(quoted, _dependency_files(root))))
    return fill("init/project.yaml.j2", source=source and quoted(source), dependencies=dependencies)


def _is_taken(module: str, root: Path) -> bool:
    return any(os.path.lexists(root / f"{module}{end}") for end in ("", ".py", ".requirements.txt"))


def _dependency_files(root: Path) -> list[str]:
    if (root / "requirements.txt").is_file():
        return ["requirements.txt"]
    pyproject = root / "pyproject.toml"
    return (
        [pyproject.name] if pyproject.is_file() and b"[project]" in pyproject.read_bytes() else []
    )
