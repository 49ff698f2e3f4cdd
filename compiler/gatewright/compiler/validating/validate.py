"""Turn a document into a model, or report how it breaks its schema."""

from typing import TypeVar

from pydantic import ValidationError

from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import Document
from gatewright.spec.base import Model

M = TypeVar("M", bound=Model)


def validate(document: Document, model: type[M], schema: str, problems: Problems) -> M | None:
    """Report every breach of the schema, and return a model of the parts that are right."""
    try:
        # The schema is generated from the model, which accepts the same twenty times faster.
        return model.model_validate(document.value)
    except ValidationError:
        from gatewright.compiler.validating.breaches import report_breaches

        return report_breaches(document, model, schema, problems)
