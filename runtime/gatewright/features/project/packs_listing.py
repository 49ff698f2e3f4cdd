"""Find the packs of every environment that a project uses, by asking a worker in each."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.loading.load import load_manifests
from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.interpreter import Interpreter
from gatewright.compiler.repository.paths import project_at
from gatewright.compiler.resolving.resolve import empty_plan, resolve_targets_alone
from gatewright.runtime.contract.reply import AgentError
from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.worker.parent.pack_tasks import ListedPack, ListPacks
from gatewright.runtime.worker.parent.placing import setup_for_code
from gatewright.runtime.worker.parent.pool import IMPORT_SECONDS, PoolSettings, WorkerPool
from gatewright.spec.diagnostics import Code, Diagnostic


class PackListing(NamedTuple):
    """The packs that were found, each with the interpreter that has it."""

    packs: list[tuple[ListedPack, Interpreter]]
    # The refusals, and a warning for each environment that could not be asked.
    diagnostics: list[Diagnostic]


def list_packs(folder: Path) -> PackListing:
    """Return the packs for the project at this folder, even one that is not valid or not there."""
    packs: dict[ListedPack, Interpreter] = {}
    diagnostics = []
    for setup in _setups(folder):
        try:
            for pack in asyncio.run(_ask_worker(setup)):
                packs.setdefault(pack, setup.interpreter)
        except Unavailable as error:
            message = f"the packs of one environment are not listed: {error}"
            diagnostics.append(Diagnostic(Code.NOT_CHECKED, message, severity="warning"))
        except AgentError as error:
            message = f"a pack of {setup.interpreter.executable} failed to load: {error}"
            diagnostics.append(Diagnostic(Code.BAD_PACK, message, "upgrade or uninstall it"))
    diagnostics += [pack.refusal for pack in packs if pack.refusal]
    return PackListing(sorted(packs.items(), key=lambda item: item[0].name), diagnostics)


def _setups(folder: Path) -> list[RunSetup]:
    """Return one set-up for each interpreter: the targets', the default one, and Gatewright's."""
    root = project_at(folder)
    plan = empty_plan(root or folder)
    setups = [RunSetup.outside_a_run(plan, target) for target in _targets(plan)] if root else []
    default = RunSetup.outside_a_run(plan)
    setups += [default, setup_for_code(default, [])]
    by_executable: dict[Path, RunSetup] = {}
    for setup in setups:
        setup = replace(setup.for_extensions(), mode="stub")
        by_executable.setdefault(setup.interpreter.executable, setup)
    return list(by_executable.values())


def _targets(plan: Plan) -> list[Target]:
    manifests = load_manifests(plan.root, plan.repository, Problems())
    return list(resolve_targets_alone(manifests, plan.root).values())


async def _ask_worker(setup: RunSetup) -> list[ListedPack]:
    pool = WorkerPool(setup, PoolSettings(IMPORT_SECONDS))
    try:
        return await pool.call(ListPacks())
    finally:
        await pool.close()
