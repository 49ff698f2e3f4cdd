"""Checking a gate by replaying its baseline's trials, and going live only where they differ.

`recorded` opens the recordings that the baseline vouches for, and `choosing` decides whether this
check may use them. `surveying` replays them all with no key, `surveyed_run` opens the run that
goes on from there, and `totals` adds up what was replayed and what was live.

These words mean the same here, in the runtime and in the manual:

- The *survey* is the first pass over all the recordings, which calls no model of the agent's.
- A *replay* is a trial whose model calls were all answered from its recording.
- A recording is *touched* if it cannot answer one of the agent's requests. So is its case, and a
  case that has no usable recordings.
- A case is *rescored* if one of its replays scores otherwise than the baseline's trial did. It is
  *steady* if a second replay repeats the first.
- A trial *continues* a touched recording if it replays up to the request that differs, and is live
  from there. A *fresh* trial uses no recording.
"""
