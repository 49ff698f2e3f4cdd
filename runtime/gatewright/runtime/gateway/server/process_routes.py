"""The loopback URLs of one process."""

import asyncio
from dataclasses import dataclass, field

from gatewright.runtime.gateway.attempt import Attempt


@dataclass
class ProcessRoutes:
    """The loopback URLs of one process. `attempt` is set while a trial is using them."""

    # The secret at the start of each URL's path, which says whose call it is.
    token: str
    # The variables that the process is handed.
    env: dict[str, str] = field(default_factory=dict)
    # The ports on loopback that they lead to.
    ports: list[int] = field(default_factory=list)
    attempt: Attempt | None = None
    # Where a run is not live: the proxy that notices model calls which go round the gateway.
    proxy: asyncio.Server | None = None
