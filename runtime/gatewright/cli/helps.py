"""Plain `--help` for one command, without the parser's notes on types and ranges."""

import re
from typing import Any

from typer.core import TyperCommand


class PlainCommand(TyperCommand):
    """A command whose help says only what to type and what that means."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [term for term, _ in self.rows("argument", ctx)]
        return ["[OPTIONS]", *arguments]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            explained = [(term, meaning) for term, meaning in self.rows(kind, ctx) if meaning]
            if explained:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(explained)

    def rows(self, kind: str, ctx: Any) -> list[tuple[str, str]]:
        """Return what to type and what it means, for each `argument` or each `option`."""
        parameters: list[Any] = [each for each in self.params if each.param_type_name == kind]
        rows = []
        for parameter in parameters:
            term = parameter.get_help_record(ctx)[0] if kind == "option" else parameter.metavar
            term = re.sub(r"<([^<>]*)>", r"\1", term)
            meaning = parameter.help or ""
            if parameter.default:
                meaning += f" Default: {parameter.default}."
            rows.append((term, meaning.strip()))
        return rows
