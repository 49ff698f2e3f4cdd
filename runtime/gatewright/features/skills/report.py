"""How the contracts compare with the base commit's."""

from collections.abc import Iterator

from gatewright.features.skills.lint.versions import ComparedContract, Contracts
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import line, table, word
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted, listed

_MOST_CHANGES = 20


def contract_lines(contracts: Contracts) -> Iterator[Block]:
    rows = contracts.compared
    changed = [row for row in rows if row.before != row.after or row.changes or row.state == "fail"]
    if changed:
        cells = [(row.state, row.name, _versions(row), row.needs, row.file) for row in changed]
        yield from table([("result", "contract", "version", "needs", "file"), *cells], indent="")
        yield Blank()
    for row in changed:
        for change in row.changes[:_MOST_CHANGES]:
            yield line(f"  {row.name}: ", excerpt(change.message), (f" ({change.needs})", "dim"))
    if any(row.changes for row in changed):
        yield Blank()
    if owed := [row.name for row in rows if row.owes_live_eval]:
        yield line(
            word("warning"), f": a live eval is owed: the prose of {listed(owed, 20)} changed"
        )
    versioned = counted(sum(bool(row.before or row.after) for row in rows), "versioned contract")
    yield line(f"{versioned} compared with {contracts.base[:12]}, {len(changed):,} changed")


def _versions(row: ComparedContract) -> str:
    return f"{row.before or '-'} → {row.after or '-'}"


def contract_json(row: ComparedContract) -> dict[str, object]:
    return {**row._asdict(), "changes": [change._asdict() for change in row.changes]}
