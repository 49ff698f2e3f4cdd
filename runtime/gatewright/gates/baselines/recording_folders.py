"""Where a baseline's recordings lie, and which of them are still those that it vouches for."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.plan.services import describe_outside, outside_service
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.baselines.recordings import CaseRecordings
from gatewright.runtime.gateway.recording.files import recording_file, recordings_folder
from gatewright.runtime.gateway.recording.grades import grades_file
from gatewright.runtime.gateway.recording.pieces import drop_unused_pieces
from gatewright.runtime.gateway.recording.reading import DamagedRecording, recording_fingerprint
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.survey import RecordedTrial
from gatewright.spec.base import ID_PATTERN
from gatewright.spec.fingerprint import fingerprint, fingerprint_bytes

# Any other JSON file in a folder of recordings is a piece that several of them share.
_FILE_OF_A_TRIAL = re.compile(r".+\.\d+\.json")


class RecordingFolder:
    """The files in a folder of recordings, by their paths from it. The folder need not exist."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def names(self) -> set[str]:
        """Return the files that belong to a trial."""
        return {name for name in self._json_files if _FILE_OF_A_TRIAL.fullmatch(name)}

    def sound_pieces(self) -> Iterator[str]:
        """Yield the undamaged files that recordings share. Each is named by its fingerprint."""
        for name in self._json_files - self.names:
            file = self.path / name
            with suppress(OSError, ValueError, RecursionError):
                if fingerprint(json.loads(file.read_bytes())) == file.stem:
                    yield name

    def own_files(self, case_id: str, number: int) -> set[str]:
        """Return the recording of a trial's agent, and the grades kept with it, if they exist."""
        files = (recording_file(Path(), case_id, number), grades_file(Path(), case_id, number))
        return {file.as_posix() for file in files} & self.names

    def files_of(self, case_id: str, recordings: CaseRecordings) -> set[str]:
        """Return those of a case's files that exist."""
        return self._files_of(case_id, recordings.trials, recordings.other_files)

    def vouch_for(
        self,
        case_id: str,
        result: CaseResult,
        trials: Sequence[RecordedTrial],
        other_files: Collection[str],
    ) -> CaseRecordings:
        """Return what a baseline keeps of these trials, whose files are here.

        Raise DamagedRecording or OSError if a file cannot be read.
        """
        names = self._files_of(case_id, trials, other_files)
        files = {name: self._fingerprint(name) for name in names}
        earned = [[trial.number, trial.seed, float(trial.score), trial.passed] for trial in trials]
        scores = [[float(score), count] for score, count in result.scores]
        return CaseRecordings(
            fingerprint=fingerprint([result.fingerprint, result.passes, scores, earned, files]),
            trials=list(trials),
            other_files=sorted(other_files),
        )

    def why_unusable(self, baseline: Baseline, case_id: str) -> str | None:
        """Return why the files are not those that the baseline has for a case, if they are not."""
        kept = baseline.recordings.get(case_id)
        if kept is None or case_id not in baseline.cases:
            return "the baseline has no recordings of it"
        try:
            found = self.vouch_for(case_id, baseline.cases[case_id], kept.trials, kept.other_files)
        except DamagedRecording as damage:
            return f"one of its recordings cannot be read: {damage.problem}"
        except OSError:
            return "one of its recordings cannot be read"
        if found.fingerprint == kept.fingerprint:
            return None
        if not self.files_of(case_id, kept):
            return "its recordings are missing"
        return "its recordings are not all those that the baseline was made with"

    def delete(self, names: Iterable[str]) -> None:
        """Delete some recordings, and the pieces and folders that no other one needs."""
        for name in names:
            (self.path / name).unlink(missing_ok=True)
        drop_unused_pieces(self.path)
        for folder in [*self.path.glob("*/"), self.path]:
            # Only an empty one goes.
            with suppress(OSError):
                folder.rmdir()

    def _files_of(
        self, case_id: str, trials: Iterable[RecordedTrial], other_files: Iterable[str]
    ) -> set[str]:
        names = self.names.intersection(other_files)
        for trial in trials:
            names |= self.own_files(case_id, trial.number)
        return names

    def _fingerprint(self, name: str) -> str:
        file = self.path / name
        is_grades = file.parent == grades_file(self.path, "case", 0).parent
        return fingerprint_bytes(file.read_bytes()) if is_grades else recording_fingerprint(file)

    @cached_property
    def _json_files(self) -> set[str]:
        # A link could lead anywhere, also from a copy of a commit into the working tree.
        files = (
            file for file in self.path.rglob("*.json") if file.is_file() and not file.is_symlink()
        )
        return {file.relative_to(self.path).as_posix() for file in files}


# The names of some recordings, each with the folder that has it.
Files = dict[str, RecordingFolder]


def has_agents_file(files: Files, case_id: str, number: int) -> bool:
    """Return whether some files include the recording of a trial's agent."""
    return recording_file(Path(), case_id, number).name in files


def copy_recordings(files: Mapping[str, RecordingFolder], destination: Path) -> list[Path]:
    """Copy recordings, and the pieces of their folders. Return the files that were written."""
    pieces = {name: folder for folder in set(files.values()) for name in folder.sound_pieces()}
    written = []
    for name, folder in {**pieces, **files}.items():
        if _write_if_changed(destination / name, (folder.path / name).read_bytes(), destination):
            written.append(destination / name)
    return written


def _write_if_changed(file: Path, content: bytes, folder: Path) -> bool:
    """Write a file in a folder, but not through a link, which may lead to what is not ours."""
    path = folder
    for part in file.relative_to(folder).parts:
        path /= part
        if path.is_symlink():
            path.unlink()
    if file.is_file() and fingerprint_bytes(file.read_bytes()) == fingerprint_bytes(content):
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return True


def why_never_recorded(gate: Gate) -> str | None:
    """Return why no run of the gate's target can be recorded, if none can."""
    service = outside_service(gate.target)
    if service:
        return describe_outside(service)
    return "its target only reads traces" if gate.target.traces else None


def usual_folder(gate: Gate) -> Path:
    """Return the folder of a gate's target and eval, which `run --record` writes to as well."""
    return recordings_folder(_project_root(gate), gate.target, gate.eval.id)


def own_folder(gate: Gate) -> Path:
    """Return the folder of an incremental gate that has the same target and eval as another."""
    return _of_one_gate(usual_folder(gate), gate.id)


def gates_beside(plan: Plan, gate: Gate) -> list[Gate]:
    """Return the other gates that have the same usual folder."""
    others = (other for other in plan.gates.values() if other.id != gate.id)
    return [other for other in others if usual_folder(other) == usual_folder(gate)]


def folder_to_write(plan: Plan, gate: Gate) -> Path:
    """Return the folder in which a refresh puts an incremental gate's recordings."""
    return own_folder(gate) if gates_beside(plan, gate) else usual_folder(gate)


def folder_to_replay(gate: Gate) -> Path:
    """Return the folder that a gate reads in the mode `replay`."""
    return own_folder(gate) if own_folder(gate).is_dir() else usual_folder(gate)


def possible_folders(gate: Gate, baseline: Baseline) -> list[Path]:
    """Return where a baseline's recordings may be. Its gate, target or eval may be renamed."""
    folders = [own_folder(gate), usual_folder(gate)]
    if all(re.fullmatch(ID_PATTERN, id) for id in (baseline.gate, baseline.target, baseline.eval)):
        target = replace(gate.target, id=baseline.target, prompt_variant=baseline.prompt_variant)
        former = recordings_folder(_project_root(gate), target, baseline.eval)
        folders += [_of_one_gate(former, baseline.gate), former]
    return list(dict.fromkeys(folders))


def best_folder(
    folders: Iterable[Path], baseline: Baseline
) -> tuple[RecordingFolder, dict[str, str]]:
    """Return the folder that has the most of a baseline's recordings.

    With it comes, for each case that it does not serve, the reason.
    """
    found = []
    for folder in map(RecordingFolder, folders):
        reasons = {case_id: folder.why_unusable(baseline, case_id) for case_id in baseline.cases}
        found.append((folder, {case_id: why for case_id, why in reasons.items() if why}))
    # Of those with the fewest problems, prefer one that has any recording.
    return min(found, key=lambda each: (len(each[1]), not each[0].names))


def delete_own_folder(project_root: Path, baseline: Baseline) -> None:
    """Delete a removed gate's recordings from the folder that no other gate or run reads."""
    for path in project_root.glob("recordings/*/*@*"):
        if path.name == f"{baseline.eval}@{baseline.gate}" and path.resolve() == path:
            folder = RecordingFolder(path)
            cases = baseline.recordings.items()
            folder.delete([name for id, case in cases for name in folder.files_of(id, case)])


def _project_root(gate: Gate) -> Path:
    return gate.baseline_file.parent.parent


def _of_one_gate(folder: Path, gate_id: str) -> Path:
    return folder.with_name(f"{folder.name}@{gate_id}")
