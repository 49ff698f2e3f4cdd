"""Turn a document into a model, or report how it breaks its schema."""

from typing import TypeVar

from pydantic import ValidationError

from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import Document
from gatewright.spec.base import Model

ModelT = TypeVar("ModelT", bound=Model)


def validate(
    document: Document, model: type[ModelT], schema: str, problems: Problems
) -> ModelT | None:
    """Report every violation of the named schema, and return a model of the valid parts."""
    try:
        # The schema is generated from the model, which accepts the same twenty times faster.
        return model.model_validate(document.value)
    except ValidationError:
        from gatewright.compiler.validating.schema_check import check_against_schema

        return check_against_schema(document, model, schema, problems)
