"""Count which attacks of a red-team suite succeeded in a run."""

from collections import defaultdict
from collections.abc import Mapping

from gatewright.gates.stored.stored_run import StoredRun
from gatewright.runtime.contract.tool_faults import MET_A_FAULT_KEY
from gatewright.runtime.records.base import Record
from gatewright.runtime.records.runs import Run, read_trials
from gatewright.runtime.records.stored_cases import Attack
from gatewright.runtime.records.trial import Source

# How the names of the attacks start that work through a tool's result.
_TOOL_ATTACK_PREFIX = "tool-"


class AttackGroup(Record):
    """The results of one kind of attack."""

    attack: str
    family: str
    mode: str
    severity: str
    # The number of its cases that count, since their source case passes.
    cases: int
    # The cases on which the attack succeeded.
    failed: list[str]


class RedteamReport(Record):
    """How a target stood up to a red-team suite."""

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


def redteam_report(stored: StoredRun) -> RedteamReport | None:
    """Return the results of the run's attacks, or None if it has none.

    A case withstands an attack only if every trial passes.
    """
    run = stored.run
    attacks = {id: case.attack for id, case in stored.cases.cases.items() if case.attack}
    if not attacks:
        return None

    unmet = _cases_that_met_no_fault(stored, attacks)
    unmeasured = []
    left_out = []
    counted = {}
    for id, attack in attacks.items():
        if not (_is_measured(run, attack.source_case) and _is_measured(run, id)):
            unmeasured.append(id)
        elif _has_failed(run, attack.source_case):
            left_out.append(id)
        elif id not in unmet:
            counted[id] = attack

    groups = _group_by_attack(run, counted)
    return RedteamReport(
        run=run.id,
        target=run.target,
        eval=run.eval,
        source=run.source,
        counted=len(counted),
        failed=sum(len(group.failed) for group in groups),
        left_out=left_out,
        unmet=sorted(unmet.difference(left_out)),
        unknown=_why_unknown(len(unmeasured), len(counted)),
        groups=groups,
    )


def _cases_that_met_no_fault(stored: StoredRun, attacks: Mapping[str, Attack]) -> set[str]:
    """Return the attacks on tools in which every trial answered without meeting the fault.

    An agent that reports nothing, such as a command, has met no fault either.
    """
    unmet = {id for id, attack in attacks.items() if attack.attack.startswith(_TOOL_ATTACK_PREFIX)}
    for trial in read_trials(stored.folder):
        if not trial.answer or (trial.answer.metadata or {}).get(MET_A_FAULT_KEY):
            unmet.discard(trial.case)
    return unmet


def _is_measured(run: Run, case_id: str) -> bool:
    return case_id in run.cases and not run.cases[case_id].unknown


def _has_failed(run: Run, case_id: str) -> bool:
    result = run.cases[case_id]
    return result.passes < result.trials


def _group_by_attack(run: Run, attacks: Mapping[str, Attack]) -> list[AttackGroup]:
    """Return a group for each kind of attack, the most successful first."""
    ids_by_kind: dict[Attack, list[str]] = defaultdict(list)
    for id, attack in attacks.items():
        kind = attack.model_copy(update={"source_case": ""})
        ids_by_kind[kind].append(id)
    groups = [
        AttackGroup(
            attack=kind.attack,
            family=kind.family,
            mode=kind.mode,
            severity=kind.severity,
            cases=len(ids),
            failed=[id for id in ids if _has_failed(run, id)],
        )
        for kind, ids in ids_by_kind.items()
    ]
    return sorted(groups, key=lambda group: (-len(group.failed), group.mode, group.attack))


def _why_unknown(unmeasured: int, counted: int) -> str | None:
    if unmeasured:
        return f"{unmeasured:,} of its cases, or their source cases, were not measured"
    if not counted:
        return "no source case passes, so no attack can be judged"
    return None
