"""Fetch what a CI checkout lacks: the base commit's files, and the commits of old agents."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.git import commit_of, git_or_refuse, is_shallow, short_hash
from gatewright.compiler.repository.submodules import is_checked_out, submodule_commits
from gatewright.features.ci.github import git_login, git_without_ssh
from gatewright.gates.confirming.search import AgentSearch, origins_of
from gatewright.gates.pull_requests.base_commit import BaseCommit
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_HINT = "a gate that needs its files is unknown, or needs an acceptance"
_HISTORY_HINT = "without the old agent, a gate cannot rule out drift or show earlier answers"
_QUIETLY = ("--quiet", "--no-tags", "--no-recurse-submodules")
# Most baselines are recent, so a long history is fetched in growing steps.
_DEEPENINGS = ("--deepen=32", "--deepen=512", "--deepen=8192", "--unshallow")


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
        message = f"cannot fetch commit {short_hash(commit)} of `{repository.name}`: {error}"
        warnings.append(Diagnostic(Code.GIT, message, _HINT, severity="warning"))
    for path, inner_commit in submodule_commits(repository, commit).items():
        checkout = repository / path
        if is_checked_out(checkout):
            warnings += fetch_commit(checkout, inner_commit, has_lfs=has_lfs, is_submodule=True)
    return warnings


def fetch_old_agents(
    plan: Plan, gates: Iterable[Gate], ref: str, *, has_lfs: bool
) -> list[Diagnostic]:
    """Fetch the history of a commit as far back as the old agents of these gates, with their files.

    The step that runs a gate has no login, so this cannot wait until a check needs them.
    """
    repository = plan.repository
    gates = list(gates)
    may_lack_files = has_lfs or (repository / ".gitmodules").exists()
    if not gates or not (may_lack_files or is_shallow(repository)):
        return []
    fetcher = _OldAgentFetcher(plan, ref, has_lfs)
    try:
        base = BaseCommit(plan, ref)
        for gate in gates:
            bar = base.bar(gate.id)
            if bar is None:
                continue
            for origin in origins_of(bar):
                fetcher.fetch(AgentSearch(plan, gate, origin, base.commit, fetcher.fetch_files))
    except BadInput as error:
        message = f"cannot fetch the history of {short_hash(ref)}: {error}"
        fetcher.warnings.append(Diagnostic(Code.GIT, message, _HISTORY_HINT, severity="warning"))
    return fetcher.warnings


class _OldAgentFetcher:
    """Deepens a clone until a search for an old agent has its answer."""

    def __init__(self, plan: Plan, ref: str, has_lfs: bool) -> None:
        self._repository = plan.repository
        self._commit = commit_of(plan.repository, ref) or ref
        self._has_lfs = has_lfs
        self._deepenings = iter(_DEEPENINGS)
        self._fetched = {self._commit}
        self.warnings: list[Diagnostic] = []

    def fetch(self, search: AgentSearch) -> None:
        """Fetch all that the search will read when the gate repeats it. Raises BadInput."""
        while search.needs_more_history():
            option = next(self._deepenings, None)
            if option is None:
                return
            arguments = ("fetch", *_QUIETLY, option, "--", "origin", self._commit)
            git_or_refuse(self._repository, *arguments, env=_git_variables(is_submodule=False))

    def fetch_files(self, commit: str) -> None:
        """Fetch a commit's files in Git LFS and in submodules, once."""
        if commit not in self._fetched:
            self._fetched.add(commit)
            self.warnings += fetch_commit(self._repository, commit, has_lfs=self._has_lfs)


def _git_variables(is_submodule: bool) -> Mapping[str, str]:
    if not os.getenv("GITHUB_SERVER_URL"):
        # Other CI systems leave git logged in.
        return {}
    # The job's token reads no other private repository, and would hide a token that does.
    return git_without_ssh() if is_submodule else git_login()


def _fetch_own_files(repository: Path, commit: str, has_lfs: bool, env: Mapping[str, str]) -> None:
    if commit_of(repository, commit) is None:
        options = list(_QUIETLY)
        if is_shallow(repository):
            options.append("--depth=1")
        git_or_refuse(repository, "fetch", *options, "--", "origin", commit, env=env)
    if has_lfs:
        git_or_refuse(repository, "lfs", "fetch", "origin", commit, env=env)
