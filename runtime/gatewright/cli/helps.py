"""Plain `--help` for one command, without the parser's notes on types and ranges."""

import re
from collections.abc import Iterator
from typing import Any

from typer.core import TyperCommand


class PlainCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(term for term, _ in self.rows("argument", ctx))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            if rows := [row for row in self.rows(kind, ctx) if row[1]]:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(rows)

    def rows(self, kind: str, ctx: Any) -> Iterator[tuple[str, str]]:
        """What to type, and what it means."""
        parameters: list[Any] = [each for each in self.params if each.param_type_name == kind]
        for each in parameters:
            term = each.get_help_record(ctx)[0] if kind == "option" else each.metavar
            default = f" Default: {each.default}." if each.default else ""
            yield re.sub(r"<([^<>]*)>", r"\1", term), f"{each.help or ''}{default}".strip()
