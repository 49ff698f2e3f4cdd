"""The request of a trial whose recording hides secrets."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from gatewright.runtime.contract.request import Request
from gatewright.runtime.records.hidden_values import HiddenValue


@dataclass(slots=True)
class ReplayRequest(Request):
    """A request with what the gateway needs to put the secrets back. No agent is sent that."""

    hidden: Sequence[HiddenValue] = ()


def with_hidden_values(request: Request, values: Sequence[HiddenValue]) -> ReplayRequest:
    """Return the request with the secrets that its recorded trial held."""
    own_fields = {field.name: getattr(request, field.name) for field in fields(Request)}
    return ReplayRequest(**own_fields, hidden=values)


def hidden_values_of(request: Request) -> Sequence[HiddenValue]:
    """Return the secrets that a request's recorded trial held."""
    return request.hidden if isinstance(request, ReplayRequest) else ()
