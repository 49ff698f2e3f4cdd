"""The record in which a bar's rules collect their findings."""

from dataclasses import dataclass, field

from gatewright.gates.verdict import Change, Evidence, Finding, Verdict, finding, verdict_of, worst


@dataclass
class Judgement:
    """What the rules of a bar make of some results."""

    evidence: Evidence | None = None
    findings: list[Finding] = field(default_factory=list)
    # How each case that the rules remark on has changed, by its id.
    changes: dict[str, Change] = field(default_factory=dict)
    # The finding that explains a failure in spite of an old baseline's allowance, if any does.
    allowance_caveat: Finding | None = None

    @property
    def verdict(self) -> Verdict:
        """Return the verdict of the worst finding."""
        return verdict_of(self.findings)

    def add(self, rule: str, verdict: Verdict, message: str) -> None:
        """Add a finding."""
        self.findings.append(finding(rule, verdict, message))

    def merge(self, other: "Judgement", preface: str) -> None:
        """Take from a second judgement of the same run whatever is worse than in this one."""
        for candidate in other.findings:
            so_far = verdict_of(known for known in self.findings if known.rule == candidate.rule)
            if worst([candidate.verdict, so_far]) != so_far:
                self.add(candidate.rule, candidate.verdict, f"{preface}, {candidate.message}")
        for case_id, change in other.changes.items():
            if change == "regressed":
                self.changes[case_id] = change
