"""What a reviewer reads on GitHub: the summary of a check, and the text of a baseline refresh."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gatewright.gates.comparing.comparison import Drift
from gatewright.gates.refreshing.diff import BaselineDiff
from gatewright.gates.verdict import CaseChange, GateResult, Inspection, Preflight, Verdicts, worst
from gatewright.output import figures
from gatewright.output.markdown_text import alert, bullets, code, fenced, fitted, prose, table
from gatewright.output.text import printable
from gatewright.runtime.records.results import Summary
from gatewright.runtime.records.runs import Spent
from gatewright.spec.diagnostics import counted

_ICONS = {"fail": "❌", "unknown": "❔", "inconclusive": "⚠️", "pass": "✅"}
_TITLES = {"schedule": "Scheduled gates", "manual": "Manual gates"}
_MOST_GATES = 150
_MOST_CASES = 20


def summary(verdicts: Verdicts, most_bytes: int) -> str:
    results = sorted(verdicts.gates, key=lambda result: list(_ICONS).index(result.verdict))
    skips = [f"{code(each.id)}: {prose(each.reason)}" for each in verdicts.skipped]
    blocks = [
        _headline(verdicts),
        *_alerts(verdicts),
        _overview(results),
        *map(_inspection, verdicts.inspections),
        skips and f"**Not run**\n\n{bullets(skips)}",
        *map(_section, results),
    ]
    rest = "More did not fit. The artifact `gatewright-verdicts` has it all."
    return fitted((block for block in blocks if block), most_bytes, rest)


def _headline(verdicts: Verdicts) -> str:
    title = _TITLES.get(verdicts.trigger or "", "Eval gates")
    if not (verdicts.gates or verdicts.inspections):
        return f"## {title}: none had to run"
    verdict = verdicts.blocking or worst(result.verdict for result in verdicts.gates)
    return f"## {_ICONS[verdict]} {title}: {verdict}"


def _alerts(verdicts: Verdicts) -> Iterator[str]:
    standings = verdicts.preflights

    def lowered(each: Preflight) -> str:
        return prose("; ".join(each.lowered) or "its new baseline replaces the base commit's")

    refused = [f"{code(s.id)}: {lowered(s)}" for s in standings if s.lowered and not s.accepted]
    yield alert("CAUTION", "This change lowers the bar, and gives no reason", refused)
    accepted = [
        f"{code(s.id)}: {lowered(s)}. **Reason:** {code(s.accepted, 600)}"
        for s in standings
        if s.accepted
    ]
    yield alert("WARNING", "This change accepts a lower bar. Review the reason", accepted)
    recordings = [
        f"{code(s.id)}: {prose('; '.join(s.recordings.describe('recording')))}"
        for s in standings
        if s.recordings
    ]
    yield alert("WARNING", "Recordings changed. A replay believes them, so review them", recordings)
    owed = [f"{code(s.id)}: {prose(figures.owed(s))}" for s in standings if s.owed]
    owed += [prose(figures.unrun(each)) for each in verdicts.inspections if each.owed]
    yield alert("IMPORTANT", "A live eval is owed", owed)


def _overview(results: Sequence[GateResult]) -> str:
    rows = [
        (
            code(result.id),
            f"{_ICONS[result.verdict]} {result.verdict}" + " (new gate)" * result.is_new,
            figures.score_change(result.baseline, result.summary) if result.summary else "",
            _change(result),
            f"{result.trials:,}",
            _spent(result),
            result.source or "static",
        )
        for result in results[:_MOST_GATES]
    ]
    header = "Gate", "Verdict", "Score", "Change (95% interval)", "Trials", "Cost", "Source"
    rest = Counter(result.verdict for result in results[_MOST_GATES:])
    more = ", ".join(f"{count:,} {verdict}" for verdict, count in rest.items())
    return table(header, rows) + (f"\n\nFurther gates: {more}." if more else "")


def _change(result: GateResult) -> str:
    if found := result.evidence:
        return f"{found.change:+.3f} ({found.low:+.3f} to {found.high:+.3f})"
    change = _difference(result.baseline, result.summary)
    return change and f"{change} (deterministic)"


def _difference(before: Summary | None, after: Summary | None) -> str:
    if not (before and after) or before.score is None or after.score is None:
        return ""
    return f"{after.score - before.score:+.3f}"


def _spent(result: GateResult) -> str:
    def words(spent: Spent) -> str:
        cost = "unknown" if spent.cost is None else figures.number(spent.cost)
        return cost + (f" ({spent.tokens:,} tokens)" if spent.tokens else "")

    others = {**result.helpers_spent, "control": result.control.spent if result.control else None}
    parts = [f"{prose(who)} {words(spent)}" for who, spent in others.items() if spent]
    return "; ".join([words(result.spent), *parts]) if result.spent else ""


def _section(result: GateResult) -> str:
    points = [f"**{figures.label(each)}:** {prose(each.message)}" for each in result.findings]
    if control := result.control:
        score = (
            f" (the base commit scores {figures.share(control.summary.score)})"
            if control.summary
            else ""
        )
        points.append(f"**control:** {prose(control.message)}{score}")
    if result.surfaces is not None:
        points.append(f"**surfaces:** {_drift(result.surfaces)}")
    if result.summary:
        points.append(f"**measured:** {figures.coverage(result.summary)}")
    if result.prefix:
        points.append(f"**prefix:** {prose(str(result.prefix))}")
    if result.behaviour and (weakest := figures.weakest(result.behaviour)):
        points.append(f"**weakest step:** {prose(weakest)}")
    parts = [bullets(points), _cases(result.cases)]
    if result.behaviour and result.behaviour.nodes:
        header, *rows = figures.node_rows(result.behaviour)
        parts.append(table([each.title() for each in header], [(code(id), *r) for id, *r in rows]))
    if result.command:
        parts += [
            "To repeat it, with the base merged in:",
            fenced(printable(result.command[:500]), "sh"),
        ]
    body = "\n\n".join(filter(None, parts))
    title = f"### {_ICONS[result.verdict]} {code(result.id)}: {result.verdict}"
    if result.verdict != "pass":
        return f"{title}\n\n{body}"
    return f"{title}\n\n<details><summary>Details</summary>\n\n{body}\n\n</details>"


def _inspection(found: Inspection) -> str:
    title = f"### {_ICONS[found.verdict]} {found.id.title()}: {found.verdict}"
    points = [f"**{each.severity}:** {prose(figures.problem(each))}" for each in found.problems]
    return f"{title}\n\n{figures.findings(found)} (static)\n\n{bullets(points)}".rstrip()


def _drift(drift: Drift) -> str:
    parts = [f"{code(name)} {what}" for what, names in drift for name in names]
    more = f", and {len(parts) - 20:,} more" if len(parts) > 20 else ""
    return ", ".join(parts[:20]) + more or "unchanged"


def _cases(cases: Sequence[CaseChange]) -> str:
    rows = [
        (
            code(case.id),
            case.change,
            figures.movement(case),
            *(
                "" if text is None else code(text)
                for text in (case.input, case.output, case.reason)
            ),
        )
        for case in cases[:_MOST_CASES]
    ]
    rest = Counter(case.change for case in cases[_MOST_CASES:])
    more = ", ".join(f"{count:,} {change}" for change, count in rest.items())
    header = "Case", "Change", "Passes", "Input", "Output", "Reason"
    return table(header, rows) + (f"\n\nFurther cases: {more}." if more else "")


def refresh_summary(diffs: Sequence[BaselineDiff], most_bytes: int) -> str:
    changed = [diff for diff in diffs if diff.changed]
    rows = [
        (
            code(diff.id),
            figures.score_change(diff.before, diff.after) if diff.after else "unknown",
            _difference(diff.before, diff.after) if diff.changed else "unchanged",
            f"{diff.trials:,}",
            diff.source or "",
            "" if diff.surfaces is None else _drift(diff.surfaces),
        )
        for diff in sorted(diffs, key=lambda diff: not diff.changed)[:_MOST_GATES]
    ]
    accepted = [f"{code(d.id)}: {code(d.accepted, 600)}" for d in changed if d.accepted]
    blocks = [
        f"## Baseline refresh: {len(changed):,} of {counted(len(diffs), 'baseline')} changed",
        alert("WARNING", "This change accepts a lower bar. Review the reason", accepted),
        table(("Gate", "Score", "Change", "Trials", "Source", "Surfaces"), rows),
        "The check of a pull request that a workflow opened waits for a writer's approval. It "
        "fails if a baseline is worse and no reason was given." * bool(changed),
        *(f"### {code(diff.id)}\n\n{_cases(diff.cases)}" for diff in changed if diff.cases),
    ]
    return fitted(blocks, most_bytes, "More did not fit. The changed files have it all.")
