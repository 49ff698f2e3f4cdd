"""The summary of a check, which a reviewer reads on GitHub as a step summary or a comment."""

from collections.abc import Iterator, Sequence

from gatewright.features.gating.phrases import (
    describe_counts,
    describe_owed_eval,
    describe_problem,
    describe_ungated_prose,
)
from gatewright.features.gating.summary_parts import (
    MOST_GATE_ROWS,
    acceptance_alert,
    changed_case_blocks,
    drift_spans,
    format_score_difference,
    further_rows_blocks,
    gate_point,
    message_span,
    reason_span,
)
from gatewright.features.measuring.facts import describe_score_change
from gatewright.gates.verdict import (
    ControlResult,
    GateResult,
    Inspection,
    Preflight,
    Verdict,
    Verdicts,
)
from gatewright.output import figures
from gatewright.output.blocks import (
    Alert,
    Block,
    Bullets,
    CodeBlock,
    Facts,
    Heading,
    Inline,
    Line,
    Section,
    Span,
    Table,
    bold,
    code,
    trusted,
)
from gatewright.output.causes import cause_blocks
from gatewright.output.findings import finding_label
from gatewright.output.incremental import describe_source, replay_facts
from gatewright.output.markdown import SizeLimit, render
from gatewright.output.nodes import describe_weakest_step, node_rows
from gatewright.output.skills import describe_skills
from gatewright.output.text import printable
from gatewright.runtime.records.behaviour import Behaviour
from gatewright.runtime.records.runs import Spent

_ICONS: dict[Verdict, str] = {"fail": "❌", "unknown": "❔", "inconclusive": "⚠️", "pass": "✅"}
_TITLES_BY_TRIGGER = {"schedule": "Scheduled gates", "manual": "Manual gates"}
_WHERE_THE_REST_IS = "More did not fit. The artifact `gatewright-verdicts` has it all."
_COMMAND_CHARACTERS = 500


def render_summary(verdicts: Verdicts, most_bytes: int) -> str:
    """Return the summary as Markdown of at most that size."""
    return render(_summary_blocks(verdicts), SizeLimit(most_bytes, _WHERE_THE_REST_IS))


def _summary_blocks(verdicts: Verdicts) -> Iterator[Block]:
    """Yield what matters most first, since the blocks get their room in this order."""
    results = verdicts.gates_worst_first
    yield Heading(trusted(_headline(verdicts)))
    yield from _lower_bar_alerts(verdicts.preflights)
    yield _recordings_alert(verdicts.preflights)
    yield _owed_eval_alert(verdicts)
    yield Section(_overview_blocks(results))
    for inspection in verdicts.inspections:
        yield _inspection_section(inspection)
    if verdicts.skipped:
        yield _skipped_section(verdicts.skipped)
    for result in results:
        yield _gate_section(result)


def _headline(verdicts: Verdicts) -> str:
    title = _TITLES_BY_TRIGGER.get(verdicts.trigger or "", "Eval gates")
    if not verdicts.gates and not verdicts.inspections:
        return f"{title}: none had to run"
    verdict = verdicts.verdict
    return f"{_icon(verdict, verdicts.blocking is not None)} {title}: {verdict}"


def _icon(verdict: Verdict, blocks: bool) -> str:
    """Return the verdict's icon, which is a mere warning only if the merge may go ahead."""
    return _ICONS["fail" if verdict == "inconclusive" and blocks else verdict]


def _lower_bar_alerts(preflights: Sequence[Preflight]) -> Iterator[Alert]:
    unexplained = []
    accepted = []
    for preflight in preflights:
        ways = "; ".join(preflight.lowered) or "its new baseline replaces the base commit's"
        if preflight.accepted:
            reason = [trusted(". "), bold("Reason:"), trusted(" "), reason_span(preflight.accepted)]
            accepted.append(gate_point(preflight.id, message_span(ways), *reason))
        elif preflight.lowered:
            unexplained.append(gate_point(preflight.id, message_span(ways)))
    yield Alert("CAUTION", "This change lowers the bar, and gives no reason", unexplained)
    yield acceptance_alert(accepted)


def _recordings_alert(preflights: Sequence[Preflight]) -> Alert:
    points = []
    for preflight in preflights:
        if preflight.recordings:
            changes = "; ".join(preflight.recordings.describe("recording"))
            points.append(gate_point(preflight.id, message_span(changes)))
    return Alert("WARNING", "Recordings changed. A replay believes them, so review them", points)


def _owed_eval_alert(verdicts: Verdicts) -> Alert:
    points: list[Inline] = []
    for preflight in verdicts.preflights:
        if preflight.owed:
            points.append(gate_point(preflight.id, message_span(describe_owed_eval(preflight))))
    for inspection in verdicts.inspections:
        if inspection.owed:
            points.append(message_span(describe_ungated_prose(inspection)))
    return Alert("IMPORTANT", "A live eval is owed", points)


def _overview_blocks(results: Sequence[GateResult]) -> Iterator[Block]:
    header = ("Gate", "Verdict", "Score", "Change (95% interval)", "Trials", "Cost", "Source")
    yield Table(header, [_overview_row(result) for result in results[:MOST_GATE_ROWS]])
    yield from further_rows_blocks("gates", [result.verdict for result in results[MOST_GATE_ROWS:]])


def _overview_row(result: GateResult) -> list[Inline]:
    verdict = f"{_icon(result.verdict, result.blocks)} {result.verdict}"
    if result.is_new:
        verdict += " (new gate)"
    scores = describe_score_change(result.before, result.summary) if result.summary else ""
    return [
        code(result.id),
        trusted(verdict),
        trusted(scores),
        trusted(_describe_change(result)),
        trusted(_describe_trials(result)),
        _cost_cell(result),
        trusted(describe_source(result)),
    ]


def _describe_trials(result: GateResult) -> str:
    if result.incremental is None:
        return f"{result.trials:,}"
    return f"{result.trials:,} ({result.incremental.live_trials:,} live)"


def _describe_change(result: GateResult) -> str:
    evidence = result.evidence
    if evidence:
        change = figures.format_interval(evidence.change, evidence.low, evidence.high)
        return f"{change} from the accepted baseline" if result.lowered_results else change
    exact_change = format_score_difference(result.before, result.summary)
    return f"{exact_change} (deterministic)" if exact_change else ""


def _cost_cell(result: GateResult) -> Line:
    """Return what the target spent, and then what each helper and the control did."""
    if result.spent is None:
        return Line()
    others: dict[str, Spent | None] = dict(result.helpers_spent)
    others["control"] = result.control.spent if result.control else None
    spans = [trusted(_describe_cost(result.spent))]
    for name, spent in others.items():
        if spent:
            spans += [trusted("; "), message_span(name), trusted(f" {_describe_cost(spent)}")]
    return Line(*spans)


def _describe_cost(spent: Spent) -> str:
    cost = "unknown" if spent.cost is None else figures.format_number(spent.cost)
    return f"{cost} ({spent.tokens:,} tokens)" if spent.tokens else cost


def _inspection_section(inspection: Inspection) -> Section:
    heading = _verdict_heading(trusted(inspection.id.title()), inspection.verdict)
    counts = Line(trusted(f"{describe_counts(inspection)} (static)"))
    points = [
        _labelled(problem.severity, message_span(describe_problem(problem)))
        for problem in inspection.problems
    ]
    return Section([heading, counts, Bullets(points)])


def _skipped_section(skipped: Sequence[Preflight]) -> Section:
    points = []
    for preflight in skipped:
        spans = [message_span(preflight.reason)]
        if preflight.locks:
            spans += [trusted("; bumps: "), *drift_spans(preflight.locks)]
        points.append(gate_point(preflight.id, *spans))
    return Section([Line(bold("Not run")), Bullets(points)])


def _gate_section(result: GateResult) -> Section:
    heading = _verdict_heading(code(result.id), result.verdict, result.blocks)
    folded_under = "Details" if result.verdict == "pass" else None
    details = Section(_gate_detail_blocks(result), folded_under)
    facts = replay_facts(result)
    given_up = changed_case_blocks(result.given_up)
    return Section([heading, *cause_blocks(result), Facts(facts), *given_up, details])


def _gate_detail_blocks(result: GateResult) -> Iterator[Block]:
    yield Bullets(list(_gate_points(result)))
    yield from changed_case_blocks(result.cases)
    if result.behaviour and result.behaviour.nodes:
        yield _node_table(result.behaviour)
    if result.command and len(result.command) <= _COMMAND_CHARACTERS:
        yield Line(trusted("To repeat it, with the base merged in:"))
        yield CodeBlock(printable(result.command), "sh")


def _gate_points(result: GateResult) -> Iterator[Line]:
    for finding in result.findings:
        yield _labelled(finding_label(finding, result.blocks), message_span(finding.message))
    if result.control_to_report:
        yield _control_point(result.control_to_report)
    if result.locks_to_report:
        yield _labelled("bumps", *drift_spans(result.locks_to_report))
    if result.surfaces is not None and figures.describe_drift(result.surfaces):
        yield _labelled("surfaces", *drift_spans(result.surfaces))
    if result.summary:
        yield _labelled("measured", trusted(figures.describe_coverage(result.summary)))
    for line in describe_skills(result.behaviour) if result.behaviour else ():
        yield _labelled("skill", message_span(line))
    if result.prefix:
        yield _labelled("prefix", message_span(str(result.prefix)))
    weakest_step = describe_weakest_step(result.behaviour) if result.behaviour else None
    if weakest_step:
        yield _labelled("weakest step", message_span(weakest_step))


def _control_point(control: ControlResult) -> Line:
    spans = [message_span(control.message)]
    if control.summary and not control.commit:
        spans.append(
            trusted(f" (the base commit scores {figures.format_share(control.summary.score)})")
        )
    return _labelled("control", *spans)


def _node_table(behaviour: Behaviour) -> Table:
    header, *rows = node_rows(behaviour)
    cells = [[code(node_id), *map(trusted, totals)] for node_id, *totals in rows]
    return Table([title.title() for title in header], cells)


def _verdict_heading(subject: Span, verdict: Verdict, blocks: bool = True) -> Heading:
    icon = _icon(verdict, blocks)
    return Heading(trusted(f"{icon} "), subject, trusted(f": {verdict}"), level=3)


def _labelled(name: str, *spans: Span) -> Line:
    return Line(bold(f"{name}:"), trusted(" "), *spans)
