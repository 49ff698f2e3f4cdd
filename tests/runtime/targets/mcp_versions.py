"""The tests' MCP servers are written for the locked `mcp`, whichever one Gatewright has."""

import sys
from importlib.metadata import version

from support import CHECKOUT

HAS_NEW_PROTOCOL = not version("mcp").startswith("1.")
SERVER_PYTHON = sys.executable if HAS_NEW_PROTOCOL else str(CHECKOUT / ".venv" / "bin" / "python")
