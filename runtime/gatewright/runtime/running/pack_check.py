"""Refuse a run whose packs cannot be used. They are imported in workers, where they will run."""

from collections.abc import Iterator
from dataclasses import replace

from gatewright.compiler.packs import pack_entrypoint, pack_name
from gatewright.compiler.plan import Eval
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.pack_tasks import CheckPackParts
from gatewright.runtime.worker.parent.placing import (
    pack_for,
    setup_for_attachments,
    setup_for_scorer,
)
from gatewright.runtime.worker.parent.pool import PoolSettings, WorkerPool
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

# A pack may import a whole framework, for the first time in its environment.
_LOAD_SECONDS = 120


async def require_packs(setup: RunSetup, eval: Eval, *, runs_the_target: bool) -> None:
    """Raise BadInput if a pack is missing or refused, or lacks a part that is named."""
    uses = list(_scorers(setup, eval))
    if runs_the_target:
        uses += _parts_of_target(setup)
    refusals = list(_other_versions(setup, eval))
    # The parts that run under one interpreter are checked by one worker.
    for interpreter in dict.fromkeys(part_setup.interpreter for part_setup, _ in uses):
        alike = [use for use in uses if use[0].interpreter == interpreter]
        refusals += await _refusals(alike[0][0], [entrypoint for _, entrypoint in alike])
    if refusals:
        raise BadInput(*dict.fromkeys(refusals))


def _scorers(setup: RunSetup, eval: Eval) -> Iterator[tuple[RunSetup, str]]:
    for part in sorted(eval.packs):
        entrypoint = pack_entrypoint("scorer", part)
        yield setup_for_scorer(setup, entrypoint), entrypoint


def _parts_of_target(setup: RunSetup) -> Iterator[tuple[RunSetup, str]]:
    """Yield each attachment and adapter that comes from a pack, with the set-up that it runs in."""
    for attachment in setup.target.attachments:
        if "/" in attachment.entrypoint:
            yield setup_for_attachments(setup), attachment.entrypoint
    for part_setup in setup.for_parts():
        pack = part_setup.target.settings.pack
        if pack:
            yield part_setup, pack_entrypoint("adapter", pack)


def _other_versions(setup: RunSetup, eval: Eval) -> Iterator[Diagnostic]:
    """Yield a refusal for each scorer that is not of the version in the eval's fingerprints."""
    for part, version in eval.packs.items():
        found = pack_for(part, setup.for_scorers())
        if found and version and found.version != version:
            message = (
                f"the eval `{eval.id}` is scored by version {version} of the pack "
                f"`{pack_name(part)}`, but `{setup.target.id}` has version {found.version}"
            )
            hint = "install one version for all the agents that are run on this eval"
            yield Diagnostic(Code.BAD_PACK, message, hint)


async def _refusals(setup: RunSetup, entrypoints: list[str]) -> list[Diagnostic]:
    # The run's folder does not exist yet, and no model call may be paid for or recorded.
    setup = replace(setup, run_folder=None, mode="stub", record=False)
    pool = WorkerPool(setup, PoolSettings(_LOAD_SECONDS))
    try:
        return await pool.call(CheckPackParts(entrypoints))
    except Unavailable:
        # The run will report the environment, and be unknown.
        return []
    except AgentError as error:
        names = ", ".join(sorted({f"`{pack_name(entrypoint)}`" for entrypoint in entrypoints}))
        message = f"loading the packs failed ({names}): {error}"
        return [Diagnostic(Code.BAD_PACK, message, "upgrade or mend the one that is at fault")]
    finally:
        await pool.close()
