"""Ask a model's endpoint whether it answers and takes its key, at no cost."""

import os
import urllib.error
import urllib.request
from http.client import HTTPException

from gatewright.compiler.plan import Endpoint

_REQUEST_SECONDS = 10
_KEY_REFUSED_STATUSES = (401, 403)
_OUTAGE_STATUSES = (500, 502, 503, 504)


class EndpointProbe:
    """Asks each endpoint once with each key, however many targets share them."""

    def __init__(self) -> None:
        self._faults: dict[tuple[str, str | None], str | None] = {}

    def why_unreachable(self, endpoint: Endpoint) -> str | None:
        """Return why a run could not use the endpoint, or None if it answers."""
        identity = (endpoint.base_url, endpoint.api_key_env)
        if identity not in self._faults:
            self._faults[identity] = _ask_for_models(endpoint)
        return self._faults[identity]


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """Follow no redirect, since the key would go along."""


def _ask_for_models(endpoint: Endpoint) -> str | None:
    """Request the list of models, which costs nothing, and return what went wrong."""
    key = os.getenv(endpoint.api_key_env or "", "").strip()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    request = urllib.request.Request(f"{endpoint.base_url.rstrip('/')}/models", headers=headers)
    opener = urllib.request.build_opener(_NoRedirect)
    try:
        opener.open(request, timeout=_REQUEST_SECONDS).close()
    except urllib.error.HTTPError as error:
        return _fault_of_status(error.code)
    except (OSError, HTTPException, ValueError) as error:
        return f"it cannot be reached: {getattr(error, 'reason', error)}"
    return None


def _fault_of_status(status: int) -> str | None:
    """Return what an HTTP error means. Most mean nothing, since a server need not list models."""
    if status in _KEY_REFUSED_STATUSES:
        return f"it refuses the key ({status})"
    if status in _OUTAGE_STATUSES:
        return f"it answers {status}"
    return None
