"""Find out where the running copy of Gatewright was installed from."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from gatewright.compiler.repository.git import commit_of, git
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.compiler.repository.paths import find_repository, relative_path

_ORIGIN_FILE = "direct_url.json"
# With another user, a port, or a host that is only an alias, the address over HTTPS is unknown.
_SSH_URL = re.compile(r"^ssh://git@([\w.-]+\.[a-z]+)/")
_SHORT_SSH_URL = re.compile(r"^([\w.-]+@[\w.-]+):/?")


def running_source(root: Path, repository: Path) -> str | None:
    """Return a URL, or a path from `root`, that installs this same copy, if one is recorded."""
    origin = _recorded_origin()
    if origin is None:
        return None
    url = _without_credentials(origin["url"])

    vcs = origin.get("vcs_info")
    if vcs:
        return _commit_url(vcs["vcs"], url, vcs["commit_id"], origin.get("subdirectory"))
    path = _local_path(url)
    if path is None:
        return url
    is_inside = path.is_relative_to(repository)
    if is_inside and not ignored_paths([path], repository):
        return relative_path(path, root)
    is_editable = origin.get("dir_info", {}).get("editable")
    # The clone may have moved on since a copy of it was installed. Its reflog says where it was.
    revision = "HEAD" if is_editable else f"HEAD@{{@{_time_of_install()} +0000}}"
    pushed = _pushed_commit(path, revision, repository)
    return pushed or (relative_path(path, root) if is_inside else url)


def _commit_url(vcs: str, url: str, commit: str, subdirectory: str | None) -> str:
    """Return the URL of a commit. It is over HTTPS if it can be, since a runner has no SSH key."""
    folder = f"#subdirectory={subdirectory}" if subdirectory else ""
    over_https = _SSH_URL.sub(r"https://\1/", url)
    return f"{vcs}+{over_https}@{commit}{folder}"


def _pushed_commit(folder: Path, revision: str, repository: Path) -> str | None:
    """Return the URL of a clone's revision, if nothing in it is changed and a remote has it."""
    if not folder.is_dir():
        return None
    top = find_repository(folder)
    commit = commit_of(folder, revision) or commit_of(folder, "HEAD")
    is_tracked = git(folder, "ls-files", "--error-unmatch", "pyproject.toml")
    has_changes = git(folder, "status", "--porcelain", "--untracked-files=no", ".")
    if top == repository or commit is None or not is_tracked or has_changes:
        return None
    url = _remote_with(commit, folder)
    if url is None:
        return None
    subdirectory = None if folder == top else folder.relative_to(top).as_posix()
    return _commit_url("git", url, commit, subdirectory)


def _remote_with(commit: str, folder: Path) -> str | None:
    """Return the URL of a remote that had the commit when it was last fetched, `origin` first."""
    remotes = os.fsdecode(git(folder, "remote") or b"").split()
    for remote in sorted(remotes, key=lambda name: name != "origin"):
        if git(folder, "for-each-ref", "--count=1", "--contains", commit, f"refs/remotes/{remote}"):
            url = os.fsdecode(git(folder, "config", f"remote.{remote}.url") or b"").strip()
            if os.path.isabs(url):
                return Path(url).as_uri()
            url = _SHORT_SSH_URL.sub(r"ssh://\1/", url)
            return _without_credentials(url) if "://" in url else None
    return None


def _recorded_origin() -> Any:
    """Return what the installer recorded, in the format of PEP 610, or None."""
    from importlib.metadata import distributions

    installed = next(iter(distributions(name="gatewright")), None)
    if installed is None:
        return None
    record = installed.read_text(_ORIGIN_FILE)
    return json.loads(record) if record else None


def _time_of_install() -> int:
    """Return when the installer recorded the origin, in seconds since the epoch."""
    from importlib.metadata import distribution

    installed = distribution("gatewright")
    records = [file for file in installed.files or () if file.name == _ORIGIN_FILE]
    return int(os.path.getmtime(records[0].locate()) if records else time.time())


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
