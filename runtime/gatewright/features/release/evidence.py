"""Write an evidence pack, and verify one."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gatewright.features.release.assessing import assess
from gatewright.features.release.assurance import Assurance
from gatewright.features.release.bundling import bundle_of
from gatewright.features.release.pack_files import (
    PACK_FILE,
    REDTEAM_BUNDLE,
    REPORT_FILE,
    RUN_BUNDLE,
    actual_checksums,
    checksums_of,
    recorded_checksums,
    write_pack_files,
)
from gatewright.features.release.pack_report import pack_report
from gatewright.gates.stored.earlier_verdicts import (
    NOT_REACHED_AGAIN,
    is_by_earlier_method,
    miscount_of,
)
from gatewright.gates.stored.judged import read_judged
from gatewright.gates.stored.rejudging import rejudge
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.output import markdown
from gatewright.output.hiding import hidden_json
from gatewright.runtime.records.bundles import unpack_bundle
from gatewright.runtime.records.runs import RUN_FILE, read_run, read_stored
from gatewright.runtime.records.stored_cases import cases_of


class Verification(NamedTuple):
    """What is wrong with a pack, and what had to be taken on trust."""

    faults: list[str]
    not_checked: list[str]


def write_pack(folder: Path, stored: StoredRun, redteam_run: StoredRun | None) -> Assurance:
    """Write the runs' bundles with their assessment, in JSON and Markdown, and return it."""
    contents = {RUN_BUNDLE: bundle_of(stored)}
    if redteam_run:
        contents[REDTEAM_BUNDLE] = bundle_of(redteam_run)
    pack = assess(stored, redteam_run, checksums_of(contents))
    contents[PACK_FILE] = hidden_json(pack.model_dump_json(indent=2)).encode() + b"\n"
    contents[REPORT_FILE] = markdown.render(pack_report(pack)).encode()
    write_pack_files(folder, contents)
    return pack


def verify_pack(folder: Path) -> Verification:
    """Return the pack's faults. Each file must be as written, and the run give its verdict."""
    recorded = recorded_checksums(folder)
    actual = actual_checksums(folder)
    faults = list(_checksum_faults(recorded, actual))
    if faults:
        return Verification(faults, [])

    pack = read_stored(folder / PACK_FILE, Assurance)
    for name, checksum in pack.files.items():
        if actual.get(name) != checksum:
            faults.append(f"{name} is not the file that the pack names")
    of_run = _verify_run(pack, unpack_bundle(folder / RUN_BUNDLE))
    return Verification([*faults, *of_run.faults], of_run.not_checked)


def _checksum_faults(recorded: Mapping[str, str], actual: Mapping[str, str]) -> Iterator[str]:
    for name in sorted({PACK_FILE, REPORT_FILE, RUN_BUNDLE, *recorded, *actual}):
        if name not in actual:
            yield f"{name} is missing"
        elif name not in recorded:
            yield f"{name} is not listed"
        elif actual[name] != recorded[name]:
            yield f"{name} has changed"


def _verify_run(pack: Assurance, run_folder: Path) -> Verification:
    """Return where the pack says something other than its run does, when that is judged again."""
    faults = []
    run = read_run(run_folder / RUN_FILE)
    if run.id != pack.run or run.summary != pack.summary:
        faults.append("the pack's figures are not those of its run")
    judged = read_judged(run_folder)
    if not (judged and pack.comparison):
        return Verification(faults, [])

    result = rejudge(run_folder, run, judged, cases_of(run_folder, run, None))
    miscount = miscount_of(result)
    if miscount:
        faults.append(miscount)
    if result.verdict != pack.comparison.verdict:
        said = pack.comparison.verdict
        faults.append(f"its trials give {result.verdict}, and the pack says {said}")
    return Verification(faults, [NOT_REACHED_AGAIN] if is_by_earlier_method(run, judged) else [])
