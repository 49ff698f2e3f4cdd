"""Find bubblewrap, and find out whether it can confine a process on this machine."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from gatewright.compiler.plan import Target

# Root keeps its capabilities unless they are dropped, and could then undo the mounts.
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_PROBE_SECONDS = 60
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def bubblewrap_command(mounts: list[str], *, shares_network: bool) -> list[str]:
    """Return the words that confine the command which follows them."""
    network = ["--share-net"] if shares_network else []
    program = shutil.which("bwrap") or "bwrap"
    return [program, *_ISOLATION, *network, "--as-pid-1", *mounts]


def why_no_sandbox(target: Target) -> str | None:
    """Return why a target that is to be confined cannot be, or None if nothing is in the way."""
    confined = [part for part in target.parts if part.settings.sandbox]
    fault = _why_bubblewrap_fails() if confined else None
    if fault is None:
        return None
    return (
        f"`{confined[0].id}` runs in a sandbox, but {fault}, or write `sandbox: none` in its "
        "manifest to run it unconfined"
    )


@cache
def _why_bubblewrap_fails() -> str | None:
    """Return what is wrong and the remedy, or None if a confined program starts."""
    if sys.platform != "linux":
        return "bubblewrap works only on Linux; run it there"
    if shutil.which("bwrap") is None:
        return "bubblewrap (`bwrap`) is not installed; install it (`apt-get install bubblewrap`)"
    mounts = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    command = [*bubblewrap_command(mounts, shares_network=False), "--", "/bin/sh", "-c", ":"]
    try:
        probe = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start ({type(error).__name__}); install it again"
    if probe.returncode == 0:
        return None
    complaint = probe.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"bubblewrap fails here ({complaint or 'no reason given'}); {_remedy()}"


def _remedy() -> str:
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        return (
            "let AppArmor allow it namespaces, as "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` does"
        )
    return "let it make namespaces, which a container allows only if it is started to"
