"""The `assurance` commands."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from gatewright.commands.options import Json, open_project
from gatewright.commands.output import output
from gatewright.commands.result import Exit

if TYPE_CHECKING:
    pass
from pathlib import Path
from typing import Literal

from typer import Argument

from gatewright.commands.options import Run, RunsDir, examine

_Readiness = Literal["blocked", "needs_review", "ready"]
_Redteam = Annotated[
    str | None, Option(metavar="RUN", help="By default, the latest of the same target.")
]
_Folder = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FOLDER", help="By default, .gatewright/assurance."),
]


def report(
    run: Run = "latest",
    redteam: _Redteam = None,
    folder: _Folder = None,
    fail_below: Annotated[_Readiness, Option(help="Exit 3 below this readiness.")] = "blocked",
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Write the evidence for a release, in JSON and Markdown."""
    from gatewright.features.release import evidence
    from gatewright.features.release.assurance import assure, is_below, redteam_run
    from gatewright.features.release.report import assurance_lines, assurance_report
    from gatewright.gates.stored.lookup import find_run
    from gatewright.gates.stored.stored_run import StoredRun
    from gatewright.output.text import shown_path

    plan = open_project()
    runs_dir = runs_dir or plan.runs_dir
    # A red-team run is evidence beside another.
    suites = {id for id, each in plan.evals.items() if each.is_redteam}
    examined = StoredRun(
        plan, runs_dir, *find_run(runs_dir, run, plan, lambda r: r.eval not in suites)
    )
    attacked = redteam_run(examined, redteam)
    files = evidence.evidence_of(examined, attacked)
    sums = {name: evidence.sha256(content) for name, content in files.items()}
    pack = assure(examined, attacked).model_copy(update={"files": sums})
    files[evidence.PACK_FILE] = pack.model_dump_json(indent=2).encode() + b"\n"
    files[evidence.REPORT_FILE] = assurance_report(pack).encode()
    evidence.write_pack(folder := folder or examined.plan.scratch("assurance"), files)
    output.show(assurance_lines(pack))
    output.say(f"\nwrote {shown_path(folder)}")
    output.document({**pack.model_dump(mode="json"), "folder": str(folder)})
    return Exit.FAILED if is_below(pack.readiness, fail_below) else Exit.DONE


def check(
    run: Run = "latest",
    redteam: _Redteam = None,
    folder: _Folder = None,
    fail_below: Annotated[_Readiness, Option(help="Exit 3 below this readiness.")] = "ready",
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Write the same evidence, and fail unless it is ready."""
    return report(run, redteam, folder, fail_below, runs_dir, json)


def verify(
    folder: Annotated[
        Path | None, Argument(metavar="[FOLDER]", help="By default, .gatewright/assurance.")
    ] = None,
    json: Json = False,
) -> Exit:
    """Check a pack's fingerprints, and judge its run again."""
    from gatewright.compiler.repository.paths import project_at
    from gatewright.features.release.evidence import faults_in
    from gatewright.output.lines import line, word

    faults = [*faults_in(folder or (project_at(Path.cwd()) or Path()) / ".gatewright/assurance")]
    output.show(line(word("fail"), ": ", fault) for fault in faults)
    output.say("The pack is not as it was written." if faults else "The pack is as it was written.")
    output.document({"verified": not faults, "faults": faults})
    return Exit.FAILED if faults else Exit.DONE


def promote(
    run: Run = "latest",
    gate: Annotated[str | None, Option(metavar="ID", help="Where several could take it.")] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Make a stored run the baseline."""
    from gatewright.features.release import promotion
    from gatewright.features.release.report import promotion_lines
    from gatewright.gates.stored.rejudging import choose_gate

    examined = examine(run, runs_dir)
    named = gate or (run if run in examined.plan.gates else None)
    found = promotion.promote(examined, choose_gate(examined.plan, examined.run, named))
    output.show(promotion_lines(found))
    output.document(found.model_dump(mode="json"))
    verdicts = {each.verdict for each in found.refusals}
    return Exit.FAILED if "fail" in verdicts else Exit.UNKNOWN if verdicts else Exit.DONE
