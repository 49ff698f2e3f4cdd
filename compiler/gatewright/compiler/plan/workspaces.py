"""The resolved workspace of a case."""

from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.repository.fixture_files import Fixture
from gatewright.spec.workspaces import DEFAULT_TIMEOUT_SECONDS

# The words of a command, which may hold `{project}` and `{workspace}`.
Command = tuple[str, ...]


class WorkspacePlan(NamedTuple):
    """What each trial's working folder starts as. By default it is empty."""

    # They are copied in this order.
    fixtures: tuple[Fixture, ...] = ()
    setup: tuple[Command, ...] = ()
    teardown: tuple[Command, ...] = ()
    # The names and values of the variables that those commands get.
    env: tuple[tuple[str, str], ...] = ()
    secrets: tuple[str, ...] = ()
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    # What the commands and variables name through `{project}`.
    project_files: tuple[Path, ...] = ()
    # It is empty for a workspace that no manifest declares.
    fingerprint: str = ""
