"""Call one of Gatewright's functions in the interpreter that has its libraries."""

import atexit
import os
import pickle
import threading
from contextlib import suppress
from typing import Any

from gatewright.runtime.interface.seams import Unavailable
from gatewright.runtime.sidecar.finding import is_own_interpreter, own_settings
from gatewright.runtime.sidecar.serving import PICKLE_PROTOCOL, Outcome, carry_out

# -I keeps out the agent's PYTHONPATH and working folder, and with them its packages and the hooks.
_PYTHON_ARGUMENTS = (
    "-I",
    "-c",
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from gatewright.runtime.sidecar.serving import main; main()",
)


def call_gatewright(function: str, *arguments: object) -> Any:
    """Return what `module:function` gives, where the module is named from within `gatewright`.

    The arguments and the result may hold only what every Python can unpickle. An exception of a
    class that is not built in is raised as ValueError. Raise Unavailable if the sidecar fails.
    """
    if is_own_interpreter():
        result, error = carry_out(function, arguments)
    else:
        # A fork starts a sidecar of its own, since two processes cannot share the pipes.
        sidecar = _sidecars.setdefault(os.getpid(), _Sidecar())
        result, error = sidecar.call(function, arguments)
    if error:
        raise error
    return result


class _Sidecar:
    """The caller's end of a sidecar, whose process is started by the first call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Any = None

    def call(self, function: str, arguments: tuple[object, ...]) -> Outcome:
        """Send one call, from any thread, and wait for its outcome."""
        request = pickle.dumps((function, arguments), PICKLE_PROTOCOL)
        with self._lock:
            try:
                if self._process is None:
                    self._start()
                self._send(request)
                outcome: Outcome = pickle.load(self._process.stdout)
            except BaseException as error:
                # The next call must not get this one's reply.
                self.end()
                if isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                    python = own_settings()["python"]
                    reason = f"Gatewright's own Python, {python}, did not answer: {error}"
                    raise Unavailable(reason) from None
                raise
        return outcome

    def end(self) -> None:
        """End the process, if there is one."""
        process = self._process
        self._process = None
        if process:
            # Leaving the block closes the pipes, and waits.
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> None:
        from subprocess import PIPE, Popen

        self._process = Popen(
            [own_settings()["python"], *_PYTHON_ARGUMENTS], stdin=PIPE, stdout=PIPE
        )
        self._send(pickle.dumps(own_settings()["path"], PICKLE_PROTOCOL))

    def _send(self, message: bytes) -> None:
        self._process.stdin.write(message)
        self._process.stdin.flush()


# By the id of the process that each serves.
_sidecars: dict[int, _Sidecar] = {}


@atexit.register
def _end_sidecar() -> None:
    if os.getpid() in _sidecars:
        _sidecars[os.getpid()].end()
