"""Run a target on an eval's cases, and store the trials.

`session` is the way in, and `arms` runs several versions of a target through it. A session gets
each new trial from its `trial_maker`. That hands it to an executor, which is most often the
`runner`, and scores what comes back.
"""
