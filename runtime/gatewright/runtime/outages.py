"""Tell an outage from an agent's own failure. Needs the standard library only."""

import time

from gatewright.runtime.seams import Unavailable

_PASSING = {"APIConnectionError", "RateLimitError", "InternalServerError"}
_PERMANENT = {"AuthenticationError", "PermissionDeniedError"}
_MOST_CAUSES = 50


def find_outage(error: BaseException) -> Unavailable | None:
    """The outage that led to `error`, however the agent's framework wrapped it."""
    pending = [error]
    for cause in pending:
        if outage := _as_outage(cause):
            return outage
        if len(pending) > _MOST_CAUSES:
            break
        if isinstance(cause, BaseExceptionGroup):
            pending += cause.exceptions
        if earlier := cause.__cause__ or (not cause.__suppress_context__ and cause.__context__):
            pending.append(earlier)
    return None


def _as_outage(error: BaseException) -> Unavailable | None:
    if isinstance(error, Unavailable):
        return error
    # By name, since importing the SDK takes a second.
    kinds = [k.__name__ for k in type(error).__mro__ if k.__module__.partition(".")[0] == "openai"]
    if not kinds:
        return None
    reason = f"{kinds[0]}: {error}"
    # The SDK raises its base class when it is given no key.
    no_key = kinds == ["OpenAIError"] and "api_key" in str(error).lower()
    if no_key or _PERMANENT & {*kinds} or getattr(error, "code", None) == "insufficient_quota":
        return Unavailable(reason, permanent=True)
    if _PASSING & {*kinds} or getattr(error, "status_code", None) == 408:
        return Unavailable(reason, retry_after=_retry_after(error))
    return None


def _retry_after(error: BaseException) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", {})
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            return max(0, float(headers[name]) * unit)
        except (KeyError, ValueError):
            continue
    from email.utils import parsedate_to_datetime

    try:
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return None
