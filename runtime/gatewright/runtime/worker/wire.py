"""The messages between the runner and a worker, each of which is one line of JSON.

The runner sends `{"tasks": [...]}`. That is a burst of tasks, most often of one, and an empty burst
tells the worker to exit. Each task has its kind under `task`, and a `serial` number. A worker's
first task is always `start`.

The worker answers the tasks in turn, each with `{"type": "done"}`, the task's `serial` and a
`value`, an `error` or an `outage`. The runner ignores an answer to any task but the open one. The
worker marks a quick, short and silent answer as `instant`, and drops the rest of a burst after any
answer that is not. The runner's end adds `repeat` if the worker has had the task's `key` before.

A task `answer_all` holds several requests, which take a serial number each. The worker gives an
early answer, `[serial, value, latency]`, to each that is instant and has asked for nothing. The
first other request, or else the last, ends the task as if it had been the only one.

While a task is open, the worker may ask for something, such as a model call. A question has its
`type`, the task's `serial` and an `id`. The runner replies with that `id` and a `result`, an
`error` or an `outage`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gatewright.runtime.interface.seams import Unavailable

Wire = dict[str, "Any"]

# How long a worker waits for the threads and tasks that an agent leaves running.
STRAGGLER_SECONDS = 2


def outage_message(outage: Unavailable) -> Wire:
    """Return the fields that carry an outage to the other side."""
    details = {
        "reason": str(outage) or "the agent raised Unavailable",
        "retry_after": outage.retry_after,
        "permanent": outage.permanent,
    }
    return {"outage": details}


def outage_of(message: Wire) -> Unavailable | None:
    """Return the outage that a message carries, if it carries one."""
    details = message.get("outage")
    if not details:
        return None
    from gatewright.runtime.interface.seams import Unavailable

    return Unavailable(
        details["reason"], retry_after=details["retry_after"], permanent=details["permanent"]
    )
