"""Explaining a check that did not pass. All of this runs after the verdict is fixed.

`explain` is the one step that a check takes. `earlier_runs` finds stored trials of the old agent,
`old_trials` runs it where there are none, and `trial_pairs` chooses the two trials of a case that
every report shows. `answers` and `steps` put those two side by side.
"""
