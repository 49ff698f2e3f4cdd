"""The little that Gatewright asks of git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic


def git_or_refuse(
    folder: Path, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """The command's output. Raises BadInput with git's own words."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            input=input,
            capture_output=True,
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
        )
    except FileNotFoundError:
        raise BadInput(Diagnostic(Code.GIT, "git is not installed", "install it")) from None
    if done.returncode:
        message = f"git failed: {done.stderr.decode(errors='replace').strip()}"
        hint = "see to what git says; a shallow or partial clone may need a fetch"
        raise BadInput(Diagnostic(Code.GIT, message, hint))
    return done.stdout


def git(folder: Path, *arguments: str) -> bytes | None:
    """The command's output, or None if it fails."""
    try:
        return git_or_refuse(folder, *arguments)
    except BadInput:
        return None


def commit_of(folder: Path, ref: str) -> str | None:
    found = git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    return found.decode().strip() if found else None


def has_changes(folder: Path) -> bool:
    return bool(git(folder, "status", "--porcelain"))
