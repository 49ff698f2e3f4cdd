"""Commands that lead from a failure to a fix."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Json, NoWriter, Run, RunsDir, WriterMode, examine
from gatewright.commands.output import output
from gatewright.commands.result import Exit
from gatewright.commands.run_options import RunOptions
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

_Against = Annotated[
    str | None, Option(metavar="A", help="A run or a baseline to compare with, for the gate's.")
]
_MOST_PROPOSALS = 5


def diagnose(
    run: Run = "latest",
    against: _Against = None,
    blame: Annotated[
        bool, Option("--blame", help="Revert each changed surface, to find the one at fault.")
    ] = False,
    base: Annotated[
        str | None, Option(metavar="REF", help="For --blame: take the old surfaces from here.")
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, max=1000, metavar="N", help="For --blame: trials a case.")
    ] = None,
    mode: Annotated[
        Literal["stub", "replay", "live"] | None, Option(help="For --blame. By default, the run's.")
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> Exit:
    """Show what broke in a run, and why."""
    from gatewright.features.diagnosis import blame as blaming
    from gatewright.features.diagnosis import diagnose as diagnosing
    from gatewright.features.diagnosis.checkpoints import diagnosis_checkpoints
    from gatewright.features.diagnosis.report import diagnosis_lines
    from gatewright.features.reviews.checkpoints import unanswered_checkpoints
    from gatewright.features.reviews.report import checkpoint_blocks

    if not blame and (base or trials or mode):
        raise BadParameter("--base, --trials and --mode need --blame")
    examined = examine(run, runs_dir, against)
    found = diagnosing.diagnose(examined)
    if blame:
        with RunOptions(mode=mode).settings() as settings:
            blamed = blaming.blame(examined, [c.id for c in found.broken], base, trials, settings)
        found = found.model_copy(update={"blame": blamed})
    checkpoints = unanswered_checkpoints(examined.plan, diagnosis_checkpoints(found))
    output.show([*diagnosis_lines(found), *checkpoint_blocks(checkpoints)])
    asked = {"checkpoints": [each.model_dump() for each in checkpoints]}
    output.document(found.model_dump(mode="json") | asked)
    return Exit.UNKNOWN if blame and found.blame and found.blame.is_unknown else Exit.DONE


def propose(
    run: Run = "latest",
    against: _Against = None,
    offline: NoWriter = False,
    mode: WriterMode = "live",
    limit: Annotated[int, Option(min=1, max=50, metavar="N", help="At most N.")] = _MOST_PROPOSALS,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Propose changes that could mend a run's failures."""
    from gatewright.features.diagnosis import proposals
    from gatewright.features.diagnosis.diagnose import diagnose
    from gatewright.features.diagnosis.patches import with_diffs
    from gatewright.features.diagnosis.report import proposal_lines

    examined = examine(run, runs_dir, against)
    found = proposals.propose(examined, diagnose(examined), limit)
    if not offline and examined.plan.writer and found.proposals:
        found = found.model_copy(update={"proposals": with_diffs(examined, found.proposals, mode)})
    proposals.keep_proposals(examined.folder, found)
    output.show(proposal_lines(found))
    output.document(found.model_dump(mode="json"))


def patch_template(
    proposal: Annotated[str, Argument(metavar="[ID]", help="As `propose` names it.")] = "p1",
    run: Annotated[str, Option("--run", metavar="RUN", help="The run that it is for.")] = "latest",
    file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write it to a new file.")
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> None:
    """Write up a proposal as Markdown, to be filled in."""
    from gatewright.compiler.repository.files import write_new
    from gatewright.features.diagnosis import proposals
    from gatewright.features.diagnosis import report as diagnoses
    from gatewright.features.diagnosis.diagnose import diagnose

    examined = examine(run, runs_dir)
    kept = proposals.read_proposals(examined.folder)
    found = kept or proposals.propose(examined, diagnose(examined), _MOST_PROPOSALS)
    by_id = {each.id: each for each in found.proposals}
    if proposal not in by_id:
        hint = suggest(proposal, by_id) if by_id else "it has no failure; name another with --run"
        message = f"run {found.run} has no proposal `{proposal}`"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
    text = diagnoses.patch_template(found.run, by_id[proposal])
    if file:
        write_new(file, text)
    output.say(f"wrote {file}" if file else text.rstrip())
    output.document({"proposal": by_id[proposal].model_dump(mode="json"), "template": text})
