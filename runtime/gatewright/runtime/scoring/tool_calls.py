"""The steps of a trial that one check counts as tool calls."""

from gatewright.compiler.plan import Check
from gatewright.compiler.resolving.tool_names import named_steps
from gatewright.runtime.interface.seams import Event
from gatewright.runtime.records.trial import Trial


def tool_calls_for(check: Check, trial: Trial) -> dict[int, Event]:
    """Return the tool calls by their index in the trajectory.

    A model makes a hand-off by calling a tool. That counts as a call if the check names the tool.
    """
    calls = {}
    for index, step in enumerate(trial.trajectory or ()):
        call = trial.as_call(step)
        if call is None:
            continue
        if step.kind == "tool" or any(named.name == call.name for named in named_steps(check)):
            calls[index] = call
    return calls
