"""Find out where the running copy of Gatewright was installed from."""

import json
import os
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from gatewright.compiler.repository.paths import relative_path


def running_source(root: Path, repository: Path) -> str | None:
    """Return a URL, or a path from `root`, that installs this same copy, if one is recorded."""
    origin = _recorded_origin()
    if origin is None:
        return None
    url = _without_credentials(origin["url"])

    vcs = origin.get("vcs_info")
    if vcs:
        folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}{folder}"
    path = _local_path(url)
    if path and path.is_relative_to(repository):
        return relative_path(path, root)
    return url


def _recorded_origin() -> Any:
    """Return what the installer recorded, in the format of PEP 610, or None."""
    distribution = next(iter(distributions(name="gatewright")), None)
    if distribution is None:
        return None
    record = distribution.read_text("direct_url.json")
    return json.loads(record) if record else None


def _without_credentials(url: str) -> str:
    """Return the URL without its query and fragment and, for HTTP, its user and password."""
    parts = urlsplit(url)
    url = url.partition("#")[0].partition("?")[0]
    if parts.scheme.startswith("http"):
        host = parts.netloc.rpartition("@")[2]
        url = url.replace(parts.netloc, host, 1)
    return url


def _local_path(url: str) -> Path | None:
    parts = urlsplit(url)
    if parts.scheme != "file":
        return None
    # `url2pathname` would do this, but its module takes long to import.
    path = unquote(parts.path)
    if os.name == "nt":
        path = path.removeprefix("/")
    return Path(path).resolve()
