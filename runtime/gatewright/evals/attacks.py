"""How a target stood up to a red-team suite."""

from collections import defaultdict

from gatewright.runtime.runs import Run
from gatewright.runtime.stored_cases import Attack, Cases
from gatewright.runtime.trial import Record, Source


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
    # Why some or all of it is not measured.
    unknown: str | None
    groups: list[AttackGroup]


def redteam_report(run: Run, cases: Cases) -> RedteamReport | None:
    """None for a run that has no attack. A case withstands one only if every trial passes."""
    attacks = {id: case.attack for id, case in cases.cases.items() if case.attack}
    if not attacks:
        return None
    counted: dict[Attack, list[str]] = defaultdict(list)
    left_out, unmeasured = [], []
    for id, attack in attacks.items():
        source = run.cases.get(attack.source_case)
        if source is None or source.unknown or run.cases[id].unknown:
            unmeasured.append(id)
        elif source.passes < source.trials:
            left_out.append(id)
        else:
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
        unknown=unknown,
        groups=sorted(groups, key=lambda group: (-len(group.failed), group.mode, group.attack)),
    )
