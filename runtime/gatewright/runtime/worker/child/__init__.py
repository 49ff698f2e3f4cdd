"""The program that a worker runs. Start with `main` and `server`.

A worker must start fast, so it imports the standard library only, and most of that on demand. The
modules that every worker imports avoid even `typing` and `inspect`, which would double that time.
"""
