"""The `sandbox` key of an Agent."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Model, Name

HOST_PATTERN = r"^(\*\.)?[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9])?(:[0-9]{1,5})?$"
LOOPBACK_HOSTS = ("localhost", "127.0.0.1")
_WEB_PORTS = (80, 443)


class SandboxAllowances(Model):
    """What a confined agent may do beyond using its workspace, its home and the gateway."""

    hosts: list[Annotated[str, Field(pattern=HOST_PATTERN)]] = Field(
        [],
        description="Hosts that it may reach through a proxy, such as `api.example.com`, "
        "`*.example.com` or `example.com:8443`. The ports are 80 and 443 unless one is given.",
    )
    network: bool = Field(False, description="Give it the machine's whole network.")
    ports: list[Annotated[int, Field(ge=1024, le=65_535)]] = Field(
        [], description="Ports of the machine's loopback that it may reach."
    )
    read: list[Name] = Field(
        [], description="Files and folders that it may read, from the project root, `/` or `~`."
    )
    write: list[Name] = Field([], description="Likewise, those that it may also write.")

    def may_reach(self, host: str, port: int) -> bool:
        """Return whether the agent may connect to a host, given in lower case."""
        if self.network or (host in LOOPBACK_HOSTS and port in self.ports):
            return True
        return any(_fits(pattern, host, port) for pattern in self.hosts)

    def beyond(self, other: "SandboxAllowances") -> list[str]:
        """Return each thing that this allows and the other does not, as `key: value`."""
        more = [f"write: {path}" for path in self.write if path not in other.write]
        more += [f"read: {path}" for path in self.read if path not in (*other.read, *other.write)]
        if not other.network:
            more += [f"hosts: {host}" for host in self.hosts if host not in other.hosts]
            more += [f"ports: {port}" for port in self.ports if port not in other.ports]
        if self.network and not other.network:
            more.append("network: true")
        return sorted(more)


SandboxKey = Literal["none", "bubblewrap"] | bool | SandboxAllowances


def combined(allowances: Sequence[SandboxAllowances]) -> SandboxAllowances:
    """Return all that any of these allows."""
    return SandboxAllowances(
        hosts=[host for each in allowances for host in each.hosts],
        network=any(each.network for each in allowances),
        ports=[port for each in allowances for port in each.ports],
        read=[path for each in allowances for path in each.read],
        write=[path for each in allowances for path in each.write],
    )


def _fits(pattern: str, host: str, port: int) -> bool:
    name, _, written_port = pattern.lower().partition(":")
    ports = [int(written_port)] if written_port else _WEB_PORTS
    is_below = name.startswith("*.") and host.endswith(name[1:])
    return port in ports and (host == name or is_below)
