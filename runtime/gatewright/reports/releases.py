"""Reports of `check`, `status`, `promote` and `assurance`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from rich.text import Text

from gatewright.release.assurance import Assurance
from gatewright.release.concerns import Concern
from gatewright.release.promotion import Promotion
from gatewright.release.status import GateStatus
from gatewright.reports import figures, markdown
from gatewright.reports.baselines import diff_lines
from gatewright.reports.lines import STYLES, excerpt, facts, line, shown_path, table, word
from gatewright.reports.markdown import code, prose
from gatewright.spec.readiness import Gravity

_MOST_OF_A_KIND = 20


def concern_lines(found: Sequence[Concern]) -> Iterator[Text]:
    seen: Counter[str] = Counter()
    for each in found:
        seen[each.code] += 1
        if seen[each.code] <= _MOST_OF_A_KIND:
            where = f"{shown_path(at.file)}:{at.line}: " if (at := each.location) else ""
            label = f"{each.severity}[{each.code}]", f"bold {STYLES.get(each.severity, '')}"
            yield line((where, "bold"), label, ": ", excerpt(each.message, 600))
            yield from [line(("  = hint: ", "dim"), each.hint), Text()]
    for name, count in seen.items():
        if count > _MOST_OF_A_KIND:
            yield line(f"{count - _MOST_OF_A_KIND:,} more of {name}; --json lists them all")
    counts = Counter(each.severity for each in found)
    yield line(", ".join(f"{counts[name]:,} {name}" for name in reversed(get_args(Gravity))))


def concern_json(each: Concern) -> dict[str, object]:
    at = each.location
    where = {"file": shown_path(at.file) if at else None, "line": at.line if at else None}
    told = {key: getattr(each, key) for key in ("code", "category", "severity", "message", "hint")}
    return told | where


def status_lines(found: Sequence[GateStatus], steps: Sequence[str]) -> Iterator[Text]:
    def last(each: GateStatus) -> str:
        if (run := each.last_run) is None:
            return "-"
        told = run.verdict or ("smoke" if run.smoke else figures.share(run.score))
        return told if run.is_current else f"{told} (outdated)"

    rows = [
        (
            e.id,
            e.baseline,
            f"{figures.share(e.summary.score)} ({e.source})" if e.summary else "-",
            last(e),
        )
        for e in found
    ]
    yield from table([("gate", "baseline", "score", "last run"), *rows], indent="")
    for each in (each for each in found if each.next_step):
        told = {
            "draft": each.unapproved,
            "stale": "; ".join(each.stale) or None,
            "surfaces": figures.drift(each.surfaces or None),
            "next": each.next_step,
        }
        yield from [Text(), line((each.id, "bold")), *facts(told.items())]
    if steps:
        yield from [Text(), line(("For CI", "bold")), *facts(("next", step) for step in steps)]
    elif not any(each.next_step for each in found):
        yield from [Text(), line("Nothing is left to do.")]


def promotion_lines(found: Promotion) -> Iterator[Text]:
    if found.baseline:
        yield from diff_lines(found.baseline)
        return
    yield from [line((f"Run {found.run} is not promoted", "bold")), Text()]
    for each in found.refusals:
        yield line("  ", word(each.verdict), ": ", excerpt(each.message, 1000))


def assurance_lines(pack: Assurance) -> Iterator[Text]:
    yield from [line((f"Assurance of {pack.target}: ", "bold"), word(pack.readiness)), Text()]
    rows = [(each.id, each.readiness, excerpt(each.detail, 200)) for each in pack.controls]
    yield from [*table([("control", "state", ""), *rows]), Text()]
    for label, texts in (("risks", pack.residual_risks), ("next", pack.next_actions)):
        yield from facts((label * (n == 0), text) for n, text in enumerate(texts))
    yield from [Text(), line("  ", pack.notice)]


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
