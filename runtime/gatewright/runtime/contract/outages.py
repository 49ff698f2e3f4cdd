"""Tell an outage from an agent's own failure. Workers import this: standard library only."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from gatewright.runtime.interface.seams import Unavailable
from gatewright.spec.patterns import lazy_regex

Headers = Mapping[str, str]

# A bad key, no credit, no access, or no such model.
_LASTING_STATUSES = (401, 402, 403, 404)
# A timeout, a lock, a rate limit, and Groq's lack of capacity. So is every 5xx.
_PASSING_STATUSES = (408, 409, 429, 498)
# Anthropic, Google and xAI answer 400 for faults of the account, and OpenAI answers 429.
_ACCOUNT_FAULT = lazy_regex(
    r"credit balance is too low|reached your specified (workspace )?API usage limits"
    r"|API key not valid|API key expired|API_KEY_INVALID|Incorrect API key provided"
    r"|User location is not supported|insufficient_quota",
    re.IGNORECASE,
)
# OpenRouter answers 403 for one input that its moderation or a guardrail stopped.
_FLAGGED_INPUT = lazy_regex(r"flagged|moderation|guardrail", re.IGNORECASE)
# Gemini names its wait in the body.
_RETRY_DELAY = lazy_regex(r"""retry_?delay\\?["']\s*:\s*\\?["'](\d+(?:\.\d+)?)s""", re.IGNORECASE)
_BAD_REQUEST = lazy_regex(r"invalid_request|invalid_prompt|invalid_image|context_length|too_large")

_SDK_MODULES = ("openai", "anthropic", "google.genai")
_NO_KEY = lazy_regex(r"api_key", re.IGNORECASE)
_MOST_CAUSES = 50


class ProviderOutage(Unavailable):
    """A model call failed through no fault of the agent's.

    A retry or a fallback may make up for it. The agent's own client gets `status` and `body`.
    """

    def __init__(
        self,
        reason: str,
        *,
        retry_after: float | None = None,
        permanent: bool = False,
        status: int = 503,
        body: str | None = None,
    ) -> None:
        super().__init__(reason, retry_after=retry_after, permanent=permanent)
        self.status = status
        self.body = error_body(status, reason) if body is None else body

    def at(self, url: str) -> "ProviderOutage":
        """Name the provider in the reason, and return the outage."""
        self.args = (f"{url}: {self}",)
        return self


class BrokenEnvironment(Unavailable):
    """An interpreter is missing, or a package does not import there. No retry can mend that."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, permanent=True)


def error_body(status: int, message: str) -> str:
    """Return an error in a shape that the clients of all protocols read."""
    error = {"type": "gatewright_error", "code": status, "status": "", "message": message}
    return json.dumps({"type": "error", "error": error})


def outage_in(status: int, body: str, headers: Headers) -> ProviderOutage | None:
    """Return the outage that a failed response tells of, or None if the request was at fault."""
    reason = f"the provider answered {status}: {body.strip()}"
    if status == 403 and _FLAGGED_INPUT.search(body):
        return None
    if status in _LASTING_STATUSES or (status < 500 and _ACCOUNT_FAULT.search(body)):
        return ProviderOutage(reason, permanent=True, status=status, body=body)
    if status in _PASSING_STATUSES or not 400 <= status < 500:
        wait = _wait_asked_for(headers, body)
        return ProviderOutage(reason, retry_after=wait, status=status, body=body)
    return None


def status_of_error(error: object) -> int:
    """Return the status that fits an error which came inside a reply with the status 200."""
    details = error if isinstance(error, dict) else {}
    code = details.get("code")
    if isinstance(code, int) and 400 <= code < 600:
        return code
    return 400 if _BAD_REQUEST.search(f"{details.get('type')} {code}") else 503


def find_outage(error: BaseException) -> Unavailable | None:
    """Return the outage that led to `error`, however the agent's framework wrapped it."""
    pending = [error]
    for cause in pending:
        outage = _as_outage(cause)
        if outage:
            return outage
        if len(pending) > _MOST_CAUSES:
            break
        pending += _grouped_in(cause)
        if cause.__cause__:
            pending.append(cause.__cause__)
        elif cause.__context__ and not cause.__suppress_context__:
            pending.append(cause.__context__)
    return None


def find_failed_import(error: BaseException) -> ImportError | None:
    """Return the failed import that `error` is or was raised from, and if possible Python's own."""
    pending = [error]
    for cause in pending:
        if len(pending) > _MOST_CAUSES:
            break
        pending += _grouped_in(cause)
        if cause.__cause__:
            pending.append(cause.__cause__)
        elif cause.__context__ and _explains_import(cause):
            pending.append(cause.__context__)
    failed = [cause for cause in pending if isinstance(cause, ImportError)]
    # Only those that Python raises have the module's name.
    return min(failed, key=lambda cause: cause.name is None, default=None)


def _explains_import(error: BaseException) -> bool:
    import traceback

    if isinstance(error, ImportError):
        return True
    frames = traceback.extract_tb(error.__traceback__)
    return bool(frames) and asks_to_install(str(error), frames[-1].filename)


def asks_to_install(message: str, file: str) -> bool:
    """Return whether an error that was raised while handling a failed import only explains it.

    The word must be in the file that raised it too, since a message may quote a case.
    """
    import linecache

    source = "".join(linecache.getlines(file))
    return "install" in message.lower() and "install" in source.lower()


def _grouped_in(error: BaseException) -> tuple[BaseException, ...]:
    """Return the members of an exception group, whose class on Python 3.10 is a package's."""
    is_group = any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
    return getattr(error, "exceptions", ()) if is_group else ()


def _as_outage(error: BaseException) -> Unavailable | None:
    """Read the exception of a provider's SDK, which matters where its client goes its own way."""
    if isinstance(error, Unavailable):
        return error
    # By name, since importing an SDK takes a second.
    kinds = [kind.__name__ for kind in type(error).__mro__ if _is_from_an_sdk(kind)]
    if not kinds:
        return None
    reason = f"{kinds[0]}: {error}"
    if kinds == ["OpenAIError"] and _NO_KEY.search(str(error)):
        return Unavailable(reason, permanent=True)
    if "APIConnectionError" in kinds:
        return Unavailable(reason)
    return _outage_by_status(error, reason)


def _outage_by_status(error: BaseException, reason: str) -> Unavailable | None:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    # A 404 may as well be for a file or a batch that the agent named wrongly.
    if not isinstance(status, int) or status < 400 or status == 404:
        return None
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    outage = outage_in(status, f"{error} {getattr(error, 'body', '')}", headers)
    if outage is None:
        return None
    return Unavailable(reason, retry_after=outage.retry_after, permanent=outage.permanent)


def _is_from_an_sdk(kind: type) -> bool:
    return any(f"{kind.__module__}.".startswith(f"{module}.") for module in _SDK_MODULES)


def _wait_asked_for(headers: Headers, body: str) -> float | None:
    """Return the seconds after which the provider asks to be called again."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0, float(headers[name]) * unit)
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    in_body = _RETRY_DELAY.search(body)
    return float(in_body[1]) if in_body else None
