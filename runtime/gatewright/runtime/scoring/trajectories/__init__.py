"""The evaluation of an agent's steps against the calls that were expected.

`calls.py` classifies the calls, `metrics.py` scores them, `failures.py` says what went wrong, and
`evaluation.py` puts those together in a report.
"""
