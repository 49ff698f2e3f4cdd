"""The bump that a change to a contract needs, and the one that it got."""

import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gatewright.features.skills.lint.contracts import Contract
from gatewright.features.skills.lint.fields import Field, FieldPath

Bump = Literal["none", "minor", "major"]
BUMPS: tuple[Bump, ...] = ("none", "minor", "major")


class ContractChange(NamedTuple):
    needs: Bump
    message: str


def changes(old: Contract, new: Contract) -> list[ContractChange]:
    """The gravest first. Of a field that came or went, only itself and not those within it."""
    found = [
        ContractChange("major", f"`{key}` changed from `{was}` to `{new.identity[key]}`")
        for key, was in old.identity.items()
        if was and was != new.identity[key]
    ]
    for path, was in old.fields.items():
        if path in new.fields:
            found += _edits(path, was, new.fields[path])
        elif len(path) == 1:
            found += _edits(path, was, was._replace(type=("object",), rules={}))
        elif _is_outermost(path, old, new):
            found.append(ContractChange("major", f"{_shown(path)} was removed"))
    for path, now in new.fields.items():
        if path in old.fields or not _is_outermost(path, new, old):
            continue
        if len(path) == 1 and any(other[0] == path[0] for other in old.fields):
            found += _edits(path, now._replace(type=("object",), rules={}), now)
        elif now.is_required or path[-1] == "[]":
            found.append(ContractChange("major", f"{_shown(path)} is new and required"))
        else:
            found.append(ContractChange("minor", f"{_shown(path)} is new"))
    return sorted(found, key=lambda change: -BUMPS.index(change.needs))


def given(old: tuple[int, int, int], new: tuple[int, int, int]) -> Bump:
    return "major" if new[0] > old[0] else "minor" if new[:2] > old[:2] else "none"


def least_version(old: tuple[int, int, int], bump: Bump) -> str:
    major, minor, _ = old
    numbers = {"major": (major + 1, 0, 0), "minor": (major, minor + 1, 0), "none": old}[bump]
    return ".".join(map(str, numbers))


def _is_outermost(path: FieldPath, having: Contract, lacking: Contract) -> bool:
    around = (path[:depth] for depth in range(2, len(path)))
    is_section = path[0] == "tools" and len(path) > 3
    return not any(
        outer in having.fields and outer not in lacking.fields
        for outer in around
        if not (is_section and len(outer) == 3)
    )


def _edits(path: FieldPath, old: Field, new: Field) -> Iterator[ContractChange]:
    name, is_result = _shown(path), "results" in (path[0], *path[2:3] * (path[0] == "tools"))
    # Asking less of a caller adds to the contract. Promising a caller less breaks it.
    looser: Bump = "major" if is_result else "minor"
    if old.type != new.type:
        was, now = (" or ".join(each.type) or "any" for each in (old, new))
        yield ContractChange("major", f"the type of {name} changed from {was} to {now}")
    if old.is_required != new.is_required:
        state = "required" if new.is_required else "optional"
        yield ContractChange("major" if new.is_required else looser, f"{name} is now {state}")
    for key in dict.fromkeys([*old.rules, *new.rules]):
        was, now = (_text(each.rules[key]) if key in each.rules else "" for each in (old, new))
        before, after = old.rules.get(key), new.rules.get(key)
        needs: Bump = "major"
        if key == "enum" and isinstance(before, list) and isinstance(after, list):
            had, has = set(map(_text, before)), set(map(_text, after))
            if had == has:
                continue
            needs = "minor" if had < has else "major"
        elif key == "default":
            needs = "major" if was else "minor"
        elif not now or (key == "additionalProperties" and after) or _is_wider(key, before, after):
            needs = looser
        if was != now:
            how = f"from {was[:80] or 'none'} to {now[:80] or 'none'}"
            yield ContractChange(needs, f"the {key} of {name} changed {how}")


def _is_wider(key: str, old: object, new: object) -> bool:
    if not (isinstance(old, int | float) and isinstance(new, int | float)):
        return False
    return "max" in key.lower() and new > old or "min" in key.lower() and new < old


def _text(value: object) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _shown(path: FieldPath) -> str:
    return f"`{'.'.join(path).replace('.[]', '[]')}`"
