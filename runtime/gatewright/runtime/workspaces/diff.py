"""The diff of a workspace, within the limits of what a trial stores."""

from gatewright.runtime.records.end_state import ChangedFile, EndState
from gatewright.runtime.workspaces.snapshot import Snapshot


def describe_changes(snapshot: Snapshot) -> EndState:
    """Return what the agent changed."""
    return EndState([ChangedFile(change.path, change.kind) for change in snapshot.changes()])
