"""Make the bundle of a run, which leaves the machine that the run's secrets are on."""

import json
import os
import re
from pathlib import Path

from gatewright.compiler.plan import Plan
from gatewright.compiler.repository.ignored import ignored_files
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.diagnosis.proposals import PROPOSALS_FILE, read_proposals
from gatewright.gates.explaining.earlier_runs import EXPLAINING_FOLDER
from gatewright.gates.stored.judged import JUDGED_FILE
from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.bundles import pack_bundle
from gatewright.runtime.records.redaction import Redactor
from gatewright.runtime.records.redaction.hidden_trials import lines_without_secrets
from gatewright.runtime.records.redaction.reports import ReportRedactor
from gatewright.runtime.records.runs import PARTNERS_FOLDER, RUN_FILE, SNAPSHOT_FOLDER, TRIALS_FILE
from gatewright.runtime.records.stored_cases import CASES_FILE

_FOLDERS_OF_OLD_AGENTS = (PARTNERS_FOLDER, EXPLAINING_FOLDER)
# The path in the JSON of a UsedInterpreter.
_INTERPRETER_PATH = re.compile(rb'(?<=[{,]"executable":)"(?:[^"\\]|\\.)*"(?=,"version":)')


def bundle_of(stored: StoredRun) -> bytes:
    """Return a zip file of the run, with its cases and verdict even if its folder has neither.

    The run may have been stored before a secret was known or a file was ignored, so its secrets
    are hidden again, and the files that git ignores are left out.
    """
    redactor = Redactor(stored.plan)
    report_redactor = ReportRedactor(stored.plan)
    contents = {}
    for name, content in _contents(stored).items():
        file_name = _name_in_its_run(name)
        if file_name == TRIALS_FILE:
            if redactor.may_be_in(content):
                content = b"".join(lines_without_secrets(stored.folder / name, redactor))
            contents[name] = content
        elif file_name.endswith(".json") and "/" not in file_name:
            contents[name] = report_redactor.json(content.decode(errors="replace")).encode()
        else:
            contents[name] = redactor.content(content)
    return pack_bundle(contents)


def _contents(stored: StoredRun) -> dict[str, bytes]:
    """Return what goes into the bundle, by the name that it has there."""
    left_out = {stored.folder / ".gitignore", *_ignored_in_snapshot(stored)}
    # An old agent's files are in the repository's history.
    for folder in _FOLDERS_OF_OLD_AGENTS:
        left_out.update(stored.folder.glob(f"{folder}/*/{SNAPSHOT_FOLDER}/**/*"))
    contents = {
        file.relative_to(stored.folder).as_posix(): file.read_bytes()
        for file in sorted(stored.folder.rglob("*"))
        if file.is_file() and not file.is_symlink() and file not in left_out
    }
    records = {
        CASES_FILE: stored.cases,
        JUDGED_FILE: stored.judged,
        PROPOSALS_FILE: read_proposals(stored),
    }
    for name, record in records.items():
        if record:
            contents[name] = record.model_dump_json().encode() + b"\n"
    for name, content in contents.items():
        if _name_in_its_run(name) in (RUN_FILE, JUDGED_FILE):
            contents[name] = _with_portable_interpreters(content, stored.plan)
    return contents


def _name_in_its_run(name: str) -> str:
    """Return a file's name from the folder of its own run, which may be an old agent's."""
    return name.split("/", 2)[-1] if name.partition("/")[0] in _FOLDERS_OF_OLD_AGENTS else name


def _with_portable_interpreters(document: bytes, plan: Plan) -> bytes:
    """Name each interpreter from the project's root or from `~`, and so without the user's name."""

    def portable(match: re.Match[bytes]) -> bytes:
        path = Path(json.loads(match[0]))
        home = os.path.expanduser("~")
        if path.is_relative_to(plan.repository):
            return json.dumps(relative_path(path, plan.root)).encode()
        if path.is_relative_to(home):
            return json.dumps(f"~/{path.relative_to(home).as_posix()}").encode()
        return match[0]

    return _INTERPRETER_PATH.sub(portable, document)


def _ignored_in_snapshot(stored: StoredRun) -> list[Path]:
    snapshot = stored.folder / SNAPSHOT_FOLDER
    repository = stored.plan.repository
    copies = {
        repository / copy.relative_to(snapshot): copy
        for copy in snapshot.rglob("*")
        if copy.is_file()
    }
    return [copies[file] for file in ignored_files(copies, repository)]
