"""Choose some of an eval's cases."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gatewright.compiler.plan import Case, Eval
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, suggest
from gatewright.spec.evals import FULL_SPLIT


@dataclass(frozen=True)
class Selection:
    """A case must meet every condition. Of several tags or ids it needs one."""

    split: str = FULL_SPLIT
    tags: Sequence[str] = ()
    ids: Sequence[str] = ()
    # Text to find in a case's id or input, ignoring case.
    match: str | None = None
    limit: int | None = None

    def apply(self, eval: Eval) -> list[Case]:
        unknown = [
            *_unknown("split", [self.split], eval.splits, eval),
            *_unknown("tag", self.tags, {tag for case in eval.cases for tag in case.tags}, eval),
            *_unknown("case", self.ids, eval.by_id, eval),
        ]
        if unknown:
            raise BadInput(*unknown)
        cases = [case for case in eval.cases if self._takes(case, eval)][: self.limit]
        if not cases:
            message = f"no case of eval `{eval.id}` meets every condition"
            raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, "drop or widen a filter"))
        return cases

    def _takes(self, case: Case, eval: Eval) -> bool:
        return (
            case.id in eval.splits[self.split]
            and (not self.tags or any(tag in case.tags for tag in self.tags))
            and (not self.ids or case.id in self.ids)
            and (
                not self.match
                or self.match.casefold() in f"{case.id}\n{input_text(case)}".casefold()
            )
        )


def input_text(case: Case) -> str:
    return case.input if isinstance(case.input, str) else json.dumps(case.input, ensure_ascii=False)


def _unknown(
    noun: str, names: Sequence[str], known: Collection[str], eval: Eval
) -> list[Diagnostic]:
    return [
        Diagnostic(
            Code.EMPTY_SELECTION, f"eval `{eval.id}` has no {noun} `{name}`", suggest(name, known)
        )
        for name in names
        if name not in known
    ]
