"""Hide secrets in all that a command prints, and in the reports that it writes.

A run has hidden those in its trials already. This catches the ones that come by another way: from
a case, a manifest, a commit's subject, an error, or a run that was stored before they were known.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatewright.compiler.plan import Plan
    from gatewright.runtime.records.redaction.reports import ReportRedactor

_redactor: "ReportRedactor | None" = None


def hide_secrets_of(plan: "Plan") -> None:
    """Hide the secrets of this project from now on."""
    from gatewright.runtime.records.redaction.reports import ReportRedactor

    global _redactor
    _redactor = ReportRedactor(plan)


def hidden(text: str) -> str:
    """Return a text without secrets."""
    return _redactor.text(text) if _redactor else text


def hidden_json(text: str) -> str:
    """Return a JSON document without secrets. One that has none is returned as it is."""
    return _redactor.json(text) if _redactor else text
