"""Keep an agent on the gateway when it sets a base URL itself, as `load_dotenv` does.

The gateway's variables are set before the agent starts. An agent that would fill one in where it
is unset leaves it alone, and one that overrides it goes round the gateway. So each URL that the
agent gives such a variable is turned into a URL of the gateway's that leads there.
"""

from __future__ import annotations

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gatewright.runtime.hooks import gatewright_secrets

    _Environment = os._Environ[str]
else:
    # In a command, the hooks are modules of no package.
    gatewright_secrets = __import__("gatewright_secrets", globals(), level=1 if __package__ else 0)
    _Environment = type(os.environ)

# In the gateway's URL, between the number of the variable and the destination: whether the agent
# has assigned the variable, or the destination is only a default for as long as it has not.
ASSIGNED_MARK = "~"
DEFAULT_MARK = "."

_settings: dict[str, Any] = {}


class _WatchedEnvironment(_Environment):
    """`os.environ`, in which the agent's base URLs lead through the gateway."""

    def __setitem__(self, name: str, value: str) -> None:
        gatewright_secrets.report_variable(name, value)
        if name in _settings["keys"]:
            # A dummy keeps the prefix that it was given.
            if not self.get(name, "").endswith(f"-{_settings['dummy']}"):
                super().__setitem__(name, _settings["dummy"])
        elif _is_destination(name, value):
            super().__setitem__(name, _gateway_url_for(name, value, ASSIGNED_MARK))
            paired_name = _settings["pairs"].get(name)
            if paired_name and self._is_unset(paired_name):
                super().__setitem__(paired_name, _gateway_url_for(paired_name, value, DEFAULT_MARK))
        else:
            super().__setitem__(name, value)

    def __contains__(self, name: object) -> bool:
        if self._is_unset(name):
            # python-dotenv assigns only the variables that it does not find.
            calling_module = sys._getframe(1).f_globals.get("__name__", "")
            return not calling_module.startswith("dotenv")
        return super().__contains__(name)

    def setdefault(self, name: str, value: str) -> str:
        if self._is_unset(name) and value.rstrip("/") not in _settings["providers"]:
            self[name] = value
        return super().setdefault(name, value)

    def get(self, name: str, default: Any = None) -> Any:
        if name in _settings["assumed"] and self._is_unset(name) and _is_destination(name, default):
            return _gateway_url_for(name, default, DEFAULT_MARK)
        return super().get(name, default)

    def _is_unset(self, name: Any) -> bool:
        """Return whether the variable has a value only because the gateway gave it one."""
        if name not in _settings["unset"]:
            return False
        value = super().get(name, "")
        root_url = _settings["gateway"]
        if not value.startswith(root_url):
            return False
        route_name = value[len(root_url) :].split("/")[0]
        return ASSIGNED_MARK not in route_name


def install() -> None:
    """Start watching `os.environ`, if this process was started by the gateway."""
    if "GATEWRIGHT_HOOKS" in os.environ:
        _settings.update(json.loads(os.environ["GATEWRIGHT_HOOKS"]))
        os.environ.__class__ = _WatchedEnvironment
        gatewright_secrets.install(_settings)


def _is_destination(name: str, value: object) -> bool:
    """Return whether this is a base URL that the gateway can lead to. It takes no credentials."""
    if name not in _settings["variables"] or not isinstance(value, str):
        return False
    is_url = value.startswith(("http://", "https://")) and "@" not in value
    return is_url and not value.startswith(_settings["gateway"])


def _gateway_url_for(name: str, url: str, mark: str) -> str:
    """Return the gateway's URL for a destination. It has the same path, which clients read."""
    without_scheme = url.partition("://")[2]
    without_query = without_scheme.partition("?")[0]
    _, slash, path = without_query.partition("/")
    number = _settings["variables"].index(name)
    return f"{_settings['gateway']}{number}{mark}{url.encode().hex()}{slash}{path}"
