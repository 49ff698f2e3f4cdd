"""Choose some of an eval's cases."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gatewright.compiler.plan import Case, Eval
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest
from gatewright.spec.evals import FULL_SPLIT


@dataclass(frozen=True)
class Selection:
    """Conditions that a case must all meet. Of several tags or ids it needs one."""

    split: str = FULL_SPLIT
    tags: Sequence[str] = ()
    ids: Sequence[str] = ()
    # Text to find in a case's id or input, ignoring case.
    match: str | None = None
    limit: int | None = None

    def apply(self, eval: Eval) -> list[Case]:
        """Return the chosen cases. Raises BadInput for an unknown name, or if none is chosen."""
        known_tags = {tag for case in eval.cases for tag in case.tags}
        problems = _unknown_names("split", [self.split], eval.splits, eval)
        problems += _unknown_names("tag", self.tags, known_tags, eval)
        problems += _unknown_names("case", self.ids, eval.by_id, eval)
        if problems:
            raise BadInput(*problems)
        cases = list(eval.cases)
        if self.split != FULL_SPLIT or self.tags or self.ids or self.match:
            cases = [case for case in cases if self._takes(case, eval)]
        cases = cases[: self.limit]
        if not cases:
            message = f"no case of eval `{eval.id}` meets every condition"
            raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "drop or widen a filter"))
        return cases

    def _takes(self, case: Case, eval: Eval) -> bool:
        if case.id not in eval.splits[self.split]:
            return False
        if self.tags and not any(tag in case.tags for tag in self.tags):
            return False
        if self.ids and case.id not in self.ids:
            return False
        if self.match:
            from gatewright.runtime.records.stored_cases import input_text

            return self.match.casefold() in f"{case.id}\n{input_text(case)}".casefold()
        return True


def _unknown_names(
    noun: str, names: Sequence[str], known: Collection[str], eval: Eval
) -> list[Diagnostic]:
    problems = []
    for name in names:
        if name not in known:
            message = f"eval `{eval.id}` has no {noun} `{name}`"
            problems.append(Diagnostic(Code.EMPTY_SELECTION, message, suggest(name, known)))
    return problems
