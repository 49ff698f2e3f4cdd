"""The scorer that calls a function of the user's own, in a worker."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from gatewright.compiler.plan import Case
from gatewright.compiler.resolving.metadata_checks import forbidden_terms, process_rules
from gatewright.runtime.interface.grading import Grade, Provenance
from gatewright.runtime.interface.mismatches import (
    mismatch_of,
)
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.quoting import quote
from gatewright.runtime.scoring.scorers.base import DeferredGrade, Scorer, ScorerServices
from gatewright.runtime.scoring.scorers.process import Process
from gatewright.runtime.scoring.visibility import Observable, shown_by
from gatewright.spec.base import VARIABLE_PATTERN, as_list
from gatewright.spec.registry import SCORER_FILE

_ScoreValue = Annotated[float, Field(ge=0, le=1)]
_PartName = Annotated[str, Field(pattern=VARIABLE_PATTERN)]


class ScorerResult(BaseModel):
    """What a scorer of your own returns: this, as a mapping or a Grade; or a bool; or a number."""

    model_config = ConfigDict(extra="forbid", strict=True)

    value: _ScoreValue | None = Field(
        None, description="More is better. By default, 1 if it passed."
    )
    passed: bool | None = Field(
        None, description="By default, whether `value` reaches `pass_mark`."
    )
    reason: str = Field("", description="Why. Reports show it for a trial that fails.")
    parts: dict[_PartName, "ScorerResult | bool | _ScoreValue"] = Field(
        {}, description="Further metrics, reported as `METRIC.PART`."
    )
    details: JsonValue = Field(None, description="Stored with the score.")
    provenance: Provenance = Field("heuristic", description="Who made the judgement.")
    forbidden: list[str] | None = Field(
        None, description="The forbidden things that it saw. Any fails it, and no gain offsets one."
    )
    expected: JsonValue = Field(None, description="Reports show it beside `actual`, if it fails.")
    actual: JsonValue = Field(None, description="What the scorer found in place of `expected`.")


@dataclass(frozen=True)
class Custom(Scorer):
    """Gives the grade that the function at the check's `entrypoint` returns."""

    config: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> DeferredGrade:
        return partial(self._call_function, answer, trial)

    def must_see(self, case: Case, declared_tools: Collection[str]) -> Iterator[Observable]:
        # A scorer file applies the process rules in the case's metadata. What any other function
        # forbids is not known, so it is given `tools_visible` to decide for itself.
        if self.config["entrypoint"] == SCORER_FILE:
            rules = process_rules(case.metadata or {})
            yield from Process(rules).must_see(case, declared_tools)

    def forbids(self, case: Case) -> bool:
        # Any other function says so itself, in its result.
        if self.config["entrypoint"] != SCORER_FILE:
            return False
        metadata = case.metadata or {}
        return bool(forbidden_terms(metadata)) or Process(process_rules(metadata)).forbids(case)

    def find_forbidden(self, answer: Answer, trial: Trial, case: Case) -> list[str]:
        metadata = case.metadata or {}
        # A scorer file looks for a term as a plain substring, in upper or lower case.
        output = answer.output.lower()
        terms = [term for term in forbidden_terms(metadata) if term.strip().lower() in output]
        steps = Process(process_rules(metadata)).find_forbidden(answer, trial, case)
        return steps + [f"the term {quote(term)}" for term in terms]

    async def _call_function(
        self, answer: Answer, trial: Trial, services: ScorerServices, case: Case
    ) -> Grade:
        task = {
            "task": "grade",
            "settings": {},
            **self.config,
            "trial": _scored_trial_fields(answer, trial),
            "case": _scored_case_fields(case),
        }
        return self._as_grade(await services.run_scorer(task))

    def _as_grade(self, returned: object) -> Grade:
        """Turn what the function returned into a grade, filling in what it left out."""
        result = _read_result(returned)
        if result.value is not None:
            value = result.value
        elif result.passed is not None:
            value = float(result.passed)
        elif result.forbidden is not None:
            value = float(not result.forbidden)
        else:
            raise ValueError("it returned neither a value nor whether the trial passed")
        passed = result.passed
        if passed is None:
            passed = value >= self.config.get("pass_mark", 1)
        reason = result.reason or default_reason(self.config["entrypoint"], value)
        parts = {name: self._as_grade(part) for name, part in result.parts.items()}
        forbidden = result.forbidden and [quote(thing) for thing in result.forbidden]
        passed = passed and not forbidden
        grade = Grade(value, passed, reason, parts, result.details, result.provenance, forbidden)
        if passed or (result.expected is None and result.actual is None):
            return grade
        mismatch = mismatch_of(reason, result.expected, result.actual)
        if result.expected is None:
            mismatch = replace(mismatch, expected=None)
        return grade._replace(reason=str(mismatch), mismatches=[mismatch])


def default_reason(entrypoint: str, value: float) -> str:
    """Return the reason for the grade of a function that gives none."""
    return f"`{entrypoint}` gave {value:g}"


def _scored_trial_fields(answer: Answer, trial: Trial) -> dict[str, Any]:
    """Return the JSON from which the worker builds a `ScoredTrial`."""
    return {
        "output": answer.output,
        "structured_output": answer.structured_output,
        "evidence": answer.evidence,
        "route": answer.route,
        "trace": answer.trace,
        "metadata": answer.metadata,
        "trajectory": [asdict(event) for event in trial.trajectory or ()],
        "exchanges": [asdict(exchange) for exchange in trial.exchanges or ()],
        "usage": asdict(trial.usage),
        "used": asdict(answer.used) if answer.used else {},
        "latency": trial.latency,
        "tools_visible": Observable.TOOL_CALLS in shown_by(trial),
        "changes": [asdict(file) for file in trial.end_state.changes] if trial.end_state else [],
    }


def _scored_case_fields(case: Case) -> dict[str, Any]:
    """Return the JSON from which the worker builds a `ScoredCase`."""
    return {
        "id": case.id,
        "input": case.input,
        "turns": case.turns,
        "tags": case.tags,
        "expected": as_list(case.expected),
        "metadata": case.metadata or {},
    }


def _read_result(returned: object) -> ScorerResult:
    """Read a bool, a number or a mapping. Raise ValueError, naming the field that is wrong."""
    if isinstance(returned, bool):
        returned = {"passed": returned}
    elif not isinstance(returned, dict | ScorerResult):
        returned = {"value": returned}
    try:
        return ScorerResult.model_validate(returned)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"its `{first['loc'][0]}` is wrong: {first['msg']}") from None
