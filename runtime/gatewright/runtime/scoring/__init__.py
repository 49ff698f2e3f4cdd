"""The scoring of trials.

`score.py` applies a case's checks to a trial, and each check names a scorer in `scorers/`. The
rules behind the two largest scorers are in `trajectories/` and `routes.py`.
"""
