"""Resolve an Eval manifest: its cases, their checks and weights, and its splits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from pydantic import JsonValue

from gatewright.compiler.case_files import read_rows
from gatewright.compiler.checks import EXPECTED, expected_check, metadata_checks, written_checks
from gatewright.compiler.load import Declared
from gatewright.compiler.paths import Paths
from gatewright.compiler.plan import Case, Check, Eval
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.source import Document
from gatewright.compiler.validate import validate
from gatewright.spec.base import as_list
from gatewright.spec.cases import CaseEntry, Checks
from gatewright.spec.diagnostics import Code, closest, counted, suggest
from gatewright.spec.evals import FULL_SPLIT, EvalManifest, TagSplit
from gatewright.spec.fingerprint import fingerprint

_METRICS = {EXPECTED, *Checks.model_fields}
_LONGEST_ID = 200
_BY_METRIC = attrgetter("metric")


def resolve_eval(declared: Declared[EvalManifest]) -> Eval | None:
    """The eval, or None when its cases are in no state to be referred to."""
    manifest, place, paths = declared.manifest, declared.place, declared.paths
    problems = paths.problems
    shared = list(written_checks(manifest.checks, place / "checks", paths))
    _check_weights(manifest.weights, place / "weights", problems)
    read = read_rows(declared)
    if read is None:
        return None
    rows, file = read
    if not rows:
        message = f"eval `{manifest.id}` has no case"
        hint = "add a case, such as `{input: ..., expected: ...}`"
        problems.error(Code.EMPTY_EVAL, place / "cases", message, hint)
        return None

    resolver = _CaseResolver(declared, shared, paths.beside(file) if file else paths)
    cases = _with_ids([case for row in rows if (case := resolver.resolve(row))], problems)
    for name, places in resolver.unread.items():
        message = f"`{name}` is not checked: no scorer reads it ({counted(len(places), 'case')})"
        hint = "state what matters under `checks`, or remove it"
        problems.warning(Code.NOT_CHECKED, places[0].key_location, message, hint)
    if len(cases) < len(rows):
        return None

    scoring: dict[str, JsonValue] = {
        metric: {
            "scorer": manifest.scorer if metric == EXPECTED else metric,
            "weight": float(manifest.weights.get(metric, 1)),
            "checks": [check.config for check in shared if check.metric == metric],
        }
        for metric in {check.metric for case in cases for check in case.checks}
    }
    return Eval(
        manifest.id, tuple(cases), _splits(declared, cases), scoring, frozenset(paths.named)
    )


@dataclass
class _CaseResolver:
    declared: Declared[EvalManifest]
    shared: list[Check]
    paths: Paths
    unread: dict[str, list[Place]] = field(default_factory=dict)

    def resolve(self, row: Document) -> Case | None:
        place, problems = row.place, self.paths.problems
        entry = validate(row, CaseEntry, "case", problems)
        if entry is None or not isinstance(row.value, dict):
            return None

        turns: list[JsonValue] = [turn.model_dump(exclude_none=True) for turn in entry.turns]
        input = entry.input
        if entry.turns and entry.turns[-1].role == "user" and input is None:
            input = entry.turns[-1].content
        if input is None and not self._explained(place, "input", "turns"):
            hint = "add `input`, or name the field that holds it with the eval's `fields`"
            problems.error(Code.MISSING_KEY, place, "the case has no `input`", hint)

        own = self._own_checks(entry, row.value.get("metadata"), place)
        checks = self._weighted(own + self.shared, entry, place)
        tags = (
            tuple(sorted({tag.strip() for tag in as_list(entry.tags)} - {""})) if entry.tags else ()
        )
        asked = fingerprint(input)
        if turns:
            asked = fingerprint({"input": asked, "turns": turns})
        content = {
            "input": asked,
            "checks": [[check.metric, check.config] for check in sorted(own, key=_BY_METRIC)],
            "weights": entry.weights,
            "rubric": as_list(entry.rubric),
            "tags": tags,
            "metadata": entry.metadata,
        }
        # Empty parts are left out, so that a key added to the format changes no fingerprint.
        mark = fingerprint({k: v for k, v in content.items() if v})
        return Case(
            (entry.id or "").strip(),
            input,
            turns,
            tags,
            checks,
            mark,
            asked,
            entry.min_trials,
            place,
        )

    def _own_checks(self, entry: CaseEntry, metadata: object, place: Place) -> list[Check]:
        scorer = self.declared.manifest.scorer
        expected = expected_check(as_list(entry.expected), scorer, place / "expected", self.paths)
        checks = [expected] if expected else []
        if entry.checks:
            checks += written_checks(entry.checks, place / "checks", self.paths)
        if isinstance(metadata, dict) and metadata:
            named, unread = metadata_checks(metadata, place / "metadata", self.paths)
            checks += named
            for path in unread:
                self.unread.setdefault(str(path[-1]), []).append((place / "metadata").at(path))
        if entry.rubric and (checks or self.shared):
            self.unread.setdefault("rubric", []).append(place / "rubric")
        return checks

    def _weighted(self, checks: list[Check], entry: CaseEntry, place: Place) -> tuple[Check, ...]:
        problems = self.paths.problems
        if not checks:
            if not self._explained(place, "expected", "checks", "metadata"):
                hint = "add a non-empty `expected`, or `checks`"
                if entry.rubric:
                    hint = f"a `rubric` alone is not graded; {hint}"
                elif near := closest(EXPECTED, entry.metadata):
                    hint = f"if `{near}` holds the answer, add `expected: {near}` to `fields`"
                name = f"case `{entry.id}`" if entry.id else "the case"
                problems.error(Code.NO_CHECK, place, f"{name} has no check", hint)
            return ()
        if not (weights := self.declared.manifest.weights | entry.weights):
            return tuple(checks)
        _check_weights(entry.weights, place / "weights", problems)
        checks = [check._replace(weight=weights.get(check.metric, 1)) for check in checks]
        if not any(check.weight for check in checks):
            hint = "give at least one of its checks a weight above 0"
            problems.error(Code.BAD_VALUE, place, "every check of this case weighs 0", hint)
        return tuple(checks)

    def _explained(self, place: Place, *keys: str) -> bool:
        problems = self.paths.problems
        places = [self.declared.place / "checks"] if "checks" in keys else []
        return any(problems.explains_part_of(at) for at in places + [place / key for key in keys])


def _check_weights(weights: Mapping[str, float], place: Place, problems: Problems) -> None:
    for metric in weights.keys() - _METRICS:
        where, message = (place / metric).key_location, f"there is no metric `{metric}`"
        problems.error(Code.DANGLING_REFERENCE, where, message, suggest(metric, _METRICS))


def _with_ids(cases: list[Case], problems: Problems) -> list[Case]:
    """Name the unnamed cases by content, so that their ids do not depend on their order."""
    stems = ["" if case.id else case.input_fingerprint[:10] for case in cases]
    sharing, copies = Counter(stems), Counter[str]()
    first: dict[str, Case] = {}
    named = []
    for case, stem in zip(cases, stems, strict=True):
        if stem:
            id = f"case-{stem}" + (f"-{case.fingerprint[:6]}" if sharing[stem] > 1 else "")
            copies[id] += 1
            case = case._replace(id=id if copies[id] == 1 else f"{id}-{copies[id]}")
        elif len(case.id) > _LONGEST_ID or not case.id.isprintable():
            hint = f"use one line of up to {_LONGEST_ID} printable characters"
            problems.error(Code.BAD_VALUE, case.place / "id", "this is no id", hint)
        if (earlier := first.setdefault(case.id, case)) is not case:
            hint = f"rename one; the first is on line {earlier.place.location.line}"
            message = f"another case has the id `{case.id}`"
            problems.error(Code.DUPLICATE_ID, case.place / "id", message, hint)
        named.append(case)
    return named


def check_tags(cases: Sequence[Case], tags: list[str], place: Place, problems: Problems) -> None:
    """Report each of `tags` that no case has."""
    known = {tag for case in cases for tag in case.tags}
    for index, tag in enumerate(tags):
        if tag not in known:
            hint = suggest(tag, known) if known else "add `tags` to a case"
            problems.error(
                Code.DANGLING_REFERENCE, place / index, f"no case is tagged `{tag}`", hint
            )


def _splits(declared: Declared[EvalManifest], cases: list[Case]) -> dict[str, frozenset[str]]:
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
            splits[name] = frozenset(c.id for c in cases if not set(members).isdisjoint(c.tags))
        else:
            splits[name] = frozenset(members)
            for index, id in enumerate(members):
                if id not in ids:
                    message = f"there is no case `{id}`"
                    problems.error(
                        Code.DANGLING_REFERENCE, place / index, message, suggest(id, ids)
                    )
    return splits
