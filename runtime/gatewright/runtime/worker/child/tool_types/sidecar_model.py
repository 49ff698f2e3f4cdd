"""A tool's parameters as a model that the sidecar holds."""

import pickle
from collections.abc import Mapping
from typing import Any

from gatewright.runtime.sidecar.calling import call_gatewright
from gatewright.runtime.sidecar.serving import PICKLE_PROTOCOL
from gatewright.runtime.worker.child.tool_types.models import Parameters
from gatewright.runtime.worker.child.tool_types.shapes import SignatureShape

_MIRRORS = "runtime.worker.child.tool_types.mirrors"


class ValidationError(ValueError):
    """An argument does not fit its type. The model is told this name, which is pydantic's too."""


class SidecarModel:
    """Does what an ArgumentsModel does. Making one may raise NeedsPydantic."""

    def __init__(self, parameters: Parameters) -> None:
        self._signature = pickle.dumps(SignatureShape(parameters), PICKLE_PROTOCOL)

    def schema(self) -> dict[str, Any]:
        """Return the JSON Schema of the parameters."""
        schema: dict[str, Any] = call_gatewright(f"{_MIRRORS}:schema_of", self._signature)
        return schema

    def convert(self, arguments: Mapping[str, object]) -> dict[str, object]:
        """Return the arguments with their types. Raise a ValidationError if one does not fit."""
        try:
            pickled = call_gatewright(f"{_MIRRORS}:convert", self._signature, arguments)
            typed: dict[str, object] = pickle.loads(pickled)
        except ValueError as error:
            raise ValidationError(str(error)) from None
        return typed
