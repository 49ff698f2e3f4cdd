"""Open a pull request with refreshed baselines."""

from collections.abc import Sequence
from pathlib import Path

from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.repository.git import git_or_refuse
from gatewright.compiler.repository.paths import BASELINES, find_repository
from gatewright.features.ci.documents import read_document
from gatewright.features.ci.github import BOT_LOGIN, RepositoryApi, git_login, workflow_variable
from gatewright.gates.refreshing.diff import BaselineDiff, BaselineDiffs
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, listed

_BOT_EMAIL = f"41898282+{BOT_LOGIN}@users.noreply.github.com"
# Agents ran in the jobs that made the files, so only JSON in these folders is taken from them.
_PROPOSED_FOLDERS = (BASELINES, "recordings")
# Holds an empty file in the place of each one that a job deleted.
_DELETED_FOLDER = "deleted"
_MOST_IDS_IN_TITLE = 3


def read_diffs(folder: Path) -> list[BaselineDiff]:
    """Return the diffs that the jobs of a refresh left in `folder`."""
    diffs: list[BaselineDiff] = []
    for file in sorted(folder.glob("*.json")):
        document = read_document(file, BaselineDiffs)
        if document:
            diffs.extend(document.baselines)
    return diffs


def propose_refresh(
    root: Path, folder: Path, diffs: Sequence[BaselineDiff], body: str
) -> str | None:
    """Commit the files in `folder` to the project at `root`, and open a pull request for that.

    It returns the pull request's URL, or None if no file changed.
    """
    # Deletions come first, so that a file which another job wrote is kept.
    _stage_deletions(root, folder / _DELETED_FOLDER)
    _copy_and_stage(root, folder)
    if not git_or_refuse(root, "diff", "--cached", "--name-only"):
        if any(diff.changed for diff in diffs):
            message = "a baseline has changed, but is no file that this repository commits"
            hint = (
                "git ignores it, or it is in a submodule; run `gatewright baseline update` by hand"
            )
            raise BadInput(Diagnostic(Code.GIT, message, hint))
        return None
    title = _title(diffs)
    run_id = workflow_variable("GITHUB_RUN_ID")
    attempt = workflow_variable("GITHUB_RUN_ATTEMPT")
    branch = f"gatewright/refresh-{run_id}-{attempt}"
    _commit_and_push(root, title, branch)
    return _open_pull_request(title, branch, body)


def _stage_deletions(root: Path, folder: Path) -> None:
    """Take out of git's index the recordings that the new baselines no longer need."""
    paths = [path for path in _proposed_paths(folder) if not path.is_relative_to(BASELINES)]
    names = b"\0".join(bytes(path) for path in paths)
    git_or_refuse(root, "update-index", "--force-remove", "-z", "--stdin", input=names)


def _copy_and_stage(root: Path, folder: Path) -> None:
    paths = _proposed_paths(folder)
    for path in paths:
        require_inside(root / path, find_repository(root))
        write_atomically(root / path, (folder / path).read_bytes())
    names = b"\0".join(bytes(path) for path in paths)
    git_or_refuse(root, "update-index", "--add", "-z", "--stdin", input=names)


def _proposed_paths(folder: Path) -> list[Path]:
    """Return the baselines and recordings in `folder`, as paths from there."""
    paths = []
    for name in _PROPOSED_FOLDERS:
        for file in sorted((folder / name).rglob("*.json")):
            if file.is_file() and not file.is_symlink():
                paths.append(file.relative_to(folder))
    return paths


def _title(diffs: Sequence[BaselineDiff]) -> str:
    gate_ids = [diff.id for diff in diffs if diff.changed]
    if not gate_ids:
        # Only recordings changed.
        gate_ids = [diff.id for diff in diffs]
    noun = "baselines" if len(gate_ids) > 1 else "baseline"
    return f"Refresh the {noun} of {listed(gate_ids, _MOST_IDS_IN_TITLE)}"


def _commit_and_push(root: Path, message: str, branch: str) -> None:
    author = ("-c", f"user.name={BOT_LOGIN}", "-c", f"user.email={_BOT_EMAIL}")
    git_or_refuse(root, *author, "commit", "--quiet", "--no-verify", "--message", message)
    refspec = f"HEAD:refs/heads/{branch}"
    git_or_refuse(root, "push", "--quiet", "origin", refspec, env=git_login())


def _open_pull_request(title: str, branch: str, body: str) -> str:
    api = RepositoryApi(
        "let GitHub Actions create pull requests, in the repository's settings; "
        f"or open one from the branch {branch}, which is pushed"
    )
    base_branch = workflow_variable("GITHUB_REF_NAME")
    request = {"title": title, "head": branch, "base": base_branch, "body": body}
    pull_request = api.call("POST", "/pulls", request)
    return str(pull_request["html_url"])
