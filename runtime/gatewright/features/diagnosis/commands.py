"""Commands that lead from a failure to a fix."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from gatewright.commands.options import Json, NoWriter, Run, RunsDir, WriterMode, examine
from gatewright.commands.result import CommandResult, Exit
from gatewright.commands.run_options import RunOptions
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest

if TYPE_CHECKING:
    from gatewright.features.diagnosis.proposals import Proposal, Proposals
    from gatewright.gates.stored.stored_run import StoredRun

_Against = Annotated[
    str | None, Option(metavar="A", help="A run or a baseline to compare with, for the gate's.")
]
_MOST_PROPOSALS = 5


def diagnose(
    run: Run = "latest",
    against: _Against = None,
    blame: Annotated[
        bool, Option("--blame", help="Put edits back in a copy, to find the one at fault.")
    ] = False,
    base: Annotated[
        str | None, Option(metavar="REF", help="For --blame: take the old files from here.")
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, max=1000, metavar="N", help="For --blame: trials a case.")
    ] = None,
    mode: Annotated[
        Literal["stub", "replay", "live"] | None, Option(help="For --blame. By default, the run's.")
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Show what broke in a run, and why."""
    from gatewright.features.diagnosis.checkpoints import diagnosis_checkpoints
    from gatewright.features.diagnosis.diagnose import diagnose as diagnose_run
    from gatewright.features.diagnosis.report import diagnosis_blocks
    from gatewright.features.reviews.checkpoints import unanswered_checkpoints
    from gatewright.features.reviews.report import checkpoint_blocks

    if not blame and (base or trials or mode):
        raise BadParameter("--base, --trials and --mode need --blame")
    stored = examine(run, runs_dir, against)
    diagnosis = diagnose_run(stored)

    exit_code = Exit.DONE
    if blame:
        from gatewright.features.diagnosis.blame import blame_edits

        broken_cases = [case.id for case in diagnosis.broken]
        for cause in diagnosis.causes:
            # Such a trial is unknown, but a new import or a bump may have made it so.
            if cause.kind == "environment":
                broken_cases += cause.cases
        with RunOptions(mode=mode).settings() as settings:
            new_blame = blame_edits(stored, broken_cases, base, trials, settings)
        diagnosis = diagnosis.model_copy(update={"blame": new_blame})
        if new_blame.is_unknown:
            exit_code = Exit.UNKNOWN

    checkpoints = unanswered_checkpoints(stored.plan, diagnosis_checkpoints(diagnosis))
    blocks = [*diagnosis_blocks(diagnosis), *checkpoint_blocks(checkpoints)]
    document = diagnosis.model_dump(mode="json")
    document["checkpoints"] = [checkpoint.model_dump() for checkpoint in checkpoints]
    return CommandResult(blocks, document, exit_code)


def propose(
    run: Run = "latest",
    against: _Against = None,
    offline: NoWriter = False,
    mode: WriterMode = "live",
    limit: Annotated[int, Option(min=1, max=50, metavar="N", help="At most N.")] = _MOST_PROPOSALS,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Propose changes that could mend a run's failures."""
    from gatewright.features.diagnosis.diagnose import diagnose as diagnose_run
    from gatewright.features.diagnosis.patches import with_diffs
    from gatewright.features.diagnosis.proposals import make_proposals, write_proposals
    from gatewright.features.diagnosis.report import proposal_blocks

    stored = examine(run, runs_dir, against)
    proposals = make_proposals(stored, diagnose_run(stored), limit)
    if not offline and stored.plan.writer and proposals.proposals:
        proposals = with_diffs(stored, proposals, mode)
    write_proposals(stored.folder, proposals)
    return CommandResult(proposal_blocks(proposals), proposals)


def patch_template(
    proposal: Annotated[str, Argument(metavar="[ID]", help="As `propose` names it.")] = "p1",
    run: Annotated[str, Option("--run", metavar="RUN", help="The run that it is for.")] = "latest",
    file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write it to a new file.")
    ] = None,
    runs_dir: RunsDir = None,
    json: Json = False,
) -> CommandResult:
    """Write up a proposal as Markdown, to be filled in."""
    from gatewright.compiler.repository.files import write_new
    from gatewright.features.diagnosis.report import patch_template_blocks
    from gatewright.output import markdown
    from gatewright.output.blocks import Line, Verbatim

    proposals = _proposals_of(examine(run, runs_dir))
    chosen = _proposal_with_id(proposals, proposal)
    template = markdown.render(patch_template_blocks(proposals.run, chosen))
    document = {"proposal": chosen.model_dump(mode="json"), "template": template}
    if file:
        write_new(file, template)
        return CommandResult([Line(f"wrote {file}")], document)
    return CommandResult([Verbatim(template.rstrip())], document)


def _proposals_of(stored: "StoredRun") -> "Proposals":
    """Return the proposals that `propose` kept with the run, or else make some without a writer."""
    from gatewright.features.diagnosis.diagnose import diagnose as diagnose_run
    from gatewright.features.diagnosis.proposals import make_proposals, read_proposals

    kept = read_proposals(stored)
    return kept or make_proposals(stored, diagnose_run(stored), _MOST_PROPOSALS)


def _proposal_with_id(proposals: "Proposals", id: str) -> "Proposal":
    by_id = {proposal.id: proposal for proposal in proposals.proposals}
    if id in by_id:
        return by_id[id]
    message = f"run {proposals.run} has no proposal `{id}`"
    hint = suggest(id, by_id) if by_id else "it has no failure; name another with --run"
    raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))
