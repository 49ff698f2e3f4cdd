"""What lies behind a check that did not pass: the edits, and the first request that differs.

Nothing here runs a trial or changes a verdict. Start at `cause.py`.
"""
