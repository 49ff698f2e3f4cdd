"""Give a `command` agent that starts a coding agent the files which that program reads."""

from dataclasses import replace
from pathlib import Path

from gatewright.compiler.definitions.furnishing.layouts import LAYOUTS
from gatewright.compiler.plan import Target

_MOST_BYTES = 2**20


def with_wrapped_files(target: Target, root: Path, repository: Path) -> Target:
    """Return the target with those files among its own, if its command or script names one.

    They are no capabilities, since the program reads them itself and they cannot be switched off.
    """
    scripts = [file for file in target.entry_files if file.stat().st_size < _MOST_BYTES]
    texts = [*target.settings.command, *(file.read_text("utf-8", "replace") for file in scripts)]
    layouts = [layout for layout in LAYOUTS.values() if any(map(layout.mention.search, texts))]
    if not layouts:
        return target
    from gatewright.compiler.definitions.furnishing.files import ProjectFiles
    from gatewright.compiler.definitions.furnishing.resolve import find_capabilities

    project = ProjectFiles(root, repository)
    found = [each for layout in layouts for each in find_capabilities(layout, project)]
    wrapped = frozenset(file for each in found for file in each.files).difference(target.files)
    files = (*target.files, *sorted(wrapped))
    sources = target.sources | project.searched
    return replace(target, files=files, wrapped_files=wrapped, sources=sources)
