"""Load a pack: another package's scorers, adapters, attachments and frameworks.

The runner loads a pack to check it, and a worker loads it to run its parts.
"""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, cast

from gatewright.compiler.packs import installed_packs
from gatewright.runtime.interface.pack_api import API_LEVEL, API_LEVEL_MIN, Part, PartKind, Registry
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@dataclass(frozen=True)
class Pack:
    """An installed pack, with either its parts or the reason why it is refused."""

    name: str
    package: str
    version: str
    api_level: int | None = None
    parts: Mapping[tuple[PartKind, str], Part | str] = field(default_factory=dict)
    refusal: Diagnostic | None = None


@cache
def load_pack(name: str) -> Pack:
    """Import an installed pack, and let it register its parts."""
    entry, *rivals = installed_packs()[name]
    pack = Pack(name, entry.dist.name, entry.dist.version) if entry.dist else Pack(name, name, "")
    if rivals:
        return _refused(pack, f"shares its name with `{rivals[0].module}`", "uninstall one of them")
    try:
        # What a pack prints as it is imported must not spoil --json.
        with redirect_stdout(sys.stderr):
            return _registered(pack, entry)
    except (Exception, SystemExit) as error:
        hint = f"upgrade or mend {pack.package}; its entry point must name `register(registry)`"
        return _refused(pack, f"failed to load: {type(error).__name__}: {error}", hint)


def find_part(entrypoint: str) -> Part | str:
    """Return the part that `kind:pack/name` stands for.

    Raises BadInput where the pack is refused or has no such part.
    """
    kind, _, full_name = entrypoint.partition(":")
    pack_name, _, name = full_name.partition("/")
    pack = load_pack(pack_name)
    if pack.refusal:
        raise BadInput(pack.refusal)
    part = pack.parts.get((cast(PartKind, kind), name))
    if part is None:
        names = [f"{pack_name}/{other}" for other_kind, other in pack.parts if other_kind == kind]
        hint = suggest(full_name, names) if names else "`gatewright packs` lists what it has"
        message = f"the pack `{pack_name}` has no {kind} `{name}`"
        raise BadInput(Diagnostic(Code.BAD_PACK, message, hint))
    return part


def _registered(pack: Pack, entry: "EntryPoint") -> Pack:
    """Return the pack with its parts, unless it is written for an API that is not served."""
    register = entry.load()
    level = getattr(register, "api_level", None)
    if level is not None and type(level) is not int:
        return _refused(pack, f"declares the API level {level!r}", "a level is a whole number")
    if level is not None and not API_LEVEL_MIN <= level <= API_LEVEL:
        served = f"this Gatewright serves {API_LEVEL_MIN} to {API_LEVEL}"
        hint = "upgrade Gatewright" if level > API_LEVEL else f"upgrade {pack.package}"
        return _refused(pack, f"needs API level {level}, and {served}", hint, level)
    registry = Registry()
    register(registry)
    if not registry._parts:
        hint = "`register` must be a plain function that adds to `registry`"
        return _refused(pack, "adds nothing", hint)
    return Pack(pack.name, pack.package, pack.version, level, registry._parts)


def _refused(pack: Pack, reason: str, hint: str, level: int | None = None) -> Pack:
    refusal = Diagnostic(Code.BAD_PACK, f"the pack `{pack.name}` ({pack.package}) {reason}", hint)
    return Pack(pack.name, pack.package, pack.version, level, refusal=refusal)
