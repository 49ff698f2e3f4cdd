"""Run a target on an eval's cases, and store the trials.

`session` is the way in, and `arms` runs several versions of a target through it. A session hands
each trial to an executor, which is most often the `runner`, and scores what comes back.
"""
