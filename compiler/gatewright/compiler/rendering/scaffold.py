"""Write a first project that works offline."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.rendering.editor_schema import write_editor_schema
from gatewright.compiler.rendering.templating import fill, quoted, quoted_list, quoted_or_none
from gatewright.compiler.repository.files import write_new
from gatewright.compiler.repository.origin import running_source
from gatewright.compiler.repository.paths import ROOT_MANIFEST, find_repository

_REQUIREMENTS_SUFFIX = ".requirements.txt"


class _ProjectTemplate(NamedTuple):
    """What must be known of a folder in `templates/init`."""

    # The name that its code gets, if that is free.
    module: str
    # The entry point in that code.
    function: str
    has_requirements: bool = False


_TEMPLATES = {
    "agent": _ProjectTemplate("agent", "answer"),
    "orchestrator-workers": _ProjectTemplate("orchestrator_workers", "build", True),
    "evaluator-optimizer": _ProjectTemplate("evaluator_optimizer", "build"),
}


def scaffold(root: Path, template: str, *, github: bool = True) -> list[Path]:
    """Write the files of a template and return them. Where a project exists, write none."""
    root = root.resolve()
    repository = find_repository(root)
    write_editor_schema(root, repository)
    if os.path.lexists(root / ROOT_MANIFEST):
        return []
    files = _render_template(template, root, repository, github)
    for path, text in files.items():
        write_new(path, text)
    return list(files)


def project_text(root: Path, source: str | None) -> str:
    """Return a `gatewright.yaml` that holds only a Project."""
    return fill(
        "init/project.yaml.j2",
        github=True,
        source=quoted_or_none(source),
        dependencies=quoted_list([]),
    )


def _render_template(name: str, root: Path, repository: Path, github: bool) -> dict[Path, str]:
    template = _TEMPLATES[name]
    module = next(module for module in _module_names(template) if not _is_taken(module, root))
    files = {root / f"{module}.py": fill(f"init/{name}/code.py")}

    dependencies = []
    if template.has_requirements:
        requirements = module + _REQUIREMENTS_SUFFIX
        # A named list takes the place of one that would be found, so that is named too.
        dependencies = [*_dependency_files(root), requirements]
        files[root / requirements] = fill(f"init/{name}/requirements.txt")

    files[root / ROOT_MANIFEST] = fill(
        f"init/{name}/gatewright.yaml.j2",
        github=github,
        source=quoted_or_none(running_source(root, repository)),
        dependencies=quoted_list(dependencies),
        entrypoint=quoted(f"{module}:{template.function}"),
    )
    return files


def _module_names(template: _ProjectTemplate) -> Iterator[str]:
    """Yield names for the template's code without end, the best first."""
    yield template.module
    yield f"example_{template.module}"
    for number in count(2):
        yield f"example_{template.module}{number}"


def _is_taken(module: str, root: Path) -> bool:
    names = (module, f"{module}.py", module + _REQUIREMENTS_SUFFIX)
    return any(os.path.lexists(root / name) for name in names)


def _dependency_files(root: Path) -> list[str]:
    """Return the file that lists what the user's own code needs, unless a lock does."""
    if (root / "uv.lock").is_file() or (root / "poetry.lock").is_file():
        return []
    if (root / "requirements.txt").is_file():
        return ["requirements.txt"]
    pyproject = root / "pyproject.toml"
    if pyproject.is_file() and b"[project]" in pyproject.read_bytes():
        return [pyproject.name]
    return []
