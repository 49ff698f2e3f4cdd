"""Load a pack: another package's scorers, adapters and attachments."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar, cast

from gatewright.compiler.packs import PartKind, installed_packs
from gatewright.spec.base import PACK_PATTERN
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

# Raise it only for a change that breaks packs. Additions never do.
API_LEVEL = 1
# Raise it no sooner than one release after docs/packs.md has given notice.
API_LEVEL_MIN = 1

Part = Callable[..., Any]
F = TypeVar("F", bound=Callable[..., object])


class Registry:
    """What a pack's `register(registry)` adds to. Each part is a callable or `module:name`."""

    def __init__(self) -> None:
        self._parts: dict[tuple[PartKind, str], Part | str] = {}

    def add_scorer(self, name: str, scorer: Part | str) -> None:
        """`scorer(trial, case, **settings)` returns a bool, a number from 0 to 1 or a Grade."""
        self._add("scorer", name, scorer)

    def add_adapter(self, name: str, adapter: Part | str) -> None:
        """`adapter(**settings)` returns an agent: `answer(input)` or `answer(input, context)`."""
        self._add("adapter", name, adapter)

    def add_attachment(self, name: str, attachment: Part | str) -> None:
        """`attachment(**settings)` returns an object with `wrap_model` or `wrap_hook`."""
        self._add("attachment", name, attachment)

    def _add(self, kind: PartKind, name: str, part: Part | str) -> None:
        if not re.fullmatch(PACK_PATTERN, f"pack/{name}"):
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


@dataclass(frozen=True)
class Pack:
    name: str
    package: str
    version: str
    api_level: int | None = None
    parts: Mapping[tuple[PartKind, str], Part | str] = field(default_factory=dict)
    refusal: Diagnostic | None = None


@cache
def load_pack(name: str) -> Pack:
    entry, *rivals = installed_packs()[name]
    package, version = (entry.dist.name, entry.dist.version) if entry.dist else (name, "")

    def refused(reason: str, hint: str, level: int | None = None) -> Pack:
        refusal = Diagnostic(Code.BAD_PACK, f"the pack `{name}` ({package}) {reason}", hint)
        return Pack(name, package, version, level, refusal=refusal)

    if rivals:
        return refused(f"shares its name with `{rivals[0].module}`", "uninstall one of them")
    try:
        # What a pack prints as it is imported must not spoil --json.
        with redirect_stdout(sys.stderr):
            register, registry = entry.load(), Registry()
        level = getattr(register, "api_level", None)
        if level is not None and type(level) is not int:
            return refused(f"declares the API level {level!r}", "a level is a whole number")
        if level is not None and not API_LEVEL_MIN <= level <= API_LEVEL:
            served = f"this Gatewright serves {API_LEVEL_MIN} to {API_LEVEL}"
            hint = "upgrade Gatewright" if level > API_LEVEL else f"upgrade {package}"
            return refused(f"needs API level {level}, and {served}", hint, level)
        with redirect_stdout(sys.stderr):
            register(registry)
    except (Exception, SystemExit) as error:
        hint = f"upgrade or mend {package}; its entry point must name `register(registry)`"
        return refused(f"failed to load: {type(error).__name__}: {error}", hint)
    if not registry._parts:
        return refused(
            "adds nothing", "`register` must be a plain function that adds to `registry`"
        )
    return Pack(name, package, version, level, registry._parts)


def find_part(entrypoint: str) -> Part | str:
    """Takes `kind:pack/name`. Raises BadInput where the pack is refused or has no such part."""
    kind, _, part = entrypoint.partition(":")
    pack_name, _, name = part.partition("/")
    pack = load_pack(pack_name)
    if pack.refusal:
        raise BadInput(pack.refusal)
    if (found := pack.parts.get((cast(PartKind, kind), name))) is None:
        names = [f"{pack_name}/{other}" for other_kind, other in pack.parts if other_kind == kind]
        hint = suggest(part, names) if names else "`gatewright packs` lists what it has"
        message = f"the pack `{pack_name}` has no {kind} `{name}`"
        raise BadInput(Diagnostic(Code.BAD_PACK, message, hint))
    return found
