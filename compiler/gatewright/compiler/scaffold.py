"""A first project that works offline."""

import os
from itertools import count
from pathlib import Path

from gatewright.compiler.origin import running_source
from gatewright.compiler.outputs import write_editor_schema
from gatewright.compiler.paths import ROOT_MANIFEST, find_repository
from gatewright.compiler.templating import Safe, fill, quoted


def scaffold(root: Path) -> list[Path]:
    """Write the files and return them. Where a project exists already, write none."""
    root = root.resolve()
    repository = find_repository(root)
    write_editor_schema(root, repository)
    if os.path.lexists(root / ROOT_MANIFEST):
        return []

    names = ("agent" if n == 0 else f"example_agent{n if n > 1 else ''}" for n in count())
    module = next(name for name in names if not _is_taken(name, root))
    source = running_source(root, repository)
    files = {
        root / f"{module}.py": fill("init/agent.py.j2"),
        root / ROOT_MANIFEST: fill(
            "init/gatewright.yaml.j2",
            source=source and quoted(source),
            dependencies=Safe(", ".join(map(quoted, _dependency_files(root)))),
            entrypoint=quoted(f"{module}:answer"),
        ),
    }
    for path, text in files.items():
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    return list(files)


def _is_taken(module: str, root: Path) -> bool:
    return any(os.path.lexists(root / name) for name in (module, f"{module}.py"))


def _dependency_files(root: Path) -> list[str]:
    if (root / "requirements.txt").is_file():
        return ["requirements.txt"]
    pyproject = root / "pyproject.toml"
    return (
        [pyproject.name] if pyproject.is_file() and b"[project]" in pyproject.read_bytes() else []
    )
