"""Look at a workspace as a case's `command` and `file` checks ask, once the agent has ended."""

from gatewright.runtime.contract.request import Request
from gatewright.runtime.records.end_state import EndState
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.runtime.workspaces.snapshot import Snapshot


async def inspect_workspace(
    request: Request, snapshot: Snapshot, setup: RunSetup, end_state: EndState
) -> None:
    """Carry out the inspections of the request's fixture, and note in `end_state` what they saw."""
