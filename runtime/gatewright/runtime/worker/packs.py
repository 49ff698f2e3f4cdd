"""Load a pack: another package's scorers, adapters, attachments and frameworks."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from typing import cast

from gatewright.compiler.packs import installed_packs
from gatewright.runtime.interface.pack_api import API_LEVEL, API_LEVEL_MIN, Part, PartKind, Registry
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest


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
