"""Run git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_SHORT_HASH_CHARACTERS = 12


def git_or_refuse(
    folder: Path, *arguments: str, input: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Return the output of a git command. If it fails, raise BadInput with git's own words."""
    try:
        process = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            input=input,
            capture_output=True,
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
        )
    except FileNotFoundError:
        raise BadInput(Diagnostic(Code.GIT, "git is not installed", "install it")) from None
    if process.returncode != 0:
        message = f"git failed: {process.stderr.decode(errors='replace').strip()}"
        hint = "see to what git says; a shallow or partial clone may need a fetch"
        raise BadInput(Diagnostic(Code.GIT, message, hint))
    return process.stdout


def git(folder: Path, *arguments: str) -> bytes | None:
    """Return the output of a git command, or None if it fails."""
    try:
        return git_or_refuse(folder, *arguments)
    except BadInput:
        return None


def short_hash(commit: str) -> str:
    """Return a commit's hash as messages give it."""
    return commit[:_SHORT_HASH_CHARACTERS]


def commit_of(folder: Path, ref: str) -> str | None:
    """Return the full hash of the commit that `ref` names, or None if it names none."""
    options = ("--verify", "--quiet", "--end-of-options")
    commit = git(folder, "rev-parse", *options, f"{ref}^{{commit}}")
    return commit.decode().strip() if commit else None


def is_shallow(folder: Path) -> bool:
    """Tell whether the clone lacks the older part of its history."""
    return git(folder, "rev-parse", "--is-shallow-repository") == b"true\n"


def has_changes(folder: Path) -> bool:
    """Tell whether the work tree has changes, or new files, that are not committed."""
    return bool(git(folder, "status", "--porcelain"))


def is_committed(file: Path) -> bool:
    """Tell whether the latest commit holds the file as it is now."""
    file = file.resolve()
    committed = git(file.parent, "rev-parse", "--verify", "--quiet", f"HEAD:./{file.name}")
    return committed is not None and committed == git(file.parent, "hash-object", "--", file.name)
