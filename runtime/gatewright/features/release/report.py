"""Reports of `check`, `status`, `promote` and `assurance`."""

from collections.abc import Iterator

from gatewright.features.baselines.report import diff_lines
from gatewright.features.release.assurance import Assurance
from gatewright.features.release.promotion import Promotion
from gatewright.output import figures
from gatewright.output import markdown_text as markdown
from gatewright.output.blocks import Blank, Block
from gatewright.output.lines import facts, line, table, word
from gatewright.output.markdown_text import code, prose
from gatewright.output.text import excerpt


def promotion_lines(found: Promotion) -> Iterator[Block]:
    if found.baseline:
        yield from diff_lines(found.baseline)
        return
    yield (line((f"Run {found.run} is not promoted", "bold")))
    yield Blank()
    for each in found.refusals:
        yield line("  ", word(each.verdict), ": ", excerpt(each.message, 1000))


def assurance_lines(pack: Assurance) -> Iterator[Block]:
    yield (line((f"Assurance of {pack.target}: ", "bold"), word(pack.readiness)))
    yield Blank()
    rows = [(each.id, each.readiness, excerpt(each.detail, 200)) for each in pack.controls]
    yield from (table([("control", "state", ""), *rows]))
    yield Blank()
    for label, texts in (("risks", pack.residual_risks), ("next", pack.next_actions)):
        yield from facts((label * (n == 0), text) for n, text in enumerate(texts))
    yield Blank()
    yield (line("  ", pack.notice))


def assurance_report(pack: Assurance) -> str:
    commit = code(pack.commit or "none") + " and uncommitted changes" * pack.uncommitted_changes
    about = [
        f"**Run:** {code(pack.run)}, of {code(pack.target)} on {code(pack.eval)} ({pack.source})",
        f"**Commit:** {commit}",
        f"**Score:** {figures.score(pack.summary)}; {figures.coverage(pack.summary)}",
    ]
    controls = [(each.id, each.readiness, prose(each.detail)) for each in pack.controls]
    surfaces = [
        (
            code(e.surface),
            code(e.fingerprint),
            "yes" * e.changed,
            "" if e.calls is None else f"{e.calls:,}",
        )
        for e in pack.surfaces
    ]
    sections = {
        "Controls": markdown.table(("Control", "State", "Evidence"), controls),
        "Against the baseline": _comparison(pack),
        "Red team": _redteam(pack),
        "Surfaces exposed": markdown.table(
            ("Surface", "Fingerprint", "Changed", "Calls"), surfaces
        ),
        "Residual risks": markdown.bullets([*map(prose, pack.residual_risks)]),
        "Next actions": markdown.bullets([*map(prose, pack.next_actions)]) or "None.",
        "Evidence": markdown.table(
            ("File", "SHA-256"), [(n, code(d)) for n, d in pack.files.items()]
        )
        + "\n\nTo verify it, run `gatewright assurance verify` on this folder.",
    }
    head = [
        f"# Assurance of {code(pack.target)}: {pack.readiness}",
        pack.notice,
        markdown.bullets(about),
    ]
    return (
        "\n\n".join([*head, *(f"## {title}\n\n{text}" for title, text in sections.items())]) + "\n"
    )


def _comparison(pack: Assurance) -> str:
    if (found := pack.comparison) is None:
        return "There is none."
    rows = [(e.measure, figures.difference(e)) for e in found.differences if e.change is not None]
    regressed = ", ".join(map(code, found.regressed[:50])) or "none"
    told = f"Against {code(found.against)}: {found.verdict}. Regressed: {regressed}."
    return f"{told}\n\n{markdown.table(('Measure', 'Before → after'), rows)}"


def _redteam(pack: Assurance) -> str:
    if (found := pack.redteam) is None:
        return "There is no run."
    rows = [
        (code(g.attack), code(g.severity), f"{len(g.failed):,} of {g.cases:,}")
        for g in found.groups
    ]
    told = f"In run {code(found.run)}, {found.failed:,} of {found.counted:,} attacks succeeded."
    return f"{told}\n\n{markdown.table(('Attack', 'Severity', 'Succeeded'), rows)}"
