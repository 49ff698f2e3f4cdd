"""Deleting the recordings of trials that a smaller baseline no longer has."""

from gatewright.compiler.plan import Gate, Plan
from gatewright.gates.baselines.baseline import Baseline, read_replaceable_baseline
from gatewright.runtime.gateway.recording.files import recording_file, recordings_folder


def delete_surplus_recordings(plan: Plan, gate: Gate, old: Baseline, new: Baseline) -> None:
    """Delete those recordings of the old baseline that recording the new one did not replace.

    They are of the old agent, so a replay could not use them. Those that another gate's baseline
    rests on stay.
    """
    folder = recordings_folder(plan.root, gate.target, gate.eval.id)
    in_use = [new]
    for other in plan.gates.values():
        shares_folder = recordings_folder(plan.root, other.target, other.eval.id) == folder
        if shares_folder and other.id != gate.id:
            baseline = read_replaceable_baseline(other.baseline_file)
            if baseline:
                in_use.append(baseline)

    for case_id in old.cases.keys() & new.cases.keys():
        needed = max(each.cases[case_id].trials for each in in_use if case_id in each.cases)
        for number in range(needed, old.cases[case_id].trials):
            recording_file(folder, case_id, number).unlink(missing_ok=True)
