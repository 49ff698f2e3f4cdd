"""Where the running copy of Gatewright was installed from."""

import json
import os
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gatewright.compiler.repository.paths import relative_path


def running_source(root: Path, repository: Path) -> str | None:
    """A URL or a path from `root` that installs this same copy, if the installer recorded one."""
    found = next(iter(distributions(name="gatewright")), None)
    record = found and found.read_text("direct_url.json")
    if not record:
        return None
    # The format is PEP 610's.
    origin = json.loads(record)
    parts = urlsplit(origin["url"])
    url: str = origin["url"].partition("#")[0].partition("?")[0]
    if parts.scheme.startswith("http"):
        url = url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)

    if vcs := origin.get("vcs_info"):
        folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}{folder}"
    if parts.scheme == "file":
        # Not `url2pathname`, whose module takes long to import. Windows has a slash too many.
        path = Path(unquote(parts.path).removeprefix("/" * (os.name == "nt"))).resolve()
        if path.is_relative_to(repository):
            return relative_path(path, root)
    return url
