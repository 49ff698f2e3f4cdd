"""The attachment that rewrites a live request until its provider accepts it.

It lies between the recorder and the provider. A recording therefore holds each request as it was
built and the reply that it got in the end, whichever trial happened to meet the refusal.
"""

from dataclasses import replace
from functools import partial

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.compatibility.dialect import (
    Dialect,
    after_refusal,
    known_dialect,
    written_in,
)
from gatewright.runtime.gateway.compatibility.pdfs import pdfs_in
from gatewright.runtime.gateway.compatibility.reasoning import with_reasoning
from gatewright.runtime.gateway.compatibility.requests import is_built_here
from gatewright.runtime.gateway.compatibility.tool_names import ToolNames
from gatewright.runtime.gateway.completions import Refused
from gatewright.runtime.gateway.model_request import ModelRequest
from gatewright.runtime.gateway.seams import Seams, Sender
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint


class _Negotiator:
    """Remembers, for the length of a run, the dialect that each model accepted."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._known = {part.id: known_dialect(part) for part in target.parts if part.endpoint}
        self._accepted: dict[tuple[str, str | None, str | None], Dialect] = {}

    async def send(self, model: Sender, attempt: Attempt, request: ModelRequest) -> Completion:
        target = request.caller.target if request.caller else self._target
        if not (target.endpoint and is_built_here(request)):
            return await model(request)
        body = with_reasoning(request, attempt)
        # A provider may refuse one document and take another, so each is settled on its own.
        documents = pdfs_in(body)
        key = (target.id, request.model, fingerprint(documents) if documents else None)
        first = self._accepted.get(key) or self._known[target.id]
        dialect = first
        while True:
            try:
                completion = await model(replace(request, body=await written_in(dialect, body)))
                break
            except Refused as refusal:
                is_optional = target.endpoint.is_format_optional
                following = after_refusal(
                    dialect, body, refusal.body, may_change_format=is_optional
                )
                if following is None:
                    raise
                dialect = following
        if dialect is not first:
            self._accepted[key] = dialect
        return ToolNames(body).in_reply(completion) if dialect.renames_tools else completion


def adapting(setup: RunSetup) -> GatewayLayer | None:
    """Return the attachment, or None for a run that calls no declared model."""
    if not (setup.can_call_live and any(part.endpoint for part in setup.target.parts)):
        return None
    negotiator = _Negotiator(setup.target)
    return lambda seams, attempt: Seams(partial(negotiator.send, seams.model, attempt), seams.hook)
