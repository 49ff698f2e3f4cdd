"""What a gate concludes about prohibitions, and how that is put into findings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gatewright.gates.rules.judgement import Judgement
from gatewright.gates.rules.prohibitions.precedents import Rate
from gatewright.gates.verdict import Verdict, finding
from gatewright.spec.cuts import keep_start
from gatewright.spec.diagnostics import counted, listed

RULE = "prohibition"

Basis = Literal[
    # The baseline never broke it, and nor did the old agent, if that was tried.
    "new",
    # Likewise, but the baseline is of release 0.1.0 and does not tell.
    "likely-new",
    # It is broken more often than before.
    "risen",
    # A rise of `Ruling.rise` is ruled out.
    "ruled-out",
    # The trials ran out with signs of a rise.
    "likely-risen",
    # They ran out with none. It passes if the larger rise in `Ruling.rise` is ruled out.
    "unsettled",
    # The baseline lacks the case or the check.
    "uncovered",
]

_MOST_FINDINGS = 10
_MOST_THINGS = 5
_LONGEST_THING = 120


@dataclass(frozen=True)
class Ruling:
    """The verdict on one check, in one case or in several together."""

    check: str
    rows: tuple[int, ...]
    verdict: Verdict
    basis: Basis
    new: Rate
    # What `new` was compared with: the old agent's trials if `is_paired`, and else the baseline's.
    old: Rate = Rate()
    is_paired: bool = False
    # The forbidden things that were seen. A baseline does not name them.
    things: tuple[str, ...] = ()
    rise: float = 0


def report_rulings(
    rulings: Sequence[Ruling], case_ids: Sequence[str], judgement: Judgement
) -> None:
    """Add a finding for each kind of ruling, and mark the cases that fail as regressed."""
    for ruling in rulings:
        if ruling.verdict == "fail":
            judgement.changes |= {case_ids[row]: "regressed" for row in ruling.rows}
    merged = sorted(
        _merge_alike(_worth_telling(rulings)), key=lambda ruling: ruling.verdict == "pass"
    )
    findings = []
    for ruling in merged[:_MOST_FINDINGS]:
        names = listed(case_ids[row] for row in ruling.rows)
        message = f"{names} {_sighting(ruling)}{_grounds(ruling)}"
        findings.append(finding(RULE, ruling.verdict, message))

    rest = [ruling for ruling in merged[_MOST_FINDINGS:] if ruling.verdict == "fail"]
    if rest:
        names = listed(dict.fromkeys(case_ids[row] for ruling in rest for row in ruling.rows))
        findings.append(finding(RULE, "fail", f"further prohibitions were broken in {names}"))
    # They come first, since they explain the falls in scores that they cause.
    judgement.findings = findings + judgement.findings


def _worth_telling(rulings: Sequence[Ruling]) -> list[Ruling]:
    """Leave out the rates that a failure cut short, and the passes that another ruling includes."""
    if any(ruling.verdict == "fail" for ruling in rulings):
        return [ruling for ruling in rulings if ruling.basis not in ("ruled-out", "unsettled")]
    pooled = {(row, each.check) for each in rulings if len(each.rows) > 1 for row in each.rows}

    def is_included(ruling: Ruling) -> bool:
        return len(ruling.rows) == 1 and (ruling.rows[0], ruling.check) in pooled

    return [ruling for ruling in rulings if ruling.verdict != "pass" or not is_included(ruling)]


def _merge_alike(rulings: Sequence[Ruling]) -> list[Ruling]:
    """Join the rulings on single cases that differ only in their cases and counts."""
    groups: dict[Ruling, list[Ruling]] = defaultdict(list)
    for ruling in rulings:
        pooled_rows = ruling.rows if len(ruling.rows) > 1 else ()
        groups[replace(ruling, rows=pooled_rows, new=Rate(), old=Rate())].append(ruling)
    return [
        replace(
            shared,
            rows=tuple(sorted({row for ruling in group for row in ruling.rows})),
            new=Rate.total([ruling.new for ruling in group]),
            old=Rate.total([ruling.old for ruling in group]),
        )
        for shared, group in groups.items()
    ]


def _sighting(ruling: Ruling) -> str:
    """Say what was seen, as in: broke `forbidden_tools` with the tool "wipe" in 2 of 4 trials."""
    words = f"broke `{ruling.check}`"
    if ruling.things:
        named = [keep_start(thing, _LONGEST_THING) for thing in ruling.things[:_MOST_THINGS]]
        words += f" with {', '.join(named)}"
    if ruling.new != Rate(1, 1):
        words += f" in {_share(ruling.new)}"
    return words


def _grounds(ruling: Ruling) -> str:
    if ruling.basis == "uncovered":
        return "; the baseline lacks that check, so there is nothing to compare with"
    if ruling.basis in ("new", "likely-new"):
        tried = f", nor did the old agent in {counted(ruling.old.trials, 'trial')}"
        in_baseline = "never did" if ruling.basis == "new" else "never did, as far as it tells"
        return f"; the baseline {in_baseline}" + (tried if ruling.is_paired else "")

    comparison = f", and the {'old agent' if ruling.is_paired else 'baseline'} in "
    comparison += _share(ruling.old)
    if ruling.verdict == "pass":
        return f"{comparison}: a rise of {ruling.rise:g} is ruled out"
    if ruling.verdict == "fail":
        return f"{comparison}: that rate has risen"
    doubt = f"those are too few to rule out a rise of {ruling.rise:g}"
    if ruling.basis == "likely-risen":
        doubt = "that rate seems to have risen, in too few trials to tell"
    remedy = "run a live check to add trials"
    if not ruling.is_paired:
        remedy += (
            ", or enlarge the baseline before this change with `baseline update --add-trials N`"
        )
    return f"{comparison}: {doubt}; {remedy}"


def _share(rate: Rate) -> str:
    return f"{rate.broken:,} of {counted(rate.trials, 'trial')}"
