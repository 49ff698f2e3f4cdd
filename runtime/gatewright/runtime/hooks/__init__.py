"""Code that runs inside an agent's own process, before the agent does.

It may run in any version of Python, so it uses the standard library alone and no recent syntax.
`gatewright_imports` and `gatewright_bytecode` see to it that the repository's code is what runs.
The others read their settings from the JSON in GATEWRIGHT_HOOKS, which `Loopback` writes:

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
