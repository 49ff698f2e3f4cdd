"""Tell the runner where an agent may have got a secret, so that the runner can hide it.

Each report is a line of JSON, written to the named pipe in the setting `reports`. It is a variable
that the agent has set, or a file that it has opened and that may hold settings or keys.
"""

from __future__ import annotations

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SETTINGS_SUFFIXES = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".properties")
_CODE_SUFFIXES = (".py", ".pyc", ".so", ".pth")
_WORDS_FOR_SECRETS = ("env", "secret", "cred", "token", "pass", "key", ".pem", "netrc", "id_")
# The files of libraries, and those that Gatewright hands to a trial.
_FOREIGN_FOLDERS = ("site-packages", "dist-packages", os.sep + "gatewright-")
# An agent that opens more is reading data, which the runner need not read too.
_MOST_FILES = 200

_settings: dict[str, Any] = {}
_reported_files: set[str] = set()


def install(settings: dict[str, Any]) -> None:
    """Start reporting, if the runner listens."""
    if settings.get("reports"):
        _settings.update(settings)
        sys.addaudithook(_watch_files)


def report_variable(name: str, value: object) -> None:
    """Report a variable that the agent has set."""
    if _settings and isinstance(value, str):
        _report({"variable": name, "value": value})


def _watch_files(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY:
        return
    name = os.fsdecode(arguments[0])
    if name in _reported_files or name.endswith(_CODE_SUFFIXES):
        return
    try:
        file = os.path.abspath(name)
    except OSError:
        return
    if len(_reported_files) < _MOST_FILES and _may_hold_secrets(file):
        _reported_files.add(name)
        _report({"file": file, "root": _settings["root"]})


def _may_hold_secrets(file: str) -> bool:
    if any(folder in file.replace(_settings["root"], "") for folder in _FOREIGN_FOLDERS):
        return False
    folder_and_name = os.sep.join(file.lower().split(os.sep)[-2:])
    is_named_so = any(word in folder_and_name for word in _WORDS_FOR_SECRETS)
    return is_named_so or file.endswith(_SETTINGS_SUFFIXES)


def _report(report: dict[str, str]) -> None:
    try:
        # This fails at once if the runner has gone, where it would otherwise wait for a reader.
        pipe = os.open(_settings["reports"], os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.set_blocking(pipe, True)
            os.write(pipe, json.dumps(report).encode() + b"\n")
        finally:
            os.close(pipe)
    except OSError:
        pass
