"""The resolving of an eval's splits, which are named subsets of its cases."""

from collections.abc import Sequence

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Case
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.resolving.references import report_unknown
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.evals import FULL_SPLIT, EvalManifest, TagSplit


def resolve_splits(
    declared: Declared[EvalManifest], cases: Sequence[Case], all_ids: frozenset[str]
) -> dict[str, frozenset[str]]:
    """Return the case ids of each split. `all_ids` has those of rejected cases too."""
    problems = declared.paths.problems
    ids = frozenset(case.id for case in cases)
    splits = {FULL_SPLIT: ids}
    for name, split in declared.manifest.splits.items():
        place = declared.place / "splits" / name
        members = as_list(split.tags) if isinstance(split, TagSplit) else split
        if name == FULL_SPLIT:
            message = f"`{FULL_SPLIT}` is always every case"
            problems.error(Code.BAD_VALUE, place.key_location, message, "remove or rename it")
        elif not members:
            hint = "list case ids, or write `{tags: [...]}`"
            problems.error(Code.EMPTY_SPLIT, place, f"split `{name}` has no case", hint)
        elif isinstance(split, TagSplit):
            check_tags(cases, members, place / "tags", problems)
            splits[name] = _ids_with_any_tag(cases, set(members))
        else:
            splits[name] = ids.intersection(members)
            for index, id in enumerate(members):
                if id not in all_ids:
                    report_unknown("case", id, ids, place / index, problems)
    return splits


def check_tags(cases: Sequence[Case], tags: list[str], place: Place, problems: Problems) -> None:
    """Report each of `tags` that no case has."""
    known = {tag for case in cases for tag in case.tags}
    for index, tag in enumerate(tags):
        if tag not in known:
            message = f"no case is tagged `{tag}`"
            hint = suggest(tag, known) if known else "add `tags` to a case"
            problems.error(Code.DANGLING_REFERENCE, place / index, message, hint)


def _ids_with_any_tag(cases: Sequence[Case], tags: set[str]) -> frozenset[str]:
    return frozenset(case.id for case in cases if not tags.isdisjoint(case.tags))
