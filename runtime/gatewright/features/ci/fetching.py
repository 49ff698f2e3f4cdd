"""Fetch what a CI checkout lacks of the base commit: its files in Git LFS and in submodules."""

import os
from collections.abc import Mapping
from pathlib import Path

from gatewright.compiler.repository.git import commit_of, git, git_or_refuse
from gatewright.compiler.repository.submodules import is_checked_out, submodule_commits
from gatewright.features.ci.github import git_login, git_without_ssh
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_HINT = "a gate that needs its files is unknown, or needs an acceptance"


def fetch_commit(
    repository: Path, commit: str, *, has_lfs: bool, is_submodule: bool = False
) -> list[Diagnostic]:
    """Fetch a commit and those of its submodules, so that reading them needs no login later.

    A failure is only a warning, or no change could ever mend a base commit that has lost a file.
    """
    warnings = []
    try:
        _fetch_own_files(repository, commit, has_lfs, _git_variables(is_submodule))
    except BadInput as error:
        message = f"cannot fetch commit {commit[:12]} of `{repository.name}`: {error}"
        warnings.append(Diagnostic(Code.GIT, message, _HINT, severity="warning"))
    for path, inner_commit in submodule_commits(repository, commit).items():
        checkout = repository / path
        if is_checked_out(checkout):
            warnings += fetch_commit(checkout, inner_commit, has_lfs=has_lfs, is_submodule=True)
    return warnings


def _git_variables(is_submodule: bool) -> Mapping[str, str]:
    if not os.getenv("GITHUB_SERVER_URL"):
        # Other CI systems leave git logged in.
        return {}
    # The job's token reads no other private repository, and would hide a token that does.
    return git_without_ssh() if is_submodule else git_login()


def _fetch_own_files(repository: Path, commit: str, has_lfs: bool, env: Mapping[str, str]) -> None:
    if commit_of(repository, commit) is None:
        options = ["--quiet", "--no-tags", "--no-recurse-submodules"]
        if git(repository, "rev-parse", "--is-shallow-repository") == b"true\n":
            options.append("--depth=1")
        git_or_refuse(repository, "fetch", *options, "--", "origin", commit, env=env)
    if has_lfs:
        git_or_refuse(repository, "lfs", "fetch", "origin", commit, env=env)
