"""See the failed imports of tools of the OpenAI Agents SDK, which tells the model no reason."""

import sys
from contextlib import ExitStack
from typing import Any

from gatewright.runtime.worker.child.channel import Channel
from gatewright.runtime.worker.child.intercepting import Invocation, intercepted
from gatewright.runtime.worker.child.log import describe_failed_import

# It is never closed, so the watch lasts as long as the worker.
_watches = ExitStack()


def watch_agents_sdk(channel: Channel) -> None:
    """Send the runner any failed import that the SDK's default handler of errors is given."""
    handler = getattr(sys.modules["agents.tool"], "default_tool_error_function", None)

    def note(invocation: Invocation) -> Any:
        error = invocation.arguments.get("error")
        failed_import = describe_failed_import(error) if error else None
        channel.failed_import = failed_import or channel.failed_import
        return invocation.proceed()

    if handler:
        _watches.enter_context(intercepted(handler, note))
