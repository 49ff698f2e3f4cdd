"""BRIDGE: moved."""

from gatewright.runtime.contract.tool_faults import MET as MET  # BRIDGE
