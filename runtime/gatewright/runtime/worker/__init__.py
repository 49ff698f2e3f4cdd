"""The processes in which users' code runs, where a hang or a crash costs one trial.

`parent` is the runner's side: a pool that hands typed tasks to workers. `child` is the program that
each worker runs. Neither imports the other, and `wire` says how they talk.
"""
