"""What a pack builds on, to add scorers, adapters, attachments and frameworks."""

import re
from collections.abc import Callable
from typing import Any, Literal, TypeVar

# Raise it only for a change that breaks packs. Additions never do.
API_LEVEL = 1
# Raise it no sooner than one release after docs/packs.md has given notice.
API_LEVEL_MIN = 1

PartKind = Literal["scorer", "adapter", "attachment", "framework"]
Part = Callable[..., Any]
F = TypeVar("F", bound=Callable[..., object])


class Registry:
    """What a pack's `register(registry)` adds to. Each part is a callable or `module:name`."""

    def __init__(self) -> None:
        self._parts: dict[tuple[PartKind, str], Part | str] = {}

    def add_scorer(self, name: str, scorer: Part | str) -> None:
        """Add `scorer(trial, case, **settings)`, which returns a bool, a Grade, or 0 to 1."""
        self._add("scorer", name, scorer)

    def add_adapter(self, name: str, adapter: Part | str) -> None:
        """Add `adapter(**settings)`, which returns `answer(input)` or `answer(input, context)`."""
        self._add("adapter", name, adapter)

    def add_attachment(self, name: str, attachment: Part | str) -> None:
        """Add `attachment(**settings)`: it returns an object with `wrap_model` or `wrap_hook`."""
        self._add("attachment", name, attachment)

    def add_framework(self, name: str, adapt: Part | str) -> None:
        """Add `adapt(entry_point)`, which makes an agent of its framework's object, else None."""
        self._add("framework", name, adapt)

    def _add(self, kind: PartKind, name: str, part: Part | str) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", name):
            raise ValueError(f"`{name}` is no name: use letters, digits, `_` and `-`")
        if (kind, name) in self._parts:
            raise ValueError(f"the {kind} `{name}` is added twice")
        if not (callable(part) or isinstance(part, str)):
            raise TypeError(f"the {kind} `{name}` is neither callable nor `module:name`")
        self._parts[kind, name] = part


def requires_api(level: int) -> Callable[[F], F]:
    """Declare, on a pack's `register`, the API level that the pack was written for."""
    if type(level) is not int:
        raise TypeError("`requires_api` takes the level, as in `@requires_api(1)`")

    def declare(register: F) -> F:
        vars(register)["api_level"] = level
        return register

    return declare
