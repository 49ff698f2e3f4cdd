"""Choose the interpreter of the workers that run scorers or attachments."""

import os
from collections.abc import Iterable
from dataclasses import replace

from gatewright.compiler.packs import FoundPack, find_pack
from gatewright.compiler.repository.installed import packages_of
from gatewright.compiler.repository.interpreter import OWN_INTERPRETER
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.registry import TOKEN_CAP


def setup_for_code(setup: RunSetup, entrypoints: Iterable[str]) -> RunSetup:
    """Return the set-up for this code, which runs beside Gatewright if all of it is from there."""
    if not all(_is_beside_gatewright(entrypoint, setup) for entrypoint in entrypoints):
        return setup
    return replace(setup, target=setup.target.with_interpreter(lambda _: OWN_INTERPRETER))


def setup_for_attachments(setup: RunSetup) -> RunSetup:
    """Return the set-up of the worker that hosts all of a target's attachments."""
    entrypoints = [attachment.entrypoint for attachment in setup.target.attachments]
    return setup_for_code(setup.for_extensions(), entrypoints)


def setup_for_scorer(setup: RunSetup, entrypoint: str) -> RunSetup:
    """Return the set-up of one scorer in a run of the set-up's target."""
    return setup_for_code(setup.for_scorers(), [entrypoint])


def pack_for(part: str, setup: RunSetup) -> FoundPack | None:
    """Return the copy of a pack that the set-up's workers get, if the files show one."""
    variables = {**os.environ, **setup.target.settings.env}
    return find_pack(part, packages_of(setup.interpreter, setup.root, variables))


def _is_beside_gatewright(entrypoint: str, setup: RunSetup) -> bool:
    if "/" not in entrypoint:
        return entrypoint == TOKEN_CAP
    pack = pack_for(entrypoint, setup)
    return bool(pack and pack.is_lent)
