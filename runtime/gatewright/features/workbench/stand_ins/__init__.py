"""Stand-ins for what users' agents and scorer files import from `agentworkbench`.

A scorer file can import every public name in `utils`, `scorers` and `bundles`. Those functions and
their parameters are named as in that package, so they must not be renamed. They take and return
plain mappings, as the files expect.
"""
