"""The reports of a diagnosis and of proposals."""

from collections.abc import Iterator, Sequence

from gatewright.features.diagnosis.blame_record import Blame
from gatewright.features.diagnosis.causes import Cause
from gatewright.features.diagnosis.diagnose import Diagnosis
from gatewright.features.diagnosis.proposals import Proposal, Proposals
from gatewright.features.diagnosis.ranking import TargetFile
from gatewright.gates.verdict import Finding
from gatewright.output import figures
from gatewright.output.blocks import (
    Blank,
    Block,
    Bullets,
    CodeBlock,
    Facts,
    Heading,
    Line,
    Span,
    Table,
    bold,
    code,
    colour_of,
    dim,
    state,
    trusted,
)
from gatewright.output.cases import case_change_blocks
from gatewright.output.causes import edit_blocks
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted, listed

_MOST_CAUSES = 10
_MOST_CASES_NAMED = 10
_FINDING_CHARACTERS = 1000
_TEMPLATE_REASON_CHARACTERS = 600


def diagnosis_blocks(diagnosis: Diagnosis) -> Iterator[Block]:
    """Yield what broke, the causes, the figures, the blame if there is one, and the next step."""
    yield _title(diagnosis)
    yield Blank()
    yield from case_change_blocks(diagnosis.broken)
    if _is_measured(diagnosis) and not diagnosis.broken:
        yield Line(_why_nothing_broke(diagnosis), indent=2)
        yield Blank()

    new_causes = [cause for cause in diagnosis.causes if cause.is_new]
    old_causes = [cause for cause in diagnosis.causes if not cause.is_new]
    yield from _cause_blocks("Causes", new_causes)
    yield from _cause_blocks("Other failures" if diagnosis.broken else "Causes", old_causes)

    if diagnosis.cause and not diagnosis.blame:
        yield from edit_blocks(diagnosis.cause.edits, diagnosis.cause.more_edits)
    yield _run_facts(diagnosis)
    yield Blank()
    yield from _finding_blocks(diagnosis.findings)
    if diagnosis.blame:
        yield from _blame_blocks(diagnosis.blame)
    next_step = _next_step(diagnosis)
    if next_step:
        yield Line(f"Next: {next_step}")


def proposal_blocks(proposals: Proposals) -> Iterator[Block]:
    """Yield each proposal, with its diff if it has one."""
    if not proposals.proposals:
        yield Line(f"Run {proposals.run} has no failure that an edit of the target could mend.")
        return
    for proposal in proposals.proposals:
        yield Heading(f"{proposal.id}: {proposal.action}")
        yield Blank()
        yield _proposal_facts(proposal)
        if proposal.diff:
            yield Blank()
            yield CodeBlock(proposal.diff, "diff")
        yield Blank()
    yield Line("Nothing was changed. `gatewright patch-template ID` writes one up.")


def patch_template_blocks(run_id: str, proposal: Proposal) -> Iterator[Block]:
    """Yield a Markdown document on one proposal, for a person or a coding agent to fill in."""
    yield Heading(f"{proposal.id}: ", proposal.action, level=1)
    reason = code(proposal.reason, _TEMPLATE_REASON_CHARACTERS)
    yield Line("In run ", code(run_id), trusted(", "), proposal.cause, trusted(": "), reason)
    yield Line(bold("Cases:"), " ", *_code_list(proposal.cases))
    yield Line(bold("Surface:"), " ", code(proposal.surface))

    yield Heading("Files to edit, the likeliest first")
    files = [Line(code(file.path), trusted(": "), _why_listed(file)) for file in proposal.files]
    yield Bullets(files, "number", is_limited=False)

    yield Heading("Change")
    yield Line(trusted("Why it fails: _fill in_"))
    yield Line(trusted("What changes, and why that is general: _fill in_"))
    if proposal.diff:
        yield CodeBlock(proposal.diff, "diff")

    yield Heading("Risks")
    yield Bullets(proposal.risks, is_limited=False)
    yield Heading("Validation")
    yield CodeBlock("\n".join(proposal.validation), "sh")
    yield Heading("Acceptance")
    yield Bullets(proposal.acceptance, "checkbox", is_limited=False)


def _title(diagnosis: Diagnosis) -> Heading:
    title = f"Diagnosis of {diagnosis.target} on {diagnosis.eval}"
    if diagnosis.verdict is None:
        return Heading(title)
    return Heading(title, Span(f" (gate {diagnosis.gate}: "), state(diagnosis.verdict), Span(")"))


def _is_measured(diagnosis: Diagnosis) -> bool:
    return diagnosis.summary.unknown < diagnosis.summary.trials


def _why_nothing_broke(diagnosis: Diagnosis) -> str:
    if not diagnosis.causes:
        return "Every trial passed."
    if diagnosis.against:
        return f"No case is worse than in {diagnosis.against}."
    return "It has no baseline."


def _cause_blocks(title: str, causes: Sequence[Cause]) -> Iterator[Block]:
    if not causes:
        return
    yield Heading(title)
    for cause in causes[:_MOST_CAUSES]:
        yield Line(f"{excerpt(cause.summary)}: {listed(cause.cases)}", indent=2)
        # The reasons of the cases that broke have been shown with those cases.
        if not cause.is_new:
            yield Line(dim("such as "), excerpt(cause.example.reason), indent=4)
    yield Blank()


def _run_facts(diagnosis: Diagnosis) -> Facts:
    step = diagnosis.weakest_step
    weakest = f"{step.name}, in {counted(step.failures, 'failed trial')}" if step else None
    if diagnosis.score:
        score = figures.describe_difference(diagnosis.score)
    else:
        score = figures.describe_score(diagnosis.summary)
    return Facts(
        {
            "surfaces": figures.describe_drift(diagnosis.surfaces),
            "weakest": weakest,
            "score": score,
            "measured": f"{figures.describe_coverage(diagnosis.summary)} ({diagnosis.source})",
            "run": f"{diagnosis.run} (a smoke run)" if diagnosis.smoke else diagnosis.run,
        }
    )


def _finding_blocks(findings: Sequence[Finding]) -> Iterator[Block]:
    for finding in findings:
        label = finding.verdict
        message = excerpt(finding.message, _FINDING_CHARACTERS)
        yield Line(Span(f"{label}: ", colour_of(label) or "dim"), message, indent=2)
    if findings:
        yield Blank()


def _blame_blocks(blame: Blame) -> Iterator[Block]:
    yield Line(bold("Blame: "), blame.message)
    yield from edit_blocks([edit for edit in blame.edits if edit.lines])
    rows = []
    for reversal in blame.reversals:
        change = figures.format_change(reversal.score) if reversal.score else ""
        together = f", together with {listed(reversal.together)}" if reversal.together else ""
        rows.append((reversal.surface, reversal.state, change, reversal.note + together))
    if rows:
        yield Table(("reverted", "result", "score", ""), rows)
    if blame.trials:
        spent = f"{counted(blame.trials, 'trial')} of {listed(blame.cases)}"
        if blame.suspects > len(rows):
            spent += f", to search {counted(blame.suspects, 'edit')}"
        yield Line(spent, indent=2)
    yield Blank()


def _next_step(diagnosis: Diagnosis) -> str | None:
    drift = diagnosis.surfaces
    changed_surfaces = [*drift.added, *drift.removed, *drift.edited] if drift else []
    has_several = len(changed_surfaces) > 1 or (diagnosis.cause and diagnosis.cause.command)
    if diagnosis.broken and has_several and not diagnosis.blame:
        return "gatewright diagnose --blame, to find the edit at fault"
    if diagnosis.causes and _is_measured(diagnosis):
        return "gatewright propose"
    return None


def _proposal_facts(proposal: Proposal) -> Facts:
    return Facts(
        {
            "cause": f"{excerpt(proposal.cause)}: {excerpt(proposal.reason)}",
            "cases": listed(proposal.cases, _MOST_CASES_NAMED),
            "files": [f"{file.path} ({_why_listed(file)})" for file in proposal.files],
            "risks": proposal.risks,
            "validate": proposal.validation,
            "accept": proposal.acceptance,
            "no diff": proposal.no_diff or None,
        }
    )


def _why_listed(file: TargetFile) -> str:
    return "; ".join(file.why) or file.surface


def _code_list(names: Sequence[str]) -> Iterator[Span]:
    """Yield the names as code, with commas between them."""
    for index, name in enumerate(names):
        if index > 0:
            yield trusted(", ")
        yield code(name)
