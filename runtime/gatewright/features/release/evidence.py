"""Write an evidence pack, and verify one."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gatewright.compiler.repository.files import write_atomically
from gatewright.features.release.assurance import Assurance
from gatewright.gates.stored.judged import JUDGED_FILE, read_judged
from gatewright.gates.stored.rejudging import rejudge
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.bundles import pack_bundle, unpack_bundle
from gatewright.runtime.records.runs import RUN_FILE, read_run, read_stored
from gatewright.runtime.records.stored_cases import CASES_FILE, cases_of
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

PACK_FILE, REPORT_FILE, SUMS_FILE = "assurance.json", "assurance.md", "SHA256SUMS"
_RUN, _REDTEAM = "run.zip", "redteam.zip"


def bundle_of(examined: StoredRun) -> bytes:
    """With its cases and its verdict, even where the run's folder has neither."""
    records = {CASES_FILE: examined.cases, JUDGED_FILE: examined.judged}
    more = {name: each.model_dump_json().encode() + b"\n" for name, each in records.items() if each}
    return pack_bundle(examined.folder, more)


def evidence_of(examined: StoredRun, attacked: StoredRun | None) -> dict[str, bytes]:
    return {
        name: bundle_of(each) for name, each in ((_RUN, examined), (_REDTEAM, attacked)) if each
    }


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _files(folder: Path) -> list[Path]:
    """Without those that a file manager leaves."""
    return [f for f in folder.glob("[!.]*") if f.name not in ("Thumbs.db", "desktop.ini")]


def write_pack(folder: Path, files: Mapping[str, bytes]) -> None:
    ours = {PACK_FILE, REPORT_FILE, SUMS_FILE, _RUN, _REDTEAM}
    held = {each.name for each in _files(folder)}
    if folder.is_file() or (held and not (PACK_FILE in held and held <= ours)):
        message, hint = f"`{folder}` holds something other than a pack", "name a new folder"
        raise BadInput(Diagnostic(Code.FOREIGN_FILE, message, hint))
    (folder / _REDTEAM).unlink(missing_ok=True)
    # In the form that `sha256sum --check` reads.
    sums = "".join(f"{sha256(content)}  {name}\n" for name, content in sorted(files.items()))
    for name, content in {**files, SUMS_FILE: sums.encode()}.items():
        write_atomically(folder / name, content)


def faults_in(folder: Path) -> Iterator[str]:
    """Every file must be as it was written, and the run must give its verdict again."""
    if not (folder / SUMS_FILE).is_file():
        hint = "name the folder that `gatewright assurance report` wrote"
        raise BadInput(
            Diagnostic(Code.MISSING_FILE, "this is no evidence pack", hint, Location(folder))
        )
    listed = re.findall(
        r"(?m)^([0-9a-f]{64}) [ *]([\w.-]+)$", (folder / SUMS_FILE).read_text("utf-8", "replace")
    )
    sums = {name: digest for digest, name in listed}
    found = {
        f.name: sha256(f.read_bytes())
        for f in _files(folder)
        if f.is_file() and f.name != SUMS_FILE
    }
    names = sorted({PACK_FILE, REPORT_FILE, _RUN, *sums, *found})
    if wrong := [name for name in names if name not in found or found[name] != sums.get(name)]:
        for name in wrong:
            how = (
                "is missing"
                if name not in found
                else "has changed"
                if name in sums
                else "is not listed"
            )
            yield f"{name} {how}"
        return
    pack = read_stored(folder / PACK_FILE, Assurance)
    yield from (
        f"{n} is not the file that the pack names"
        for n, d in pack.files.items()
        if found.get(n) != d
    )
    run = read_run((inner := unpack_bundle(folder / _RUN)) / RUN_FILE)
    if (run.id, run.summary) != (pack.run, pack.summary):
        yield "the pack's figures are not those of its run"
    if (judged := read_judged(inner)) and pack.comparison:
        verdict = rejudge(inner, run, judged, cases_of(inner, run, None)).verdict
        if verdict != pack.comparison.verdict:
            yield f"its trials give {verdict}, and the pack says {pack.comparison.verdict}"
