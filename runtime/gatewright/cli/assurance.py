"""The `assurance` commands."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gatewright.cli.options import Json, Run, RunsDir, open_project
from gatewright.cli.output import Exit, output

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
    from gatewright.gates.stored.examined import Examined
    from gatewright.gates.stored.finding import find_run
    from gatewright.release import evidence
    from gatewright.release.assurance import assure, is_below, redteam_run
    from gatewright.reports.lines import shown_path
    from gatewright.reports.releases import assurance_lines, assurance_report

    plan = open_project(json)
    runs_dir = runs_dir or plan.runs_dir
    # A red-team run is evidence beside another.
    suites = {id for id, each in plan.evals.items() if each.is_redteam}
    examined = Examined(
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
    from gatewright.release.evidence import faults_in
    from gatewright.reports.lines import line, word

    output.choose(json)
    faults = [*faults_in(folder or (project_at(Path.cwd()) or Path()) / ".gatewright/assurance")]
    output.show(line(word("fail"), ": ", fault) for fault in faults)
    output.say("The pack is not as it was written." if faults else "The pack is as it was written.")
    output.document({"verified": not faults, "faults": faults})
    return Exit.FAILED if faults else Exit.DONE
