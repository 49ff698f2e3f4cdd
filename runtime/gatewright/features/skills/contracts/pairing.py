"""Find the base commit's counterpart of each contract, so that no move or rename hides a change."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from gatewright.features.skills.contracts.contract import Contract

# What a contract that has moved is recognised by, in this order.
_RECOGNISED_BY = (attrgetter("name"), attrgetter("description"), attrgetter("body"))


class ContractPairs(NamedTuple):
    """The contracts of two commits, matched up."""

    # Each contract of the new side, after its old counterpart if it has one.
    current: list[tuple[Contract | None, Contract]]
    removed: list[Contract]


def pair_contracts(
    old_contracts: Sequence[Contract],
    old_repository: Path,
    new_contracts: Sequence[Contract],
    new_repository: Path,
) -> ContractPairs:
    """Match contracts by their file or id first, and those that remain by name or text."""
    by_address = {_address(old, old_repository): old for old in old_contracts}
    counterparts = [by_address.pop(_address(new, new_repository), None) for new in new_contracts]
    unmatched = list(by_address.values())

    for key_of in _RECOGNISED_BY:
        candidates = {key_of(old): old for old in unmatched if key_of(old)}
        for position, new in enumerate(new_contracts):
            if counterparts[position] is None:
                counterparts[position] = candidates.pop(key_of(new), None)
        matched = {id(old) for old in counterparts}
        unmatched = [old for old in unmatched if id(old) not in matched]
    return ContractPairs(list(zip(counterparts, new_contracts, strict=True)), unmatched)


def _address(contract: Contract, repository: Path) -> str | Path:
    """Return a target's id, since one file may hold several, or else the definition's file."""
    if contract.kind == "target":
        return contract.name
    return contract.file.relative_to(repository)
