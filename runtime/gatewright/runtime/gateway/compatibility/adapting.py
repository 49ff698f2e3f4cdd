"""The layer that rewrites a live request until its provider accepts it.

It lies between the recorder and the provider. A recording therefore holds each request as it was
built and the reply that it got in the end, whichever trial happened to meet the refusal.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.attempt import Attempt, GatewayLayer
from gatewright.runtime.gateway.calls.completions import Refused
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.calls.seams import Seams, Sender
from gatewright.runtime.gateway.compatibility.chat_requests import (
    calls_declared_model,
    is_built_by_gatewright,
)
from gatewright.runtime.gateway.compatibility.dialect import (
    Dialect,
    known_dialect,
    next_dialect,
    with_dialect,
)
from gatewright.runtime.gateway.compatibility.pdfs import pdfs_in
from gatewright.runtime.gateway.compatibility.reasoning import with_reasoning
from gatewright.runtime.gateway.compatibility.tool_names import ToolAliases
from gatewright.runtime.interface.seams import Completion
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.fingerprint import fingerprint


def adapting_layer(setup: RunSetup) -> GatewayLayer | None:
    """Return the layer, or None for a run that calls no declared model."""
    if not calls_declared_model(setup):
        return None
    negotiator = _Negotiator(setup.target)

    def wrap(seams: Seams, attempt: Attempt) -> Seams:
        return Seams(partial(negotiator.send, seams.model, attempt), seams.hook)

    return wrap


class _DialectKey(NamedTuple):
    """What the requests that share a dialect have in common."""

    target_id: str
    model: str | None
    # A provider may refuse one document and take another, so each is settled on its own.
    pdfs_fingerprint: str | None


class _Negotiator:
    """Remembers, for the length of a run, the dialect that each model accepted."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._known = {part.id: known_dialect(part) for part in target.parts if part.endpoint}
        self._accepted: dict[_DialectKey, Dialect] = {}

    async def send(self, model: Sender, attempt: Attempt, request: ModelRequest) -> Completion:
        target = request.calling_target(self._target)
        if not (target.endpoint and is_built_by_gatewright(request)):
            return await model(request)
        body = with_reasoning(request, attempt)
        pdfs = pdfs_in(body)
        key = _DialectKey(target.id, request.model, fingerprint(pdfs) if pdfs else None)
        first_dialect = self._accepted.get(key) or self._known[target.id]

        dialect = first_dialect
        while True:
            rewritten_body = await with_dialect(body, dialect)
            try:
                completion = await model(replace(request, body=rewritten_body))
                break
            except Refused as refusal:
                following = next_dialect(dialect, body, refusal.body, target.endpoint)
                if following is None:
                    raise
                dialect = following

        if dialect is not first_dialect:
            self._accepted[key] = dialect
        if dialect.renames_tools:
            return ToolAliases(body).restore_in_reply(completion)
        return completion
