"""Gates: plan which ones run, run their trials, evaluate those, and give a verdict.

`check.check_gate` shows the whole pipeline. Two questions have one answer each:
`evaluation.evaluate.evaluate` says whether a gate would fail some results, and
`comparing.staleness.staleness` says whether a baseline is current.
"""
