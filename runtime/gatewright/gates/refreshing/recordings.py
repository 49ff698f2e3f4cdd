"""Putting an incremental gate's recordings in place, once its new baseline is to be written."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.files import require_inside
from gatewright.compiler.repository.ignored import ignored_paths
from gatewright.gates.baselines.baseline import Baseline, read_replaceable_baseline
from gatewright.gates.baselines.recording_folders import (
    Files,
    RecordingFolder,
    best_folder,
    copy_recordings,
    folder_to_write,
    gates_beside,
    has_agents_file,
    own_folder,
    possible_folders,
    usual_folder,
)
from gatewright.gates.baselines.recordings import CaseRecordings
from gatewright.gates.refreshing.diff import KeptRecordings
from gatewright.gates.refreshing.made_recordings import CaseFiles, MadeRecordings
from gatewright.runtime.gateway.recording.files import is_file_of_start
from gatewright.runtime.gateway.recording.reading import DamagedRecording, read_recording
from gatewright.runtime.gateway.recording.unchanged import is_unchanged
from gatewright.spec.diagnostics import listed

_NO_CALLS = "the agent made no model call through the gateway"


class NewRecordings(NamedTuple):
    """The recordings of a new baseline, and what to say of them."""

    cases: dict[str, CaseRecordings]
    report: KeptRecordings | None


def keep_recordings(
    plan: Plan,
    gate: Gate,
    old: Baseline | None,
    new: Baseline,
    made: MadeRecordings,
    kept_ids: Collection[str],
) -> NewRecordings:
    """Make the gate's folder hold the recordings of `new`, and no others.

    Those are the ones that were `made`, and the old baseline's of the cases that it has kept.
    Until `new` is written, the old baseline's fingerprints fail for every file that changes.
    """
    if new.source == "stub":
        return _without_recordings("the stub's replies are not recorded")
    if made.why_none:
        return _without_recordings(made.why_none)
    earlier = _usable_cases(gate, old) if old else {}
    cases = _whole_cases(new, {id: earlier[id] for id in kept_ids if id in earlier}, made.cases)
    if not any(_has_agents_calls(id, case) for id, case in cases.items()):
        is_complete = len(cases) == len(new.cases)
        return _without_recordings(_NO_CALLS if is_complete else _how_to_record(gate))

    path = folder_to_write(plan, gate)
    files = _files_of(cases.values())
    # What was just made comes last, since the start of a service has one file for all cases.
    files |= _files_of(made.cases[id] for id in cases if id in made.cases)
    present = RecordingFolder(path)
    files |= dict.fromkeys(_unchanged_names(present, files), present)
    # A kept case may have recordings that only the mode `replay` can use. They were paid for.
    spared = _files_to_spare(present, new, set(kept_ids) - cases.keys())
    has_changed = _replace_files(plan, present, spared | files)
    _leave_former_folder(plan, gate, _files_of(earlier.values()))

    folder = RecordingFolder(path)
    recordings = {}
    for case_id, case in cases.items():
        # The files of a shard may have been damaged on their way.
        with suppress(DamagedRecording):
            recordings[case_id] = _vouch_for(folder, case_id, new, case)
    report = KeptRecordings(
        folder=str(path),
        cases=len(recordings),
        trials=sum(len(case.trials) for case in recordings.values()),
        changed=has_changed,
        warning=_warning(plan, gate, folder, lacking=new.cases.keys() - recordings.keys()),
    )
    return NewRecordings(recordings, report)


def move_others_recordings_aside(plan: Plan, gate: Gate) -> None:
    """Move other gates' recordings to their own folders, before this gate records over them.

    An incremental gate has its recordings in the usual folder if it was once the only one there.
    """
    for other in gates_beside(plan, gate):
        baseline = read_replaceable_baseline(other.baseline_file)
        if baseline and baseline.recordings:
            files = _files_of(_usable_cases(other, baseline).values())
            if any(folder.path == usual_folder(gate) for folder in files.values()):
                _replace_files(plan, RecordingFolder(own_folder(other)), files)


def _without_recordings(reason: str) -> NewRecordings:
    note = f"the baseline has no recordings, so checks run all cases live: {reason}"
    return NewRecordings({}, KeptRecordings(warning=note))


def _warning(plan: Plan, gate: Gate, folder: RecordingFolder, lacking: set[str]) -> str | None:
    """Return what would keep checks from replaying every case, if anything would."""
    warnings = []
    if lacking:
        warnings.append(f"checks run {listed(sorted(lacking))} live, for lack of recordings")
        warnings.append(_how_to_record(gate))
    files = [folder.path / name for name in (*folder.names, *folder.sound_pieces())]
    if ignored_paths(files, plan.repository):
        warnings.append(f"git ignores recordings in {plan.name(folder.path)}, and checks need them")
    return "; ".join(warnings) or None


def _how_to_record(gate: Gate) -> str:
    return f"`gatewright baseline update {gate.id}` records every case"


def _usable_cases(gate: Gate, baseline: Baseline) -> dict[str, CaseFiles]:
    """Return the cases whose files are those that the baseline vouches for."""
    folder, problems = best_folder(possible_folders(gate, baseline), baseline)
    cases = {}
    for case_id in baseline.cases.keys() - problems.keys():
        recordings = baseline.recordings[case_id]
        files = dict.fromkeys(folder.files_of(case_id, recordings), folder)
        cases[case_id] = CaseFiles(list(recordings.trials), files)
    return cases


def _whole_cases(
    baseline: Baseline, kept: Mapping[str, CaseFiles], made: Mapping[str, CaseFiles]
) -> dict[str, CaseFiles]:
    """Return the cases that have a recording of each of their trials, be it kept or just made."""
    cases = {}
    for case_id, result in baseline.cases.items():
        earlier = kept.get(case_id, CaseFiles())
        later = made.get(case_id, CaseFiles())
        trials = sorted(earlier.trials + later.trials)
        if len(trials) == result.trials:
            cases[case_id] = CaseFiles(trials, earlier.files | later.files)
    return cases


def _has_agents_calls(case_id: str, case: CaseFiles) -> bool:
    return any(has_agents_file(case.files, case_id, trial.number) for trial in case.trials)


def _files_of(cases: Iterable[CaseFiles]) -> Files:
    return {name: folder for case in cases for name, folder in case.files.items()}


def _files_to_spare(
    folder: RecordingFolder, baseline: Baseline, case_ids: Collection[str]
) -> Files:
    """Return these cases' own files, and all those of a judge, a user or a service's start."""
    if not case_ids:
        return {}
    names = {name for name in folder.names if "/" in name or is_file_of_start(name)}
    for case_id in case_ids:
        for number in range(baseline.cases[case_id].trials):
            names |= folder.own_files(case_id, number)
    return dict.fromkeys(names, folder)


def _vouch_for(
    folder: RecordingFolder, case_id: str, baseline: Baseline, case: CaseFiles
) -> CaseRecordings:
    own_files = [folder.own_files(case_id, trial.number) for trial in case.trials]
    other_files = set(case.files).difference(*own_files)
    return folder.vouch_for(case_id, baseline.cases[case_id], case.trials, other_files)


def _unchanged_names(present: RecordingFolder, files: Files) -> list[str]:
    """Return the recordings in a folder that are as good as the new ones of the same names."""
    names = []
    for name in present.names & files.keys():
        # A file of grades is no recording, and is copied if it differs.
        with suppress(DamagedRecording):
            if is_unchanged(present.path / name, read_recording(files[name].path / name)):
                names.append(name)
    return names


def _replace_files(plan: Plan, folder: RecordingFolder, files: Files) -> bool:
    """Make a folder hold just these recordings, and return whether that changed it."""
    require_inside(folder.path, plan.repository)
    surplus = folder.names - files.keys()
    written = copy_recordings(files, folder.path)
    folder.delete(surplus)
    return bool(surplus) or any(file.exists() for file in written)


def _leave_former_folder(plan: Plan, gate: Gate, files: Files) -> None:
    """Delete the old baseline's files from a folder that no gate has any more use for."""
    folder = next(iter(files.values()), None)
    in_use = {usual_folder(each) for each in plan.gates.values() if each.rules.may_be_replayed}
    in_use.add(folder_to_write(plan, gate))
    if folder and folder.path not in in_use:
        folder.delete(files)
