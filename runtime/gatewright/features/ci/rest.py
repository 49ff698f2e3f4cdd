"""GitHub's REST API, as a job of a workflow reaches it."""

import json
import os
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_PAGE = 100
_SECONDS = 30


def variable(name: str) -> str:
    if not (value := os.getenv(name)):
        hint = "this command is a step of a generated workflow, and runs only there"
        raise BadInput(Diagnostic(Code.USAGE, f"`{name}` is not set", hint))
    return value


class Repository:
    def __init__(self, advice: str) -> None:
        """`advice` says what to do if GitHub refuses."""
        self._url = f"{variable('GITHUB_API_URL')}/repos/{variable('GITHUB_REPOSITORY')}"
        self._token, self._advice = variable("GITHUB_TOKEN"), advice

    def call(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body).encode()
        request = Request(self._url + path, content, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urlopen(request, timeout=_SECONDS) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            reason = f"{error.code} {error.read(400).decode(errors='replace')}"
            hint = self._advice if error.code < 500 else "run the job again"
        except (OSError, ValueError) as error:
            reason, hint = str(error), "run the job again"
        message = f"GitHub did not {method} {path}: {reason}".replace(self._token, "[GITHUB_TOKEN]")
        raise BadInput(Diagnostic(Code.GITHUB, message, hint))

    def every(self, path: str, **query: str) -> Iterator[Any]:
        for page in count(1):
            items = self.call(
                "GET", f"{path}?{urlencode({**query, 'per_page': _PAGE, 'page': page})}"
            )
            yield from items
            if len(items) < _PAGE:
                return
