"""The first model request that differs in a case, as `script/cause.js` shows it."""

from typing import TypedDict

from gatewright.features.artifacts.page_texts import PageDiff, page_diff
from gatewright.gates.cause_result import FirstRequest
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.output.requests import describe_request

# This is more than the excerpts have, which are cut already.
_ROOM = 1000


class PageRequest(TypedDict):
    """Which call and part differ, and the two excerpts if there are any."""

    about: str
    diff: PageDiff | None


def page_requests(stored: StoredRun) -> dict[str, PageRequest]:
    """Return those that the run's check has found, by the id of each case."""
    cases = stored.result.cases if stored.result else []
    return {case.id: _page_request(case.request) for case in cases if case.request}


def _page_request(request: FirstRequest) -> PageRequest:
    diff = None
    if request.before is not None and request.after is not None:
        diff = page_diff(request.before, request.after, _ROOM)
    return PageRequest(about=describe_request(request, quotes=False), diff=diff)
