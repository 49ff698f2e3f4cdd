"""The scorer that calls a function of the user's own."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from gatewright.compiler.plan import Case
from gatewright.runtime.interface.grading import Provenance
from gatewright.runtime.records.trial import Answer, Trial
from gatewright.runtime.scoring.scorers.base import Deferred, Grade, Services
from gatewright.runtime.scoring.scorers.visibility import Sight, shown_by
from gatewright.spec.base import VARIABLE_PATTERN, as_list

Value = Annotated[float, Field(ge=0, le=1)]


class ScorerResult(BaseModel):
    """What a scorer of your own returns: this, as a mapping or a Grade; or a bool; or a number."""

    model_config = ConfigDict(extra="forbid", strict=True)

    value: Value | None = Field(None, description="More is better. By default, 1 if it passed.")
    passed: bool | None = Field(
        None, description="By default, whether `value` reaches `pass_mark`."
    )
    reason: str = Field("", description="Why. Reports show it for a trial that fails.")
    parts: dict[Annotated[str, Field(pattern=VARIABLE_PATTERN)], "ScorerResult | bool | Value"] = (
        Field({}, description="Further metrics, reported as `METRIC.PART`.")
    )
    details: JsonValue = Field(None, description="Stored with the score.")
    provenance: Provenance = Field("heuristic", description="Who made the judgement.")


def bare_reason(entrypoint: str, value: float) -> str:
    """For a scorer that gives none."""
    return f"`{entrypoint}` gave {value:g}"


@dataclass(frozen=True)
class Custom:
    config: dict[str, Any]
    version = 1

    def grade(self, answer: Answer, trial: Trial) -> Deferred:
        return partial(self._called, answer, trial)

    async def _called(self, answer: Answer, trial: Trial, services: Services, case: Case) -> Grade:
        told = {
            key: getattr(answer, key)
            for key in ("output", "structured_output", "evidence", "route", "trace", "metadata")
        }
        told |= {
            "trajectory": [asdict(event) for event in trial.trajectory or ()],
            "exchanges": [asdict(each) for each in trial.exchanges or ()],
            "usage": asdict(trial.usage),
            "used": asdict(answer.used) if answer.used else {},
            "latency": trial.latency,
            "tools_visible": Sight.TOOL_CALLS in shown_by(trial),
        }
        about: dict[str, Any] = {
            key: getattr(case, key) for key in ("id", "input", "turns", "tags")
        }
        about |= {"expected": as_list(case.expected), "metadata": case.metadata or {}}
        task = {"task": "grade", "settings": {}, **self.config, "trial": told, "case": about}
        return self._grade(await services.run_scorer(task))

    def _grade(self, returned: object) -> Grade:
        key = "passed" if isinstance(returned, bool) else "value"
        try:
            written = returned if isinstance(returned, dict | ScorerResult) else {key: returned}
            result = ScorerResult.model_validate(written)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"its `{first['loc'][0]}` is wrong: {first['msg']}") from None
        if result.value is None and result.passed is None:
            raise ValueError("it returned neither a value nor whether the trial passed")
        value = float(bool(result.passed)) if result.value is None else result.value
        passed = (
            value >= self.config.get("pass_mark", 1) if result.passed is None else result.passed
        )
        reason = result.reason or bare_reason(self.config["entrypoint"], value)
        parts = {name: self._grade(part) for name, part in result.parts.items()}
        return Grade(value, passed, reason, parts, result.details, result.provenance)
