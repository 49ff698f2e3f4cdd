"""Holding finished results to their prohibitions, with no further trial.

That is how a deterministic gate judges them, and how any gate judges a refreshed baseline.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gatewright.gates.comparing.comparison import case_fingerprints
from gatewright.gates.rules.prohibitions.precedents import Precedents, Rate
from gatewright.gates.rules.prohibitions.rulings import Ruling
from gatewright.gates.rules.replays import is_replay
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.sightings import Prohibition, sightings_of
from gatewright.spec.gate import GateManifest


def rule_on_results(rules: GateManifest, baseline: Results, results: Results) -> list[Ruling]:
    """Return a ruling on each prohibition that is newly broken, or broken more often."""
    compared = _compared_sightings(baseline, results)
    rulings = [ruling for ruling in compared if not ruling.old.broken]
    broken_before = [ruling for ruling in compared if ruling.old.broken]
    if not broken_before:
        return rulings
    precedents = _precedents(baseline, results)
    cases = list(results.cases.values())
    if rules.deterministic:
        return rulings + list(_exact_rises(broken_before, precedents, cases))
    # Imported late, since scipy takes longer than many a deterministic gate.
    from gatewright.gates.rules.prohibitions.rate_watches import rises_at_one_look

    sighted = [Prohibition(ruling.rows[0], ruling.check) for ruling in broken_before]
    rises = rises_at_one_look(rules, sighted, precedents, cases)
    # A refreshed baseline may only have met noise, but a replay holds no new luck.
    return rulings + [rise for rise in rises if rise.verdict == "fail" or is_replay(results)]


def with_overlooked(rulings: Sequence[Ruling], baseline: Results, run: Results) -> list[Ruling]:
    """Add the new sightings in trials that a sequential test did not read.

    Those were run for another bar, or beside an old agent that then proved unfit.
    """
    ruled = {(row, ruling.check) for ruling in rulings for row in ruling.rows}
    overlooked = [
        ruling
        for ruling in _compared_sightings(baseline, run)
        if ruling.basis == "new" and (ruling.rows[0], ruling.check) not in ruled
    ]
    return [*rulings, *overlooked]


def _exact_rises(
    rulings: Sequence[Ruling], precedents: Precedents, cases: Sequence[CaseResult]
) -> Iterator[Ruling]:
    """Yield the rulings that stand where what was measured is taken as the truth."""
    for ruling in rulings:
        prohibition = Prohibition(ruling.rows[0], ruling.check)
        is_in_doubt = not precedents.surely_broke(prohibition)
        if ruling.new.exceeds(ruling.old):
            yield ruling
        elif is_in_doubt and precedents.has_fallen(prohibition, cases[prohibition.row]):
            yield replace(ruling, basis="likely-new")


def _compared_sightings(baseline: Results, results: Results) -> list[Ruling]:
    """Return a ruling on each broken prohibition, which takes any precedent to have risen."""
    sightings = list(_sightings(results))
    if not sightings:
        return []
    precedents = _precedents(baseline, results)
    rulings = []
    for sighting in sightings:
        prohibition = Prohibition(sighting.rows[0], sighting.check)
        if not precedents.covers(prohibition):
            rulings.append(replace(sighting, verdict="pass", basis="uncovered"))
        elif precedents.rate(prohibition).broken:
            rulings.append(replace(sighting, basis="risen", old=precedents.rate(prohibition)))
        else:
            rulings.append(sighting)
    return rulings


def _precedents(baseline: Results, results: Results) -> Precedents:
    return Precedents.of(baseline, case_fingerprints(results), results.scorers)


def _sightings(results: Results) -> Iterator[Ruling]:
    """Yield each prohibition that the results break, with the ruling that it gets if it is new."""
    things = results.behaviour.sightings if isinstance(results, Run) else {}
    for row, (case_id, case) in enumerate(results.cases.items()):
        for check, count in sightings_of(case).items():
            # A trial that was not measured may have been seen to break it.
            rate = Rate(count, max(case.measured, count))
            seen = tuple(things.get(case_id, {}).get(check, ()))
            yield Ruling(check, (row,), "fail", "new", rate, things=seen)
