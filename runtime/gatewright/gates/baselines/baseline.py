"""The committed baseline: its format, and reading and writing it."""

import hashlib
import io
import json
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Literal, Self
from weakref import WeakValueDictionary

from pydantic import Field, ValidationError, model_validator

from gatewright.compiler.repository.files import write_atomically
from gatewright.gates.baselines.held import Held
from gatewright.gates.baselines.recordings import CaseRecordings
from gatewright.gates.baselines.references import Reference
from gatewright.runtime.records.base import Record, SparseRecord
from gatewright.runtime.records.long_json import Batched, lazy_dump
from gatewright.runtime.records.long_json_reader import read_long
from gatewright.runtime.records.results import Results
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, NotMeasured

FORMAT = 1
# How many levels of a member get a line for each entry, where that is not one.
_LEVELS_SPREAD = {"locks": 3, "held": 2}
# The long members, which come last.
_LAST_MEMBERS = ("locks", "cases", "held", "recordings")
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=lambda long: _normalised(long.whole()))


class Acceptance(SparseRecord):
    """A statement that a lower bar is intended. It holds for one change only."""

    left_out_at_default = ("target_edits", "loosened")

    reason: str = Field(min_length=1)
    replaces: str = Field(description="Fingerprint of the base commit's rules and baseline.")
    accepts: str = Field(description="Fingerprint of the rules and baseline that replace them.")
    target_edits: list[str] = Field(
        [],
        description="Fingerprints of the accepted edits of the target, such as a lower price.",
    )
    loosened: list[str] | None = Field(
        None,
        description="The keys of a statistical gate that the change loosened. Release 0.1.0 did "
        "not record them.",
    )


class Prefix(Record):
    """The size of a target's prompts and preloaded skills."""

    tokens: int = Field(ge=0)
    method: str = Field(description="`estimate`, or `tokenizer:` and a fingerprint of its file.")

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens (static, {self.method})"


class Baseline(Results):
    """What a gate's target did on every case of its eval."""

    left_out_at_default = (*Results.left_out_at_default, "additions", "held", "recordings")

    format: Literal[1]
    gate: str
    acceptance: Acceptance | None = None
    prefix: Prefix | None = Field(None, description="Only where `max_prefix_growth` uses it.")
    additions: list[list[str]] = Field(
        [],
        description="The cases that each refresh added, oldest first. Only where the gate has "
        "floors or ceilings, which those must not dilute.",
    )
    held: Held | None = Field(
        None,
        description="Earlier results that still set the bar, after a refresh that was neither "
        "accepted nor proven better.",
    )
    recordings: dict[str, CaseRecordings] = Field(
        {}, description="For an incremental gate: the cases whose trials it can replay."
    )

    @model_validator(mode="after")
    def _check_held(self) -> Self:
        if self.held:
            self.held.check_against(self)
        return self

    @property
    def mean_reference(self) -> Reference:
        """Return what the mean and the limits on change are held to."""
        return self.held.mean_reference(self) if self.held else Reference.of(self)

    @property
    def case_reference(self) -> Reference:
        """Return what single cases are held to."""
        return self.held.case_reference(self) if self.held else Reference.of(self)

    @property
    def held_prefix(self) -> Prefix | None:
        """Return the prefix that `max_prefix_growth` is held to."""
        if self.prefix and self.held and self.held.prefix is not None:
            return Prefix(tokens=self.held.prefix, method=self.prefix.method)
        return self.prefix

    def with_held(self, held: Held | None) -> Self:
        """Return the same latest results with other held ones, or with none."""
        return self.model_copy(update={"held": held})

    def with_recordings(self, recordings: dict[str, CaseRecordings]) -> Self:
        """Return the same baseline with other recordings of its trials, or with none."""
        return self.model_copy(update={"recordings": recordings})

    def with_acceptance(self, acceptance: Acceptance | None) -> Self:
        """Return the same baseline with another acceptance, or with none."""
        return self.model_copy(update={"acceptance": acceptance})


# By the hash of their files. A checkout and its base commit mostly have the same one.
_in_use: WeakValueDictionary[bytes, Baseline] = WeakValueDictionary()


class ForeignBaseline(BadInput):
    """The file is sound, but of a newer format or no baseline at all. It must not be replaced."""


def additions_after(old: Baseline, case_ids: Collection[str]) -> list[list[str]]:
    """Return the `additions` of a baseline that follows `old`, and has these cases."""
    additions = [[id for id in added if id in case_ids] for added in old.additions]
    additions.append(sorted(id for id in case_ids if id not in old.cases))
    return [added for added in additions if 0 < len(added) < len(case_ids)]


def missing_baseline_message(gate_id: str) -> str:
    """Return the message that says how to record a gate's first baseline."""
    return f"there is no baseline: record one with `gatewright baseline update {gate_id}`"


def read_baseline(file: Path) -> Baseline | None:
    """Return the baseline in a file, or None if there is no such file."""
    if not file.exists():
        return None
    return parse_baseline(file.read_bytes(), file)


def require_baseline(file: Path) -> Baseline:
    """Return the baseline in a file. Raise NotMeasured if there is no such file."""
    baseline = read_baseline(file)
    if baseline is None:
        raise NotMeasured(missing_baseline_message(file.stem))
    return baseline


def read_replaceable_baseline(file: Path) -> Baseline | None:
    """Return the baseline in a file, or None if it is absent or damaged.

    Raise ForeignBaseline for a file that must not be replaced.
    """
    try:
        return read_baseline(file)
    except ForeignBaseline:
        raise
    except BadInput:
        return None


def parse_baseline(content: bytes, file: Path) -> Baseline:
    """Return the baseline that `content` holds. Raise BadInput, located in `file`, if none."""
    digest = hashlib.sha256(content).digest()
    without_mark = io.BytesIO(content.removeprefix(BOM_UTF8))
    baseline = _in_use.get(digest) or read_long(without_mark, Baseline)
    if baseline is None:
        baseline = _parse_at_once(content, file)
    _in_use[digest] = baseline
    cases = baseline.cases.values()
    if not cases or any(case.unknown or not case.trials for case in cases):
        raise _damaged("it does not measure every case", Location(file))
    return baseline


def write_baseline(baseline: Baseline, file: Path) -> None:
    """Write a baseline to its file."""
    write_atomically(file, baseline_text(baseline).encode())


def baseline_text(baseline: Baseline) -> str:
    """Return sorted JSON with one case, surface or package a line, so that diffs are plain."""
    document = _normalised(lazy_dump(baseline, mode="python", exclude_defaults=True))
    assert isinstance(document, dict)
    keys = ["format", *sorted(document.keys() - {"format", *_LAST_MEMBERS})]
    keys += [key for key in _LAST_MEMBERS if key in document]
    members = [_member_text(key, document[key], _LEVELS_SPREAD.get(key, 1)) for key in keys]
    return "{\n" + ",\n".join(members) + "\n}\n"


def _parse_at_once(content: bytes, file: Path) -> Baseline:
    document = _parse_json(content, file)
    _refuse_foreign(document, file)
    try:
        return Baseline.model_validate(document)
    except ValidationError as error:
        first_error = error.errors()[0]
        key_path = ".".join(map(str, first_error["loc"])) or "the file"
        raise _damaged(f"{key_path}: {first_error['msg']}", Location(file)) from None


def _parse_json(content: bytes, file: Path) -> object:
    try:
        return json.loads(content.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1]
        problem = "it has a merge conflict" if line.startswith("<<<<<<<") else error.msg
        raise _damaged(problem, Location(file, error.lineno, error.colno, 1, line)) from None
    except (ValueError, RecursionError):
        raise _damaged("it is not JSON in UTF-8", Location(file)) from None


def _refuse_foreign(document: object, file: Path) -> None:
    """Raise ForeignBaseline if the document is of a newer format, or is something else."""
    members = document if isinstance(document, dict) else {}
    version = members.get("format")
    if isinstance(version, int) and version > FORMAT:
        message = f"the baseline has format {version}, and this Gatewright reads {FORMAT}"
        hint = "upgrade Gatewright"
        raise ForeignBaseline(Diagnostic(Code.BAD_BASELINE, message, hint, Location(file)))
    if document and "format" not in members and "gate" not in members:
        message = "this file is no baseline"
        hint = "move it away, or give the gate another id"
        raise ForeignBaseline(Diagnostic(Code.FOREIGN_FILE, message, hint, Location(file)))


def _damaged(problem: str, location: Location) -> BadInput:
    command = f"gatewright baseline update {location.file.stem}"
    message = f"cannot read the baseline: {problem}"
    hint = f"restore it from git, or record it again with `{command}`"
    return BadInput(Diagnostic(Code.BAD_BASELINE, message, hint, location))


def _member_text(key: str, value: object, levels: int, indent: str = "  ") -> str:
    """Return a member. A mapping gets a line for each of its entries, down to so many levels."""
    lines = (
        _member_text(name, entry, levels - 1, f"{indent}  ") for name, entry in _entries(value)
    )
    entries = ",\n".join(lines) if levels else ""
    if not entries:
        return f"{indent}{_json(key)}: {_json(value)}"
    return f"{indent}{_json(key)}: {{\n{entries}\n{indent}}}"


def _entries(value: object) -> Iterator[tuple[str, object]]:
    """Yield the entries of a mapping, in order. Any other value has none."""
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, Batched) and isinstance(value.entries, Mapping):
        for batch in value.batches(sort_keys=True):
            yield from _entries(_normalised(batch))


def _json(value: object) -> str:
    return _ENCODER.encode(value)


def _normalised(value: object) -> object:
    """Return the value with its keys in order, and whole numbers without a decimal point."""
    if isinstance(value, dict):
        return {key: _normalised(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_normalised(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value
