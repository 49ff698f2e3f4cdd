"""The code that turns valid manifests into a Plan. It starts in `resolve.py`.

A `resolve_*` function returns a record of the Plan, and a `check_*` function only reports. Neither
raises for a user's mistake: each adds it to the `Problems`, so that one pass finds them all.
"""
