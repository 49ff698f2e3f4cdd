"""The report of a name in a manifest that refers to nothing."""

from collections.abc import Iterable

from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import Code, Location, suggest


def report_unknown(
    noun: str, name: str, choices: Iterable[str], where: Place | Location, problems: Problems
) -> None:
    """Report that there is no such thing, and suggest one of the choices."""
    message = f"there is no {noun} `{name}`"
    problems.error(Code.DANGLING_REFERENCE, where, message, suggest(name, choices))
