"""The scorers. Each is built from a check's settings, and grades one trial.

To add one, copy a small neighbour such as `number.py`. Then give it a row in `SCORERS` of
`spec/registry.py`, and a key of the same name in `Checks` of `spec/cases.py`.
"""
