"""The little that the runtime asks of git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path


def git(
    folder: Path, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes | None:
    """The command's output, or None if it fails or git is not installed."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            input=input,
            capture_output=True,
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
        )
    except FileNotFoundError:
        return None
    return done.stdout if done.returncode == 0 else None


def commit_of(folder: Path, ref: str) -> str | None:
    found = git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    return found.decode().strip() if found else None


def has_changes(folder: Path) -> bool:
    return bool(git(folder, "status", "--porcelain"))
