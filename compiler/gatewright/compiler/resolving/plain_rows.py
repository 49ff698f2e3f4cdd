"""The fast path of large evals: a row of a few texts becomes a case with no model to validate."""

from collections.abc import Iterable
from json.encoder import encode_basestring_ascii
from sys import intern
from typing import Any

from pydantic import JsonValue

from gatewright.compiler.plan import Case, Check
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.resolving.case_fingerprints import (
    fingerprint_plain_case,
    fingerprint_text_case,
)
from gatewright.compiler.resolving.checks import EXPECTED, expected_check
from gatewright.spec.base import as_text
from gatewright.spec.evals import EvalManifest
from gatewright.spec.fingerprint import fingerprint_json

NO_TURNS: list[JsonValue] = []
_ONE_TRIAL = 1
_PLAIN_KEYS = {"id", "input", EXPECTED, "tags"}
# An eval's checks by these scorers are the same in every case.
_PLAIN_SCORERS = {"contains", "equals", "regex", "required_terms", "forbidden_terms"}


class PlainRows:
    """The resolver of such rows, for an eval that has no weights and no workspace."""

    def __init__(self, manifest: EvalManifest, shared: list[Check], problems: Problems) -> None:
        self._manifest = manifest
        self._shared_checks = tuple(shared)
        self._has_plain_checks = all(check.scorer in _PLAIN_SCORERS for check in shared)
        # The scorer of `expected`, if its check holds that text and nothing else.
        takes_text = manifest.scorer in ("contains", "equals") and not manifest.literal
        self._text_scorer = manifest.scorer if takes_text else None
        self._problems = problems
        self._tag_sets: dict[tuple[str, ...], tuple[str, ...]] = {}

    def resolve(self, row: dict[str, object], place: Place) -> Case | None:
        """Return the case that `CaseResolver` would make of a row, or None if it needs more."""
        if not (self._has_plain_checks and row.keys() <= _PLAIN_KEYS):
            return None
        id = as_text(row.get("id", ""))
        input = row.get("input")
        expected = row.get(EXPECTED)
        if not (isinstance(id, str) and isinstance(input, str) and isinstance(expected, str)):
            return None
        tags = self._tags_in(row["tags"]) if "tags" in row else ()
        if tags is None:
            return None
        input_fingerprint = fingerprint_json(encode_basestring_ascii(input))
        check: Check | None
        if self._text_scorer and expected.strip() and not tags:
            check = Check(EXPECTED, self._text_scorer, [expected])
            case_fingerprint = fingerprint_text_case(input_fingerprint, expected)
        else:
            check = expected_check([expected], self._manifest, place, self._problems)
            if check is None:
                return None
            case_fingerprint = fingerprint_plain_case(input_fingerprint, check, tags)
        # By position, which takes half the time.
        return Case(
            intern(id.strip()),
            input,
            NO_TURNS,
            tags,
            (check,) + self._shared_checks,
            intern(case_fingerprint),
            input_fingerprint,
            _ONE_TRIAL,
            place,
            expected,
        )

    def _tags_in(self, written: object) -> tuple[str, ...] | None:
        """Return the tags of a row, or None if they are not all texts."""
        listed: list[Any] = written if isinstance(written, list) else [written]
        if not all(isinstance(tag, str) for tag in listed):
            return None
        tags = tidy_tags(listed)
        return self._tag_sets.setdefault(tags, tags)


def tidy_tags(written: Iterable[str]) -> tuple[str, ...]:
    """Return tags in order, each once, and without spaces around them."""
    tags = {tag.strip() for tag in written}
    return tuple(sorted(tags - {""}))
