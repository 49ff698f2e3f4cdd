"""Describe where a model call goes, and with which headers, in a form that is safe to commit."""

from gatewright.compiler.plan import Target
from gatewright.runtime.gateway.calls.model_request import ModelRequest
from gatewright.runtime.gateway.recording.files import Destination
from gatewright.runtime.records.redaction import Redactor


def destination_of(request: ModelRequest, caller: Target, redactor: Redactor) -> Destination:
    """Return what identifies a request beside its body."""
    return Destination(url=request.path)
