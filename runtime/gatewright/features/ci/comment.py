"""Bring a pull request's comment and label in line with a finished run of its check."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import BaseModel

from gatewright.compiler.repository.git import short_hash
from gatewright.features.ci.documents import read_document
from gatewright.features.ci.github import BOT_LOGIN, RepositoryApi, workflow_variable
from gatewright.features.gating.summary import render_summary
from gatewright.gates.verdict import Verdicts
from gatewright.output.blocks import Heading, Line, trusted
from gatewright.output.markdown import COMMENT_BYTES, render

# The conclusions of a run that waits for approval, was replaced by a newer one, or never began.
_NOT_JUDGED = ("action_required", "cancelled", "skipped", "stale")


class _HeadRepository(BaseModel):
    full_name: str


class _WorkflowRun(BaseModel):
    """The part of the `workflow_run` event that is used. GitHub writes it, not the pull request."""

    conclusion: str
    head_branch: str
    head_sha: str
    head_repository: _HeadRepository
    html_url: str


class _WorkflowRunEvent(BaseModel):
    workflow_run: _WorkflowRun


class _PullRequest(NamedTuple):
    number: int
    labels: list[str]


def update_pull_requests(verdicts_file: Path, key: str | None, label: str | None) -> Iterator[str]:
    """Update the pull requests that the finished run checked, and yield a sentence for each step.

    `key` tells this project's comment from those of others. Without it no comment is written.
    """
    api = RepositoryApi("let workflows write to pull requests, in the repository's settings")
    event = read_document(Path(workflow_variable("GITHUB_EVENT_PATH")), _WorkflowRunEvent)
    if event is None:
        yield "The event names no run of a pull request that still has its repository."
        return
    run = event.workflow_run
    if run.conclusion in _NOT_JUDGED:
        yield f"The run ended as `{run.conclusion}`, so there is nothing to report."
        return
    verdicts = read_document(verdicts_file, Verdicts)
    pull_requests = _find_pull_requests(api, run)
    if not pull_requests:
        yield "No open pull request is at that commit any more."
    for pull_request in pull_requests:
        if key:
            _write_comment(api, pull_request, key, _comment_text(run, verdicts))
            yield f"Updated the comment on pull request {pull_request.number}."
        if label and verdicts:
            _set_label(api, pull_request, label, is_wanted=verdicts.is_eval_owed)
            article = "a" if verdicts.is_eval_owed else "no"
            yield f"Pull request {pull_request.number} owes {article} live eval."


def _find_pull_requests(api: RepositoryApi, run: _WorkflowRun) -> list[_PullRequest]:
    """Return the open pull requests whose head is the commit that the run checked.

    The event lists no pull request for a fork, and a number in the artifact could be anyone's.
    """
    owner, _, _ = run.head_repository.full_name.partition("/")
    pull_requests = []
    for pull in api.list_all("/pulls", state="open", head=f"{owner}:{run.head_branch}"):
        if _is_head_of_run(pull["head"], run):
            labels = [label["name"] for label in pull["labels"]]
            pull_requests.append(_PullRequest(pull["number"], labels))
    return pull_requests


def _is_head_of_run(head: dict[str, Any], run: _WorkflowRun) -> bool:
    if head["sha"] != run.head_sha:
        return False
    # It is null for a fork that has been deleted.
    repository = head["repo"] or {}
    return repository.get("full_name") == run.head_repository.full_name


def _comment_text(run: _WorkflowRun, verdicts: Verdicts | None) -> str:
    if verdicts and _agrees_with_run(verdicts, run):
        report = render_summary(verdicts, COMMENT_BYTES)
    else:
        heading = Heading(trusted("❔ Eval gates: unknown"))
        report = render([heading, Line(trusted("The check did not get as far as a verdict."))])
    link = f"[The run]({run.html_url}) of {short_hash(run.head_sha)}"
    if verdicts and verdicts.blocking:
        link += " has the report of the whole check, as the artifact `gatewright-report`."
    return f"{report}\n{render([Line(trusted(link))])}"


def _agrees_with_run(verdicts: Verdicts, run: _WorkflowRun) -> bool:
    """Return whether the verdicts can be shown. A run that is red is never reported as a pass."""
    return run.conclusion == "success" or verdicts.blocking is not None


def _write_comment(api: RepositoryApi, pull_request: _PullRequest, key: str, text: str) -> None:
    """Replace the comment that has this key, or add it if there is none."""
    marker = f"<!-- gatewright: {key} -->\n"
    body = {"body": marker + text}
    comments_path = f"/issues/{pull_request.number}/comments"
    for comment in api.list_all(comments_path):
        # Anyone can write the marker, so the author must be right too.
        author = comment["user"] or {}
        if author.get("login") == BOT_LOGIN and comment["body"].startswith(marker):
            api.call("PATCH", f"/issues/comments/{comment['id']}", body)
            return
    api.call("POST", comments_path, body)


def _set_label(api: RepositoryApi, pull_request: _PullRequest, label: str, is_wanted: bool) -> None:
    labels_path = f"/issues/{pull_request.number}/labels"
    is_set = label.casefold() in {name.casefold() for name in pull_request.labels}
    if is_wanted and not is_set:
        api.call("POST", labels_path, {"labels": [label]})
    elif is_set and not is_wanted:
        api.call("DELETE", f"{labels_path}/{quote(label, safe='')}")
