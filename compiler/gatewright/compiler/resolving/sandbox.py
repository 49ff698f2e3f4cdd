"""The checking of an Agent's `sandbox`."""

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.target_settings import TargetSettings
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import Code
from gatewright.spec.sandbox import LOOPBACK_HOSTS, SandboxAllowances


def check_sandbox(declared: Declared[AgentManifest], settings: TargetSettings) -> None:
    """Report a sandbox that could not be made, and what it could not allow."""
    if settings.sandbox is None:
        return
    place = declared.place / "sandbox"
    problems = declared.paths.problems
    if settings.command or settings.program:
        _check_allowances(settings.sandbox, place, problems)
    elif settings.service:
        message = "a service that Gatewright does not start cannot be confined"
        problems.error(Code.UNUSED_KEY, place.key_location, message, "add `start`, or remove it")
    elif not problems.is_explained(declared.place / "adapter") and settings.adapter != "command":
        message = f"an agent of the `{settings.adapter}` adapter cannot be confined"
        hint = "run it as a program, with `adapter: command`, or remove `sandbox`"
        problems.error(Code.UNUSED_KEY, place.key_location, message, hint)


def _check_allowances(allowed: SandboxAllowances, place: Place, problems: Problems) -> None:
    for index, host in enumerate(allowed.hosts):
        if host.lower().partition(":")[0] in LOOPBACK_HOSTS:
            message = "in a sandbox, this is the agent's own loopback"
            hint = "to reach a server on this machine, list its port under `ports`"
            problems.error(Code.BAD_VALUE, place / "hosts" / index, message, hint)
    for key, paths in (("read", allowed.read), ("write", allowed.write)):
        for index, path in enumerate(paths):
            if not path.isprintable() or any(sign in path for sign in "$*{"):
                hint = "name one file or folder; variables, globs and placeholders are not expanded"
                problems.error(Code.BAD_VALUE, place / key / index, "this is not a path", hint)
