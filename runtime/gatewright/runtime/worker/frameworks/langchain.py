"""BRIDGE: moved."""

from gatewright.runtime.worker.child.frameworks.langchain import (
    HISTORY_KEYS as HISTORY_KEYS,
)  # BRIDGE
from gatewright.runtime.worker.child.frameworks.langchain import INPUT_KEYS as INPUT_KEYS  # BRIDGE
from gatewright.runtime.worker.child.frameworks.langchain import (
    OUTPUT_KEYS as OUTPUT_KEYS,
)  # BRIDGE
