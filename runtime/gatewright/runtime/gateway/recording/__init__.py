"""Record a trial's model calls, and replay them without a provider.

`layer` gives each attempt a `recorder`, which reads through `player` and saves through `writer`.

`files` has the format and the names of recordings. `storing` writes one, and `reading` reads it.
`packing` puts `references` in the place of what repeats, and `unpacking` follows them. `cutting`
divides long values into the `pieces` that recordings share. `streams` folds a streamed reply,
`layout` breaks the JSON into lines, and `unchanged` tells when a file can stay as it is.

A request may hold values that differ in every run, such as the date or a random id. `volatile`
finds what is shaped like one, `clock` and `origins` decide which of those are *fresh* (made by this
run), and `matching` lets a fresh value stand for the one that was recorded in its place.

`tool_results` lets the results of tools that ran side by side come in any order.

A coding agent says more of its machine. `local_values` and `coding_requests` leave that out.

An incremental check replays through `continuing`. That also compares a call's `destinations`, holds
it to its `chosen_ids`, replays none that relies on `held_state`, and looks for a start-up call
among `shared_calls`. `recorded_questions` finds the trial in which a judge was asked the same.

`scrubbing` puts marks in the place of secrets. In a replay, `alignment` finds what a request has
where the recorded one has a mark, and `restoring` chooses what a reply gets. `grades` keeps what
the real answer earned, for a replay that lacks the secret.
"""
