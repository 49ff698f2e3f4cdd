"""GitHub as a job of a workflow reaches it: through its variables and its REST API."""

import base64
import json
import os
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from itertools import count
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

# The account under which a workflow's own token acts.
BOT_LOGIN = "github-actions[bot]"

_PAGE_SIZE = 100
_TIMEOUT_SECONDS = 30
_ERROR_BODY_BYTES = 400
_RETRY_HINT = "run the job again"


def workflow_variable(name: str) -> str:
    """Return a variable that a workflow's step is given, or refuse if it is not set."""
    value = os.getenv(name)
    if not value:
        hint = "this command is a step of a generated workflow, and runs only there"
        raise BadInput(Diagnostic(Code.USAGE, f"`{name}` is not set", hint))
    return value


def git_login() -> dict[str, str]:
    """Return the variables that log git in, so that no file or command line holds the token."""
    token = workflow_variable("GITHUB_TOKEN")
    server_url = workflow_variable("GITHUB_SERVER_URL")
    credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return _git_setting(f"http.{server_url}/.extraheader", f"Authorization: Basic {credentials}")


def git_without_ssh() -> dict[str, str]:
    """Return the variables that turn the server's SSH addresses into URLs, as a checkout does."""
    server_url = workflow_variable("GITHUB_SERVER_URL")
    return _git_setting(f"url.{server_url}/.insteadOf", f"git@{urlsplit(server_url).hostname}:")


def _git_setting(key: str, value: str) -> dict[str, str]:
    # Settings that the job already makes in this way are kept.
    number = int(os.getenv("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(number + 1),
        f"GIT_CONFIG_KEY_{number}": key,
        f"GIT_CONFIG_VALUE_{number}": value,
    }


class RepositoryApi:
    """The REST API of the repository whose workflow is running."""

    def __init__(self, refusal_hint: str) -> None:
        """Read the address and the token. `refusal_hint` says what to do if GitHub refuses."""
        api_url = workflow_variable("GITHUB_API_URL")
        repository = workflow_variable("GITHUB_REPOSITORY")
        self._url = f"{api_url}/repos/{repository}"
        self._token = workflow_variable("GITHUB_TOKEN")
        self._refusal_hint = refusal_hint

    def call(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        """Send one request to a path below the repository, and return the JSON of the reply."""
        request = self._request(method, path, body)
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            error_body = error.read(_ERROR_BODY_BYTES).decode(errors="replace")
            reason = f"{error.code} {error_body}"
            is_refusal = error.code < HTTPStatus.INTERNAL_SERVER_ERROR
            hint = self._refusal_hint if is_refusal else _RETRY_HINT
        except (OSError, ValueError) as error:
            reason = str(error)
            hint = _RETRY_HINT
        message = f"GitHub did not {method} {path}: {reason}"
        redacted = message.replace(self._token, "[GITHUB_TOKEN]")
        raise BadInput(Diagnostic(Code.GITHUB, redacted, hint))

    def list_all(self, path: str, **filters: str) -> Iterator[Any]:
        """Yield the items of a list, asking for each page only when it is needed."""
        for page in count(1):
            query = urlencode({**filters, "per_page": _PAGE_SIZE, "page": page})
            items = self.call("GET", f"{path}?{query}")
            yield from items
            if len(items) < _PAGE_SIZE:
                return

    def _request(self, method: str, path: str, body: Mapping[str, object] | None) -> Request:
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body).encode()
        request = Request(self._url + path, content, headers, method=method)
        # A redirect must not take the token to another host.
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        return request
