"""The numbers by which reasons and reports name the steps of a trial."""

from gatewright.runtime.records.trial import Trial


def step_numbers(trial: Trial) -> dict[int, int]:
    """Return the number of each tool call, counted from 1, by its index in the trajectory.

    The count runs on through all turns and nodes, so the third tool call is always step 3.
    A hand-off has a number if a model made it by calling a tool. A model call has none.
    """
    steps = trial.trajectory or ()
    indexes = [index for index, step in enumerate(steps) if trial.as_call(step)]
    return {index: number for number, index in enumerate(indexes, start=1)}


def step_of_call(trial: Trial, tool: str) -> int | None:
    """Return the number of the first call of a tool, if there is one."""
    called = trial.called_tools
    return called.index(tool) + 1 if tool in called else None
