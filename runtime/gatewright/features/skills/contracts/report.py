"""The report of `gatewright contracts`: how each contract compares with the base commit's."""

from collections.abc import Iterator, Sequence

from gatewright.compiler.repository.git import short_hash
from gatewright.features.skills.contracts.comparison import ComparedContract, ContractComparison
from gatewright.output.blocks import Blank, Block, Line, Table, dim, state
from gatewright.output.diagnostics import diagnostics_json
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted, listed

_MAX_CHANGES_SHOWN = 20
_MAX_NAMES_SHOWN = 20


def contracts_blocks(comparison: ContractComparison) -> Iterator[Block]:
    """Show the contracts that changed, their changes, and which of them owe a live eval."""
    contracts = comparison.compared
    changed = [contract for contract in contracts if contract.has_changed]
    if changed:
        yield _versions_table(changed)
        yield Blank()

    change_lines = list(_change_lines(changed))
    if change_lines:
        yield from change_lines
        yield Blank()

    owing = [contract.name for contract in contracts if contract.owes_live_eval]
    if owing:
        names = listed(owing, _MAX_NAMES_SHOWN)
        yield Line(state("warning"), f": a live eval is owed: the prose of {names} changed")

    versioned = counted(sum(contract.is_versioned for contract in contracts), "versioned contract")
    commit = short_hash(comparison.base)
    yield Line(f"{versioned} compared with {commit}, {len(changed):,} changed")


def contracts_json(comparison: ContractComparison) -> dict[str, object]:
    """Return the comparison as `--json` prints it."""
    return {
        "verdict": "fail" if comparison.has_failed else "pass",
        "base": comparison.base,
        "contracts": [_contract_json(contract) for contract in comparison.compared],
        "diagnostics": diagnostics_json(comparison.diagnostics),
    }


def _versions_table(contracts: Sequence[ComparedContract]) -> Table:
    rows = []
    for contract in contracts:
        versions = f"{contract.before or '-'} → {contract.after or '-'}"
        rows.append((contract.state, contract.name, versions, contract.needs, contract.file))
    return Table(("result", "contract", "version", "needs", "file"), rows, indent=0)


def _change_lines(contracts: Sequence[ComparedContract]) -> Iterator[Line]:
    for contract in contracts:
        for change in contract.changes[:_MAX_CHANGES_SHOWN]:
            bump = dim(f" ({change.needs})")
            yield Line(f"{contract.name}: ", excerpt(change.message), bump, indent=2)


def _contract_json(contract: ComparedContract) -> dict[str, object]:
    changes = [{"needs": change.needs, "message": change.message} for change in contract.changes]
    return {
        "name": contract.name,
        "file": contract.file,
        "before": contract.before,
        "after": contract.after,
        "state": contract.state,
        "needs": contract.needs,
        "changes": changes,
        "owes_live_eval": contract.owes_live_eval,
    }
