"""List the changes between two versions of a contract, each with the bump that it needs."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from gatewright.features.skills.contracts.contract import Contract
from gatewright.features.skills.contracts.fields import LIST_ITEMS, ContractField, FieldPath
from gatewright.features.skills.contracts.semver import BUMP_SIZES, Bump
from gatewright.spec.text_differences import around_difference

_VALUE_CHARACTERS = 80
# The path of a tool's section is ("tools", NAME, SECTION).
_TOOL_SECTION_DEPTH = 3


class ContractChange(NamedTuple):
    """One difference between two versions of a contract."""

    needs: Bump
    message: str


def contract_changes(old: Contract, new: Contract) -> list[ContractChange]:
    """Return the changes, with those that need the largest bump first.

    A field that was added or removed is one change, however many fields are within it.
    """
    changes = [
        *_identity_changes(old, new),
        *_edited_and_removed_fields(old, new),
        *_added_fields(old, new),
    ]
    return sorted(changes, key=lambda change: BUMP_SIZES[change.needs], reverse=True)


def _identity_changes(old: Contract, new: Contract) -> Iterator[ContractChange]:
    # A definition may have become a manifest's target, which has a name but no other identity.
    new_identity = {"name": new.name, **new.identity}
    for key, before in old.identity.items():
        after = new_identity.get(key, "")
        if before and before != after:
            yield ContractChange("major", f"`{key}` changed from `{before}` to `{after}`")


def _edited_and_removed_fields(old: Contract, new: Contract) -> Iterator[ContractChange]:
    for path, field in old.fields.items():
        if path in new.fields:
            yield from _field_changes(path, field, new.fields[path])
        elif len(path) == 1:
            yield from _field_changes(path, field, _as_plain_section(field))
        elif _is_outermost(path, present_in=old, absent_from=new):
            yield ContractChange("major", f"{_field_name(path)} was removed")


def _added_fields(old: Contract, new: Contract) -> Iterator[ContractChange]:
    old_sections = {path[0] for path in old.fields}
    for path, field in new.fields.items():
        if path in old.fields or not _is_outermost(path, present_in=new, absent_from=old):
            continue
        if len(path) == 1 and path[0] in old_sections:
            yield from _field_changes(path, _as_plain_section(field), field)
        elif field.is_required or path[-1] == LIST_ITEMS:
            yield ContractChange("major", f"{_field_name(path)} is new and required")
        else:
            yield ContractChange("minor", f"{_field_name(path)} is new")


def _as_plain_section(section: ContractField) -> ContractField:
    """Return what stands in for a section on the side where it has no field of its own."""
    return ContractField(("object",), section.is_required, constraints={})


def _is_outermost(path: FieldPath, present_in: Contract, absent_from: Contract) -> bool:
    """Return whether no field around this one is missing too. Sections do not count."""
    for depth in range(2, len(path)):
        if path[0] == "tools" and depth == _TOOL_SECTION_DEPTH:
            continue
        outer = path[:depth]
        if outer in present_in.fields and outer not in absent_from.fields:
            return False
    return True


def _field_changes(
    path: FieldPath, old: ContractField, new: ContractField
) -> Iterator[ContractChange]:
    name = _field_name(path)
    # Asking less of a caller adds to the contract. Promising a caller less breaks it.
    if_loosened: Bump = "major" if _is_result(path) else "minor"

    if old.types != new.types:
        message = f"the type of {name} changed from {_type_text(old)} to {_type_text(new)}"
        yield ContractChange("major", message)
    if new.is_required and not old.is_required:
        yield ContractChange("major", f"{name} is now required")
    if old.is_required and not new.is_required:
        yield ContractChange(if_loosened, f"{name} is now optional")

    for keyword in {**old.constraints, **new.constraints}:
        before = _constraint_text(old, keyword)
        after = _constraint_text(new, keyword)
        if before == after:
            continue
        needs = _constraint_bump(keyword, old, new, if_loosened)
        if needs != "none":
            before, after = around_difference(before, after, _VALUE_CHARACTERS)
            values = f"from {before} to {after}"
            yield ContractChange(needs, f"the {keyword} of {name} changed {values}")


def _constraint_bump(
    keyword: str, old: ContractField, new: ContractField, if_loosened: Bump
) -> Bump:
    before = old.constraints.get(keyword)
    after = new.constraints.get(keyword)
    if keyword == "enum" and isinstance(before, list) and isinstance(after, list):
        return _enum_bump(before, after)
    if keyword == "default":
        return "major" if keyword in old.constraints else "minor"
    if keyword not in new.constraints or _allows_more(keyword, before, after):
        return if_loosened
    return "major"


def _enum_bump(before: list[object], after: list[object]) -> Bump:
    old_choices = {_canonical_json(choice) for choice in before}
    new_choices = {_canonical_json(choice) for choice in after}
    if old_choices == new_choices:
        return "none"
    return "minor" if old_choices < new_choices else "major"


def _allows_more(keyword: str, before: object, after: object) -> bool:
    if keyword == "additionalProperties":
        return bool(after)
    if not (isinstance(before, int | float) and isinstance(after, int | float)):
        return False
    raises_maximum = "max" in keyword.lower() and after > before
    lowers_minimum = "min" in keyword.lower() and after < before
    return raises_maximum or lowers_minimum


def _is_result(path: FieldPath) -> bool:
    if path[0] == "tools" and len(path) >= _TOOL_SECTION_DEPTH:
        return path[_TOOL_SECTION_DEPTH - 1] == "results"
    return path[0] == "results"


def _type_text(field: ContractField) -> str:
    return " or ".join(field.types) or "any"


def _constraint_text(field: ContractField, keyword: str) -> str:
    if keyword not in field.constraints:
        return "none"
    return _canonical_json(field.constraints[keyword])


def _canonical_json(value: object) -> str:
    """Return JSON in which neither the order of keys nor a bare `1.0` for `1` is a difference."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _field_name(path: FieldPath) -> str:
    dotted = ".".join(path).replace(f".{LIST_ITEMS}", LIST_ITEMS)
    return f"`{dotted}`"
