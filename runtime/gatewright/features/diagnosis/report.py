"""Reports of a diagnosis and of proposals."""

from collections.abc import Iterator

from gatewright.features.diagnosis.blame import Blame
from gatewright.features.diagnosis.diagnose import Diagnosis
from gatewright.features.diagnosis.proposals import Proposal, Proposals
from gatewright.output import figures
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import STYLES, facts, line, table, word
from gatewright.output.markdown_text import code, fenced, prose
from gatewright.output.text import excerpt
from gatewright.spec.diagnostics import counted, listed

_MOST_CAUSES = 10


def diagnosis_lines(found: Diagnosis) -> Iterator[Block]:
    verdict = (f" (gate {found.gate}: ", word(found.verdict), ")") if found.verdict else ()
    yield (line((f"Diagnosis of {found.target} on {found.eval}", "bold"), *verdict))
    yield Blank()
    yield from figures.case_lines(found.broken)
    is_measured = found.summary.unknown < found.summary.trials
    if is_measured and not found.broken:
        told = (
            f"No case is worse than in {found.against}." if found.against else "It has no baseline."
        )
        yield (line("  ", told if found.causes else "Every trial passed."))
        yield Blank()
    for is_new, title in (
        (True, "Causes"),
        (False, "Other failures" if found.broken else "Causes"),
    ):
        causes = [each for each in found.causes if each.is_new == is_new]
        yield from [line((title, "bold"))] if causes else []
        for each in causes[:_MOST_CAUSES]:
            yield line(f"  {excerpt(each.summary)}: {listed(each.cases)}")
            if not is_new:
                yield line(("    such as ", "dim"), excerpt(each.example.reason))
        yield from [Blank()] if causes else []

    step = found.weakest_step
    weakest = f"{step.name}, in {counted(step.failures, 'failed trial')}" if step else None
    yield from facts(
        {
            "surfaces": figures.drift(found.surfaces),
            "weakest": weakest,
            "score": figures.difference(found.score)
            if found.score
            else figures.score(found.summary),
            "measured": f"{figures.coverage(found.summary)} ({found.source})",
            "run": found.run + " (a smoke run)" * found.smoke,
        }.items()
    )
    yield Blank()
    for finding in found.findings:
        label = figures.label(finding)
        yield line("  ", (f"{label}: ", STYLES.get(label, "dim")), excerpt(finding.message, 1000))
    yield from [Blank()] if found.findings else []
    changed = sum(len(names) for _, names in found.surfaces or ())
    if found.blame:
        yield from _blame_lines(found.blame)
    if found.broken and changed > 1 and not found.blame:
        yield line("Next: gatewright diagnose --blame, to find the surface at fault")
    elif found.causes and is_measured:
        yield line("Next: gatewright propose")


def _blame_lines(blame: Blame) -> Iterator[Block]:
    yield line(("Blame: ", "bold"), blame.message)
    rows = [
        (each.surface, each.state, figures.change(each.score) if each.score else "", each.note)
        for each in blame.reversals
    ]
    if rows:
        yield from table([("reverted", "result", "score", ""), *rows])
        yield line(f"  {counted(blame.trials, 'trial')} of {listed(blame.cases)}")
    yield Blank()


def proposal_lines(found: Proposals) -> Iterator[Block]:
    if not found.proposals:
        yield line(f"Run {found.run} has no failure that an edit of the target could mend.")
    for each in found.proposals:
        yield (line((f"{each.id}: {each.action}", "bold")))
        yield Blank()
        lists = {
            "cause": [f"{excerpt(each.cause)}: {excerpt(each.reason)}"],
            "cases": [listed(each.cases, 10)],
            "files": [
                f"{file.path} ({'; '.join(file.why) or file.surface})" for file in each.files
            ],
            "risks": each.risks,
            "validate": each.validation,
            "accept": each.acceptance,
            "no diff": [*filter(None, [each.no_diff])],
        }
        for label, texts in lists.items():
            yield from facts((label * (n == 0), text) for n, text in enumerate(texts))
        if each.diff:
            yield Blank()
            yield from (line("  ", text) for text in each.diff.splitlines())
        yield Blank()
    if found.proposals:
        yield line("Nothing was changed. `gatewright patch-template ID` writes one up.")


def patch_template(run: str, proposal: Proposal) -> str:
    """For a person or a coding agent to fill in."""
    files = [f"{code(f.path)}: {prose('; '.join(f.why) or f.surface)}" for f in proposal.files]
    cases = ", ".join(map(code, proposal.cases))
    parts = [
        f"# {proposal.id}: {prose(proposal.action)}",
        f"In run {code(run)}, {prose(proposal.cause)}: {code(proposal.reason, 600)}",
        f"**Cases:** {cases}\n\n**Surface:** {code(proposal.surface)}",
        "## Files to edit, the likeliest first",
        "\n".join(f"{n}. {text}" for n, text in enumerate(files, 1)),
        "## Change",
        "Why it fails: _fill in_\n\nWhat changes, and why that is general: _fill in_",
        *([fenced(proposal.diff, "diff")] if proposal.diff else []),
        "## Risks",
        "\n".join(f"- {prose(risk)}" for risk in proposal.risks),
        "## Validation",
        fenced("\n".join(proposal.validation), "sh"),
        "## Acceptance",
        "\n".join(f"- [ ] {prose(check)}" for check in proposal.acceptance),
    ]
    return "\n\n".join(parts) + "\n"
