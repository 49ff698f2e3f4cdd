"""Call a scorer of the user's own."""

from gatewright.runtime.interface.context import Ask
from gatewright.runtime.interface.grading import Grade, ScoredCase, ScoredTrial
from gatewright.runtime.interface.seams import Usage
from gatewright.runtime.worker.child.event_loop import await_result
from gatewright.runtime.worker.child.events import event_from_json
from gatewright.runtime.worker.child.loading import load_code
from gatewright.runtime.worker.wire import Wire


def grade(task: Wire, ask: Ask) -> object:
    """Return what a scorer makes of a trial."""
    scorer = load_code(task["entrypoint"])
    trial = task["trial"]
    trial["trajectory"] = [event_from_json(event) for event in trial["trajectory"]]
    trial["usage"] = Usage(**trial["usage"])
    result = scorer(ScoredTrial(**trial), ScoredCase(**task["case"]), **task["settings"])
    return _with_field_names(await_result(result))


def _with_field_names(result: object) -> object:
    """Turn a Grade and its parts into mappings, since JSON would make lists of them."""
    if not isinstance(result, Grade):
        return result
    parts = {name: _with_field_names(part) for name, part in (result.parts or {}).items()}
    fields = result._asdict() | {"parts": parts}
    del fields["mismatches"]
    return fields
