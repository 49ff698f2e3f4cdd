"""Open a pull request with refreshed baselines."""

import base64
from pathlib import Path

from gatewright.compiler.repository.files import require_inside, write_atomically
from gatewright.compiler.repository.git import git_or_refuse
from gatewright.compiler.repository.paths import BASELINES, find_repository
from gatewright.features.ci.rest import Repository, variable
from gatewright.features.ci.results import read_document
from gatewright.gates.refreshing.diff import BaselineDiff, BaselineDiffs
from gatewright.spec.diagnostics import listed

_AUTHOR = "github-actions[bot]", "41898282+github-actions[bot]@users.noreply.github.com"


def read_diffs(folder: Path) -> list[BaselineDiff]:
    documents = (read_document(file, BaselineDiffs) for file in sorted(folder.glob("*.json")))
    return [diff for document in documents if document for diff in document.baselines]


def propose(root: Path, folder: Path, diffs: list[BaselineDiff], body: str) -> str | None:
    """Commit the files in `folder`. Returns the pull request's URL, unless nothing changed."""
    # Agents ran where these were made, so nothing else is taken from there.
    files = [
        file.relative_to(folder)
        for name in (BASELINES, "recordings")
        for file in sorted((folder / name).rglob("*.json"))
        if file.is_file() and not file.is_symlink()
    ]
    for file in files:
        require_inside(root / file, find_repository(root))
        write_atomically(root / file, (folder / file).read_bytes())
    names = b"\0".join(map(bytes, files))
    git_or_refuse(root, "update-index", "--add", "-z", "--stdin", input=names)
    if not git_or_refuse(root, "diff", "--cached", "--name-only"):
        return None

    changed = [diff.id for diff in diffs if diff.changed] or [diff.id for diff in diffs]
    title = f"Refresh the baseline{'s' if changed[1:] else ''} of {listed(changed, 3)}"
    branch = f"gatewright/refresh-{variable('GITHUB_RUN_ID')}-{variable('GITHUB_RUN_ATTEMPT')}"
    author = "-c", f"user.name={_AUTHOR[0]}", "-c", f"user.email={_AUTHOR[1]}"
    git_or_refuse(root, *author, "commit", "--quiet", "--no-verify", "--message", title)
    git_or_refuse(root, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}", env=_login())
    advice = "let GitHub Actions create pull requests, in the repository's settings; or open one "
    github = Repository(f"{advice}from the branch {branch}, which is pushed")
    wanted = {"title": title, "head": branch, "base": variable("GITHUB_REF_NAME"), "body": body}
    return str(github.call("POST", "/pulls", wanted)["html_url"])


def _login() -> dict[str, str]:
    """In the environment, so that the token reaches no file and no command line."""
    login = base64.b64encode(f"x-access-token:{variable('GITHUB_TOKEN')}".encode()).decode()
    return {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{variable('GITHUB_SERVER_URL')}/.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
    }
