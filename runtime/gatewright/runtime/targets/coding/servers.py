"""The MCP servers that a coding agent starts or calls."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gatewright.compiler.definitions.furnishing.settings import read_settings
from gatewright.compiler.plan import ResolvedCapability, Target
from gatewright.runtime.sandbox.placeholders import with_folders
from gatewright.runtime.setup.run_setup import RunSetup
from gatewright.spec.secrets import SECRET_REFERENCE

# The settings of each server by its name, as `.mcp.json` has them.
Servers = dict[str, dict[str, Any]]

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def declared_servers(setup: RunSetup, workspace: Path) -> Servers:
    """Return the servers that the manifest says how to reach."""
    servers: Servers = {}
    for server in setup.target.enabled("mcp"):
        if server.url:
            headers = {name: _with_secrets(value) for name, value in server.headers.items()}
            url = _with_secrets(server.url)
            servers[server.name] = {"type": "http", "url": url, "headers": headers}
        elif server.command:
            servers[server.name] = _started_server(server, setup.root, workspace)
    return servers


def servers_in(file: Path, key: str = "mcpServers") -> Servers:
    """Return the servers that a file of settings lists under a key. The file need not exist."""
    listed = read_settings(file).get(key) if file.is_file() else None
    if not isinstance(listed, dict):
        return {}
    return {name: entry for name, entry in listed.items() if isinstance(entry, dict)}


def server_names(target: Target) -> list[str]:
    """Return the names of the servers that the manifest or the project's settings list."""
    names = [server.name for server in target.enabled("mcp") if not server.furnishings]
    for furnishing in target.furnishings:
        if furnishing.file.name == "config.toml":
            names += servers_in(furnishing.file, "mcp_servers")
        elif furnishing.file.name in (".mcp.json", "plugin.json"):
            names += servers_in(furnishing.file)
    return names


def loopback_ports(target: Target) -> list[int]:
    """Return the ports of the declared servers that run on this machine."""
    urls = [urlsplit(server.url) for server in target.enabled("mcp") if server.url]
    return [url.port for url in urls if url.hostname in _LOOPBACK_HOSTS and url.port]


def _started_server(server: ResolvedCapability, root: Path, workspace: Path) -> dict[str, Any]:
    """Return a server that starts in the workspace, though its command is written from the root."""
    words = []
    for word in server.command or ():
        is_file = (root / word) in server.files or ("/" in word and os.path.isfile(root / word))
        words.append(str(root / word) if is_file else with_folders(word, root, str(workspace)))
    env = {"PYTHONPATH": str(root)} if "-m" in words else {}
    return {"command": words[0], "args": words[1:], "env": env}


def _with_secrets(text: str) -> str:
    return SECRET_REFERENCE.sub(lambda found: os.environ.get(found[1], "").strip(), text)
