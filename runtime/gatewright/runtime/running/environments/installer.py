"""Run a package manager with the user's settings, without their model keys or their environment."""

import asyncio
import os
import re
import shlex
import shutil
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.running.copies import NotBuilt
from gatewright.runtime.setup.keys import model_keys_in
from gatewright.runtime.worker.parent.process import ChildProcess
from gatewright.spec.cuts import keep_end, keep_start

_SECONDS_VARIABLE = "GATEWRIGHT_INSTALL_SECONDS"
_DEFAULT_SECONDS = 900
_LOG_CHARACTERS = 500
# These would send an install to another folder or interpreter, or keep it from obeying its lock.
_MISLEADING_VARIABLE = re.compile(
    r"VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV)|POETRY_ACTIVE|PYTHON(PATH|HOME)"
    r"|UV_(PROJECT(_ENVIRONMENT)?|WORKING_DIR\w*|(SYSTEM_|(NO_)?MANAGED_)?PYTHON|LOCKED|NO_SYNC)"
    r"|PIP_(TARGET|PREFIX|ROOT|USER|PYTHON|SRC)"
    r"|P?NPM_CONFIG_(LOCAL_PREFIX|GLOBAL|LOCATION|\w*DIR(?<!STORE_DIR)(?<!CACHE_DIR))"
    r"|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR)",
    re.IGNORECASE,
)
_NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_audit": "false",
    "npm_config_update_notifier": "false",
}
# Where these tools' own installers put them, which is not on PATH in every shell.
_USUAL_FOLDERS = ("~/.local/bin", "~/.cargo/bin", "~/.poetry/bin", "~/.local/share/pnpm")
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# What a failure's log may show, and the remedy. The first that fits is given.
_REMEDIES = {
    r"\b(E?40[13])\b|[Uu]nauthori[sz]ed|[Aa]uthenticat|[Aa]uthorization|could not read Username": (
        "set the credentials of its index or repository"
    ),
    r"changed significantly|in sync|OUTDATED_LOCKFILE": (
        "that commit's lock is out of date, or was made with other index settings"
    ),
    r"": "see that its packages can be reached from here, with the index settings of your install",
}


class Installer:
    """Runs the programs that build one environment."""

    def __init__(self, plan: Plan, current_scripts: Sequence[Path] = ()) -> None:
        """`current_scripts` are the folders of the current environment that may hold a tool."""
        self._plan = plan
        folders = [os.getenv("PATH", os.defpath), *map(str, current_scripts)]
        folders += [sysconfig.get_path("scripts"), *map(os.path.expanduser, _USUAL_FOLDERS)]
        self.path = os.pathsep.join(folders)

    def find(self, program: str) -> str | None:
        """Return the path of a program, or None if it is not installed."""
        return shutil.which(program, path=self.path)

    def run(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str] | None = None
    ) -> str:
        """Run a command in a folder, and return what it printed. Raises NotBuilt."""
        name = Path(command[0]).name
        program = self.find(command[0])
        if program is None:
            raise NotBuilt(f"`{name}` was not found; install it, or put it on PATH")
        shown = shlex.join([name, *command[1:]])
        env = self._variables() | dict(variables or {})
        seconds = _allowed_seconds()
        try:
            status, output, log = asyncio.run(_run([program, *command[1:]], folder, env, seconds))
        except TimeoutError:
            remedy = f"see to the network, or raise {_SECONDS_VARIABLE}"
            raise NotBuilt(f"`{shown}` took more than {seconds} seconds; {remedy}") from None
        if status == 0:
            return output
        said = self._without_secrets(f"{output}\n{log}")
        remedy = next(remedy for sign, remedy in _REMEDIES.items() if re.search(sign, said))
        raise NotBuilt(f"`{shown}` failed; {remedy}. It said: {_gist(said)}")

    def _variables(self) -> dict[str, str]:
        keys = model_keys_in(os.environ, self._plan.model_keys)
        kept = {
            name: value
            for name, value in os.environ.items()
            if name not in keys and not _MISLEADING_VARIABLE.fullmatch(name)
        }
        return kept | _NO_QUESTIONS | {"PATH": self.path}

    def _without_secrets(self, log: str) -> str:
        log = _CREDENTIALS_IN_URL.sub("", _COLOUR.sub("", log))
        return Redactor(self._plan).text(log)


async def _run(
    command: Sequence[str], folder: Path, env: Mapping[str, str], seconds: int
) -> tuple[int, str, str]:
    """Return a command's exit status, output and log. All that it started ends with it."""
    output = bytearray()
    process = ChildProcess(output.extend)
    await process.start(command, folder, env)
    try:
        process.stdin.write_eof()
        await asyncio.wait([process.exited], timeout=seconds)
        if not process.exited.done():
            raise TimeoutError
    finally:
        await process.end()
    return process.exited.result(), output.decode(errors="replace"), process.take_log()


def _allowed_seconds() -> int:
    written = os.getenv(_SECONDS_VARIABLE, "")
    return int(written) if written.isdecimal() else _DEFAULT_SECONDS


def _gist(log: str) -> str:
    """Return a log on one line, from its first error if it shows one, and otherwise its end."""
    text = " ".join(log.split())
    error = re.search(r"(?i)\berror\b|ERR_|\N{MULTIPLICATION SIGN}", text)
    if error:
        return keep_start(text[error.start() :], _LOG_CHARACTERS)
    return keep_end(text, _LOG_CHARACTERS)
