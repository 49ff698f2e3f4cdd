"""Explaining a check that did not pass. All of this runs after the verdict is fixed.

`explain` is the one step that a check takes. In `pair_finding`, `earlier_runs` finds stored trials
of the old agent, and `old_trials` runs it where there are none. `trial_pairs` chooses the two
trials of a case that every report shows, and `stored_pairs` does so again for a stored run.
`answers` and `steps` put those two side by side.
"""
