"""Read rows of `{query, should_trigger}` as cases that check whether a skill is used."""

import re
from dataclasses import dataclass
from pathlib import Path

from gatewright.compiler.loading.case_fields import CASE_KEYS, is_case_key
from gatewright.compiler.problems import KeyPath, Problems
from gatewright.compiler.readers.source import Document
from gatewright.compiler.repository.paths import folders_upwards
from gatewright.spec.base import as_list, as_text
from gatewright.spec.diagnostics import Code
from gatewright.spec.triggers import SKILL_TRIGGER

SHOULD_TRIGGER = "should_trigger"
QUERY_KEYS = ("query", "prompt", "task", "input")
# A row with one of these keys has something else to be judged by.
CHECK_KEYS = frozenset(["expected", "checks", "expected_calls", "rubric", "dialogue"])
_CRITERIA_KEYS = ("expected_output", "assertions", "expectations")
_SKILL_KEYS = ("skill", "skill_name")
_NAME_LINE = re.compile(r"""^name: *["']?([\w.-]+)["']?\s*$""", re.MULTILINE)
_TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "no", "n", "0"], False),
}


def is_trigger_row(row: Document) -> bool:
    """Return whether a row says if a skill should be used."""
    return isinstance(row.value, dict) and SHOULD_TRIGGER in row.value


def can_be_judged(task: Document) -> bool:
    """Return whether a task of an `evals.json` has criteria or checks, and so is no trigger."""
    assert isinstance(task.value, dict)
    return any(task.value.get(key) for key in (*CHECK_KEYS, *_CRITERIA_KEYS))


def is_plain_case(row: Document) -> bool:
    """Return whether a row among triggers is none, and not one that lacks `should_trigger`."""
    if not isinstance(row.value, dict):
        return True
    return SHOULD_TRIGGER not in row.value and "query" not in row.value


def unwrapped(rows: list[Document]) -> list[Document]:
    """Return the rows that a lone mapping, such as `{"queries": [...]}`, lists triggers in."""
    if len(rows) != 1 or not isinstance(rows[0].value, dict):
        return rows
    place = rows[0].place
    for key, listed in rows[0].value.items():
        if isinstance(listed, list) and key not in CASE_KEYS and key != "evals":
            inner = [Document(item, place / key / index) for index, item in enumerate(listed)]
            if any(map(is_trigger_row, inner)):
                return inner
    return rows


def skill_of(rows: list[Document], folder: Path, repository: Path) -> str | None:
    """Return the skill whose folder holds some rows, or else one that their file names for all."""
    for each in folders_upwards(folder, repository):
        file = each / "SKILL.md"
        if file.is_file() and each != repository:
            return each.name
        # A checkout's own folder may have any name.
        name = _NAME_LINE.search(file.read_text("utf-8", "replace")) if file.is_file() else None
        if name:
            return name[1]
    if len(rows) != 1 or not isinstance(rows[0].value, dict):
        return None
    names = (as_text(rows[0].value.get(key)) for key in _SKILL_KEYS)
    return next((name for name in names if isinstance(name, str) and name), None)


@dataclass(frozen=True)
class TriggerReader:
    """The reader of one eval's trigger rows."""

    # The skill of the rows that name none. None stands for the target's only skill.
    skill: str | None
    problems: Problems

    def read_renamed(self, row: Document) -> Document:
        """Return a case that `fields` made, as a trigger if its metadata has all that it checks."""
        case = row.value
        if not isinstance(case, dict) or not CHECK_KEYS.isdisjoint(case):
            return row
        metadata = case.get("metadata")
        if not isinstance(metadata, dict) or SHOULD_TRIGGER not in metadata:
            return row
        return self.read(Document(metadata | case | {"metadata": {}}, row.place))

    def read(self, row: Document) -> Document:
        """Return the row as a case: its query is the input, and its other keys are metadata."""
        assert isinstance(row.value, dict)
        rest = {key: value for key, value in row.value.items() if value is not None}
        check: dict[str, object] = {SHOULD_TRIGGER: self._truth(rest.pop(SHOULD_TRIGGER, ""), row)}
        skills = [rest.pop(key) for key in _SKILL_KEYS if key in rest]
        check["skill"] = skills[0] if skills else self.skill

        query_key = next((key for key in QUERY_KEYS if str(rest.get(key, "")).strip()), "query")
        query = rest.pop(query_key, "")
        if not str(query).strip() and not rest.get("turns"):
            hint = "add what the agent is to be asked"
            self.problems.error(Code.MISSING_KEY, row.place, "the row has no `query`", hint)

        case = {key: rest.pop(key) for key in list(rest) if is_case_key(key, rest[key])}
        case["input"] = query or None
        checks = as_list(case.get("checks"))
        case["checks"] = [*checks, {SKILL_TRIGGER: check}]
        metadata = case.get("metadata", {})
        if isinstance(metadata, dict):
            case["metadata"] = rest | metadata

        origins: dict[KeyPath, KeyPath] = {("metadata", key): (key,) for key in rest}
        origins["input",] = (query_key,)
        origins["checks", len(checks), SKILL_TRIGGER] = ()
        place = row.place.rerouted(origins)
        if not query:
            self.problems.explain(place / "input")
        return Document(case, place)

    def _truth(self, written: object, row: Document) -> bool:
        truth = _TRUTHS.get(str(as_text(written)).strip().casefold())
        if truth is None:
            message = f"`{SHOULD_TRIGGER}` must say whether the skill is to be used"
            place = row.place / SHOULD_TRIGGER
            self.problems.error(Code.BAD_VALUE, place, message, "write `true` or `false`")
        return bool(truth)
