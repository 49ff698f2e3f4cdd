"""Bring a pull request's comment and label in line with a finished run of its check."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel

from gatewright.features.ci.rest import Repository, variable
from gatewright.features.ci.results import read_document
from gatewright.features.gating.summary import summary
from gatewright.gates.verdict import Verdicts
from gatewright.output.markdown_text import COMMENT_BYTES

_BOT = "github-actions[bot]"


class _Head(BaseModel):
    full_name: str


class _WorkflowRun(BaseModel):
    """The part of the `workflow_run` event that is used. GitHub writes it, not the pull request."""

    conclusion: str
    head_branch: str
    head_sha: str
    head_repository: _Head
    html_url: str


class _WorkflowRunEvent(BaseModel):
    workflow_run: _WorkflowRun


def update_pull_requests(file: Path, key: str | None, label: str | None) -> Iterator[str]:
    """Yields what it did. `key` tells this project's comment from those of others."""
    github = Repository("let workflows write to pull requests, in the repository's settings")
    event = read_document(Path(variable("GITHUB_EVENT_PATH")), _WorkflowRunEvent)
    if event is None:
        yield "The event names no run of a pull request that still has its repository."
        return
    run, verdicts = event.workflow_run, read_document(file, Verdicts)
    # The event lists no pull request for a fork, and a number in the artifact could be anyone's.
    head = f"{run.head_repository.full_name.partition('/')[0]}:{run.head_branch}"
    pulls = [
        pull
        for pull in github.every("/pulls", state="open", head=head)
        if pull["head"]["sha"] == run.head_sha
        and (pull["head"]["repo"] or {}).get("full_name") == run.head_repository.full_name
    ]
    if not pulls:
        yield "No open pull request is at that commit any more."
    for pull in pulls:
        issue = f"/issues/{pull['number']}"
        if key:
            _comment(github, issue, f"<!-- gatewright: {key} -->\n", _body(run, verdicts))
            yield f"Updated the comment on pull request {pull['number']}."
        if label and verdicts:
            is_owed = verdicts.is_eval_owed
            is_set = label.casefold() in {each["name"].casefold() for each in pull["labels"]}
            if is_owed and not is_set:
                github.call("POST", f"{issue}/labels", {"labels": [label]})
            elif is_set and not is_owed:
                github.call("DELETE", f"{issue}/labels/{quote(label, safe='')}")
            yield f"Pull request {pull['number']} owes {'a' if is_owed else 'no'} live eval."


def _body(run: _WorkflowRun, verdicts: Verdicts | None) -> str:
    link = f"\n[The run]({run.html_url}) of {run.head_sha[:12]}\n"
    if verdicts is None or (run.conclusion != "success" and not verdicts.blocking):
        return f"## ❔ Eval gates: unknown\n\nThe check did not get as far as a verdict.\n{link}"
    return summary(verdicts, COMMENT_BYTES) + link


def _comment(github: Repository, issue: str, mark: str, text: str) -> None:
    body = {"body": mark + text}
    for comment in github.every(f"{issue}/comments"):
        # Anyone can write the mark.
        if (comment["user"] or {}).get("login") == _BOT and comment["body"].startswith(mark):
            github.call("PATCH", f"/issues/comments/{comment['id']}", body)
            return
    github.call("POST", f"{issue}/comments", body)
