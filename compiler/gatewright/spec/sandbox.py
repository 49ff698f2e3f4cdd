"""The `sandbox` key of an Agent."""

from typing import Annotated, Literal

from pydantic import Field

from gatewright.spec.base import Model, Name

HOST_PATTERN = r"^(\*\.)?[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9])?(:[0-9]{1,5})?$"


class SandboxAllowances(Model):
    """What a confined agent may do beyond using its workspace, its home and the gateway."""

    hosts: list[Annotated[str, Field(pattern=HOST_PATTERN)]] = Field(
        [],
        description="Hosts that it may reach through a proxy, such as `pypi.org`, "
        "`*.example.com` or `example.com:8443`. The ports are 80 and 443 unless one is given.",
    )
    network: bool = Field(False, description="Give it the machine's whole network.")
    ports: list[Annotated[int, Field(ge=1, le=65_535)]] = Field(
        [], description="Ports of the machine's loopback that it may reach."
    )
    read: list[Name] = Field(
        [], description="Files and folders that it may read, from the project root, `/` or `~`."
    )
    write: list[Name] = Field([], description="Likewise, those that it may also write.")


SandboxKey = Literal["none", "bubblewrap"] | bool | SandboxAllowances
