"""The committed baseline: its format, and reading and writing it."""

import json
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from gatewright.compiler.repository.files import write_atomically
from gatewright.runtime.records.results import Results
from gatewright.runtime.records.trial import Record
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location, NotMeasured

FORMAT = 1


class Acceptance(Record):
    """A statement that a lower bar is intended. It holds for one change only."""

    reason: str = Field(min_length=1)
    replaces: str = Field(description="Fingerprint of the base commit's rules and baseline.")
    accepts: str = Field(description="Fingerprint of the rules and baseline that replace them.")


class Prefix(Record):
    """The size of a target's prompts and preloaded skills."""

    tokens: int = Field(ge=0)
    method: str = Field(description="`estimate`, or `tokenizer:` and a fingerprint of its file.")

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens (static, {self.method})"


class Baseline(Results):
    """What a gate's target did on every case of its eval."""

    format: Literal[1]
    gate: str
    acceptance: Acceptance | None = None
    prefix: Prefix | None = Field(None, description="Only where `max_prefix_growth` uses it.")


class NotOurs(BadInput):
    """The file is sound, but of a newer format or no baseline at all. It must not be replaced."""


def how_to_record(gate: str) -> str:
    return f"there is no baseline: record one with `gatewright baseline update {gate}`"


def require_baseline(file: Path) -> Baseline:
    if (baseline := read_baseline(file)) is None:
        raise NotMeasured(how_to_record(file.stem))
    return baseline


def read_baseline(file: Path) -> Baseline | None:
    """None if there is no such file."""
    return parse_baseline(file.read_bytes(), file) if file.exists() else None


def parse_baseline(content: bytes, file: Path) -> Baseline:
    where = Location(file)
    try:
        text = content.decode("utf-8-sig")
        value = json.loads(text)
        version = value.get("format") if isinstance(value, dict) else None
        if isinstance(version, int) and version > FORMAT:
            message = f"the baseline has format {version}, and this Gatewright reads {FORMAT}"
            raise NotOurs(Diagnostic(Code.BAD_BASELINE, message, "upgrade Gatewright", where))
        if value and not (isinstance(value, dict) and {"format", "gate"} & value.keys()):
            hint = "move it away, or give the gate another id"
            raise NotOurs(Diagnostic(Code.FOREIGN_FILE, "this file is no baseline", hint, where))
        baseline = Baseline.model_validate(value)
        if baseline.cases and all(c.trials and not c.unknown for c in baseline.cases.values()):
            return baseline
        problem = "it does not measure every case"
    except json.JSONDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        where = Location(file, error.lineno, error.colno, 1, line)
        problem = "it has a merge conflict" if line.startswith("<<<<<<<") else error.msg
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
    except (ValueError, RecursionError):
        problem = "it is not JSON in UTF-8"
    hint = f"restore it from git, or record it again with `gatewright baseline update {file.stem}`"
    raise BadInput(
        Diagnostic(Code.BAD_BASELINE, f"cannot read the baseline: {problem}", hint, where)
    )


def baseline_text(baseline: Baseline) -> str:
    """Sorted, with one case or surface a line, so that a diff shows what changed."""
    lines = []
    document = _tidy(baseline.model_dump(exclude_defaults=True))
    assert isinstance(document, dict)
    for key in sorted(document, key=lambda key: (key == "cases", key != "format", key)):
        value = document[key]
        if isinstance(value, dict) and value:
            inner = ",\n".join(f"    {_json(name)}: {_json(value[name])}" for name in value)
            lines.append(f"  {_json(key)}: {{\n{inner}\n  }}")
        else:
            lines.append(f"  {_json(key)}: {_json(value)}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def write_baseline(baseline: Baseline, file: Path) -> None:
    write_atomically(file, baseline_text(baseline).encode())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _tidy(value: object) -> object:
    """Keys in order, and whole numbers without a decimal point."""
    if isinstance(value, dict):
        return {key: _tidy(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_tidy(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
