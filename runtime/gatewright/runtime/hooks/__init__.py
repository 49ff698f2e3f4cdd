"""Code that runs inside an agent's own process, before the agent does.

It may run in any version of Python, so it uses the standard library alone and no recent syntax.
A worker installs the hooks itself. Any other Python loads them through `sitecustomize`, and Node
through `node.cjs`.

`gatewright_package` lets an environment that lacks Gatewright import `gatewright.api`.
`gatewright_imports` and `gatewright_bytecode` see to it that the repository's code is what runs,
and `gatewright_files` logs the files that it uses. For an old agent, `gatewright_sharing` adds its
connections to that log. `gatewright_lending` lets an agent in a workspace read its own files,
and `gatewright_lent_overlay` keeps it from changing them.
The others watch its model calls and its secrets.
They read their settings from the JSON in GATEWRIGHT_HOOKS, which `Loopback` writes:

- `gateway`: the start of this process's loopback URLs.
- `variables`: the URL variables, in the order of their numbers in those URLs.
- `pairs`: for a variable, the other one that clients fall back on.
- `providers`: the providers' own base URLs.
- `unset`: the variables that have a value only because the gateway gave them one.
- `assumed`: those that lead to the provider only because nothing named another server.
- `keys` and `dummy`: the variables that must keep a dummy key, and that key.
- `reports` and `root`: the pipe for reports of possible secrets, and the project's root.
- `directCalls`: in a run that may spend, how to know and report a call that goes round the gateway.

Unless the run's mode is live, `BypassDetector` adds these:

- `proxyPort`: where to report a model call that goes round the gateway.
- `maySpend`: whether such a call may go on.
- `modelAddress`, `modelPath` and `likelyPath`: the patterns by which to know one.
"""

from __future__ import annotations

import os

_FOLDER = os.path.dirname(__file__)
NODE_ENTRY = os.path.join(_FOLDER, "node.cjs")


def python_path_with_hooks(python_path: str | None) -> str:
    """Return a PYTHONPATH with which any Python installs the hooks as it starts."""
    return os.pathsep.join(filter(None, [_FOLDER, python_path]))
