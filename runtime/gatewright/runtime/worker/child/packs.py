"""Load a pack: another package's scorers, adapters, attachments and frameworks.

The pack is the one in this worker's environment, or else the one beside Gatewright.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import EntryPoint
from pkgutil import resolve_name
from typing import cast

from gatewright.runtime.interface.context import Ask
from gatewright.runtime.interface.pack_api import API_LEVEL, API_LEVEL_MIN, Part, PartKind, Registry
from gatewright.runtime.sidecar.calling import call_gatewright
from gatewright.runtime.sidecar.finding import gatewright_path, is_own_interpreter
from gatewright.runtime.worker.wire import Wire
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest
from gatewright.spec.packs import packs_on


@dataclass(frozen=True)
class Pack:
    """An installed pack, with either its parts or the reason why it is refused."""

    name: str
    package: str
    version: str
    # Whether it comes from beside Gatewright, and this is another environment.
    is_lent: bool = False
    api_level: int | None = None
    parts: Mapping[tuple[PartKind, str], Part | str] = field(default_factory=dict)
    refusal: Diagnostic | None = None


def load_part(entrypoint: str) -> Part:
    """Return the part that `kind:pack/name` stands for.

    Raises BadInput where the pack is refused or has no such part.
    """
    pack, part = _find_part(entrypoint)
    if not isinstance(part, str):
        return part
    try:
        return cast(Part, resolve_name(part))
    except ImportError as error:
        if not pack.is_lent:
            raise
        raise BadInput(_load_failure(pack, error)) from error


def frameworks_of_packs() -> list[str]:
    """Return `pack/name` for each framework that a pack adds, in the order of the packs' names.

    A pack that is refused is named in the log and passed over, as it may have no part in this run.
    """
    names = set(_own_packs())
    if _packs_beside_gatewright().keys() - names:
        # They are asked over there, so that one with no framework stays out of this process.
        frameworks = call_gatewright("runtime.worker.child.packs:frameworks_of_packs")
        names.update(name.partition("/")[0] for name in frameworks)
    found = []
    for pack in map(_load_pack, sorted(names)):
        if pack.refusal:
            print(f"{pack.refusal.message}; {pack.refusal.hint}", file=sys.stderr)
        found += [f"{pack.name}/{name}" for kind, name in pack.parts if kind == "framework"]
    return found


def check_parts(task: Wire, ask: Ask) -> list[tuple[str, str]]:
    """Return the message and the hint for each of the task's parts that cannot be used."""
    refusals = []
    for entrypoint in task["entrypoints"]:
        try:
            pack, _ = _find_part(entrypoint)
            if pack.is_lent:
                # What it imports may be installed beside Gatewright alone.
                load_part(entrypoint)
        except BadInput as error:
            refusals += [(refusal.message, refusal.hint) for refusal in error.diagnostics]
    return refusals


def list_packs(task: Wire, ask: Ask) -> list[Wire]:
    """Describe each pack that this environment has."""
    descriptions = []
    for name, (entry, *_) in _own_packs().items():
        pack = _load_pack(name)
        description = {
            "name": name,
            "package": pack.package,
            "version": pack.version,
            "folder": str(entry.dist.locate_file("")) if entry.dist else "",
            "api_level": pack.api_level,
            "parts": list(pack.parts),
            "refusal": pack.refusal and (pack.refusal.message, pack.refusal.hint),
        }
        descriptions.append(description)
    return descriptions


def _find_part(entrypoint: str) -> tuple[Pack, Part | str]:
    kind, _, full_name = entrypoint.partition(":")
    pack_name, _, name = full_name.partition("/")
    pack = _load_pack(pack_name)
    if pack.refusal:
        raise BadInput(pack.refusal)
    part = pack.parts.get((cast(PartKind, kind), name))
    if part is None:
        names = [f"{pack_name}/{other}" for other_kind, other in pack.parts if other_kind == kind]
        hint = suggest(full_name, names) if names else "`gatewright packs` lists what it has"
        message = f"the pack `{pack_name}` has no {kind} `{name}`"
        raise BadInput(Diagnostic(Code.BAD_PACK, message, hint))
    return pack, part


@cache
def _own_packs() -> dict[str, list[EntryPoint]]:
    return packs_on(sys.path)


@cache
def _packs_beside_gatewright() -> dict[str, list[EntryPoint]]:
    return {} if is_own_interpreter() else packs_on(gatewright_path())


@cache
def _load_pack(name: str) -> Pack:
    """Import a pack, and let it register its parts."""
    entry_points = _own_packs().get(name) or _packs_beside_gatewright().get(name)
    if not entry_points:
        message = f"no pack `{name}` is installed for {sys.executable}"
        hint = "install its package in the agent's environment, or beside Gatewright"
        return Pack(name, name, "", refusal=Diagnostic(Code.BAD_PACK, message, hint))
    entry, *rivals = entry_points
    pack = Pack(name, entry.dist.name, entry.dist.version) if entry.dist else Pack(name, name, "")
    if rivals:
        return _refused(pack, f"shares its name with `{rivals[0].module}`", "uninstall one of them")
    if name not in _own_packs():
        from gatewright.runtime.worker.child.borrowing import borrow

        borrow(name)
        pack = replace(pack, is_lent=True)
    try:
        return _registered(pack, entry)
    except (Exception, SystemExit) as error:
        return replace(pack, refusal=_load_failure(pack, error))


def _registered(pack: Pack, entry: EntryPoint) -> Pack:
    """Return the pack with its parts, unless it is written for an API that is not served."""
    register = entry.load()
    level = getattr(register, "api_level", None)
    if level is not None and type(level) is not int:
        return _refused(pack, f"declares the API level {level!r}", "a level is a whole number")
    if level is not None and not API_LEVEL_MIN <= level <= API_LEVEL:
        served = f"this Gatewright serves {API_LEVEL_MIN} to {API_LEVEL}"
        hint = "upgrade Gatewright" if level > API_LEVEL else f"upgrade {pack.package}"
        pack = replace(pack, api_level=level)
        return _refused(pack, f"needs API level {level}, and {served}", hint)
    registry = Registry()
    register(registry)
    if not registry._parts:
        hint = "`register` must be a plain function that adds to `registry`"
        return _refused(pack, "adds nothing", hint)
    return replace(pack, api_level=level, parts=registry._parts)


def _load_failure(pack: Pack, error: BaseException) -> Diagnostic:
    hint = f"upgrade or mend {pack.package}; its entry point must name `register(registry)`"
    if pack.is_lent:
        hint = f"it is beside Gatewright, and runs in {sys.executable}; install it there"
    elif isinstance(error, ModuleNotFoundError):
        hint = f"install what it needs for {sys.executable}, or upgrade or mend {pack.package}"
    return _refusal(pack, f"failed to load: {type(error).__name__}: {error}", hint)


def _refused(pack: Pack, reason: str, hint: str) -> Pack:
    return replace(pack, refusal=_refusal(pack, reason, hint))


def _refusal(pack: Pack, reason: str, hint: str) -> Diagnostic:
    return Diagnostic(Code.BAD_PACK, f"the pack `{pack.name}` ({pack.package}) {reason}", hint)
