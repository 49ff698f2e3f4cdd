"""How to add one of Gatewright's extras, which go into its own environment and not the agent's."""

import sys
from pathlib import Path

# The command of each installer, by the file that it leaves in the environment.
_COMMANDS = {
    "uv-receipt.toml": "uv tool install --force",
    "pipx_metadata.json": "pipx install --force",
}


def is_installed_apart() -> bool:
    """Return whether Gatewright has an environment to itself, as `uv tool` and pipx give it."""
    return any(Path(sys.prefix, file).exists() for file in _COMMANDS)


def how_to_add(extra: str) -> str:
    """Return the remedy for a missing extra, with the command of whatever installed Gatewright."""
    commands = (command for file, command in _COMMANDS.items() if Path(sys.prefix, file).exists())
    command = f'{next(commands, "pip install")} "/path/to/gatewright[{extra}]"'
    return f"install Gatewright with its extra `{extra}`, by path or git URL: `{command}`"
