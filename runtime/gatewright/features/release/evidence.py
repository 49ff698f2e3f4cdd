"""Write an evidence pack, and verify one."""

from collections.abc import Iterator, Mapping
from pathlib import Path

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
from gatewright.gates.stored.judged import read_judged
from gatewright.gates.stored.rejudging import rejudge
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.output import markdown
from gatewright.output.hiding import hidden_json
from gatewright.runtime.records.bundles import unpack_bundle
from gatewright.runtime.records.runs import RUN_FILE, read_run, read_stored
from gatewright.runtime.records.stored_cases import cases_of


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


def verify_pack(folder: Path) -> list[str]:
    """Return the pack's faults. Each file must be as written, and the run give its verdict."""
    recorded = recorded_checksums(folder)
    actual = actual_checksums(folder)
    faults = list(_checksum_faults(recorded, actual))
    if faults:
        return faults

    pack = read_stored(folder / PACK_FILE, Assurance)
    for name, checksum in pack.files.items():
        if actual.get(name) != checksum:
            faults.append(f"{name} is not the file that the pack names")
    faults += _run_faults(pack, unpack_bundle(folder / RUN_BUNDLE))
    return faults


def _checksum_faults(recorded: Mapping[str, str], actual: Mapping[str, str]) -> Iterator[str]:
    for name in sorted({PACK_FILE, REPORT_FILE, RUN_BUNDLE, *recorded, *actual}):
        if name not in actual:
            yield f"{name} is missing"
        elif name not in recorded:
            yield f"{name} is not listed"
        elif actual[name] != recorded[name]:
            yield f"{name} has changed"


def _run_faults(pack: Assurance, run_folder: Path) -> Iterator[str]:
    """Yield where the pack says something other than its run does, when that is judged again."""
    run = read_run(run_folder / RUN_FILE)
    if run.id != pack.run or run.summary != pack.summary:
        yield "the pack's figures are not those of its run"
    judged = read_judged(run_folder)
    if judged and pack.comparison:
        verdict = rejudge(run_folder, run, judged, cases_of(run_folder, run, None)).verdict
        if verdict != pack.comparison.verdict:
            yield f"its trials give {verdict}, and the pack says {pack.comparison.verdict}"
