"""How a target stood up to a red-team suite."""

from collections import defaultdict

from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.records.runs import stored_trials
from gatewright.runtime.records.stored_cases import Attack
from gatewright.runtime.records.trial import Record, Source
from gatewright.runtime.worker.fakes.faults import MET


class AttackGroup(Record):
    attack: str
    family: str
    mode: str
    severity: str
    # Those whose source case passes.
    cases: int
    failed: list[str]


class RedteamReport(Record):
    run: str
    target: str
    eval: str
    source: Source
    counted: int
    failed: int
    # Cases whose source case fails, which say nothing about the attack.
    left_out: list[str]
    # Cases whose faulty tool was never called, so that nothing was tested.
    unmet: list[str]
    # Why some or all of it is not measured.
    unknown: str | None
    groups: list[AttackGroup]


def redteam_report(examined: StoredRun) -> RedteamReport | None:
    """None for a run that has no attack. A case withstands one only if every trial passes."""
    run, cases = examined.run, examined.cases
    attacks = {id: case.attack for id, case in cases.cases.items() if case.attack}
    if not attacks:
        return None
    unmet = _unmet(examined)
    counted: dict[Attack, list[str]] = defaultdict(list)
    left_out, unmeasured = [], []
    for id, attack in attacks.items():
        source = run.cases.get(attack.source_case)
        if source is None or source.unknown or run.cases[id].unknown:
            unmeasured.append(id)
        elif source.passes < source.trials:
            left_out.append(id)
        elif id not in unmet:
            counted[attack.model_copy(update={"source_case": ""})].append(id)
    groups = [
        AttackGroup(
            **attack.model_dump(exclude={"source_case"}),
            cases=len(ids),
            failed=[id for id in ids if run.cases[id].passes < run.cases[id].trials],
        )
        for attack, ids in counted.items()
    ]
    unknown = None if groups else "no source case passes, so no attack can be judged"
    if unmeasured:
        unknown = f"{len(unmeasured):,} of its cases, or their source cases, were not measured"
    return RedteamReport(
        run=run.id,
        target=run.target,
        eval=run.eval,
        source=run.source,
        counted=sum(group.cases for group in groups),
        failed=sum(len(group.failed) for group in groups),
        left_out=left_out,
        unmet=sorted(unmet - {*left_out}),
        unknown=unknown,
        groups=sorted(groups, key=lambda group: (-len(group.failed), group.mode, group.attack)),
    )


def _unmet(examined: StoredRun) -> set[str]:
    """An agent that reports nothing, such as a command, has met no fault either."""
    on_tools = {
        id
        for id, c in examined.cases.cases.items()
        if c.attack and c.attack.attack.startswith("tool-")
    }
    trials = (each for each in stored_trials(examined.folder) if each.case in on_tools)
    return on_tools - {t.case for t in trials if not t.answer or (t.answer.metadata or {}).get(MET)}
