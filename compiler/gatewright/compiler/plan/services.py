"""What the web services among a target's parts mean for its runs."""

from gatewright.compiler.plan.targets import Target

# The kind of surface that stands for the code of a service which Gatewright does not start. Its
# fingerprint never changes, and so says only that the code was not seen.
UNSEEN_SERVICE = "service"


def outside_service(target: Target) -> Target | None:
    """Return the first part that is a service which Gatewright does not start, if any is.

    Such a service may change at any time, whatever the repository's files say.
    """
    return next((part for part in target.parts if part.settings.is_outside_service), None)


def describe_outside(service: Target) -> str:
    """Return the start of a message on what cannot be done with such a service."""
    return f"`{service.id}` is a service that Gatewright does not start"


def has_fixed_port(target: Target) -> bool:
    """Return whether a part is a service of which only one copy can be started at a time."""
    services = (part.settings.service for part in target.parts)
    return any(service and service.fixed_port for service in services)


def is_unseen_service(surface: str) -> bool:
    """Return whether a surface stands for a service whose code was not seen."""
    return surface.partition(":")[0] == UNSEEN_SERVICE
