"""Readers that turn conversations which were recorded elsewhere into trajectories.

`readers.py` is the way in. Agents import it through `gatewright.api`, so this package needs the
standard library only.
"""
