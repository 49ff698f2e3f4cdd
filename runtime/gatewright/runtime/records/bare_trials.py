"""Make and write the trials in which an agent gave a text and did nothing else.

An instant agent has thousands of those a second, and few of a trial's fields apply to them.
"""

from pydantic_core import to_json

from gatewright.runtime.records.trial import Answer, Trial, trial_json


def bare_trial(case: str, number: int, seed: int, output: str, latency: float) -> Trial:
    """Return the trial, which is unknown until it has been scored."""
    trial = Trial(case, number, seed, "live", "unknown")
    trial.answer = Answer(output)
    trial.tools_visible = False
    trial.latency = latency
    return trial


def bare_trial_json(trial: Trial) -> bytes:
    """Return what `trial_json` does for such a trial that has its scores, in half the time."""
    assert trial.answer
    scores = []
    for score in trial.scores:
        has_more = score.parts is not None or score.details is not None
        if has_more or trial.sightings is not None:
            return trial_json(trial)
        scores.append(
            {
                "metric": score.metric,
                "value": float(score.value),
                "passed": score.passed,
                "reason": score.reason,
                "weight": float(score.weight),
                "provenance": score.provenance,
                "scorer": score.scorer,
                "version": score.version,
            }
        )
    fields = {
        "case": trial.case,
        "number": trial.number,
        "seed": trial.seed,
        "source": trial.source,
        "status": trial.status,
        "fingerprint": trial.fingerprint,
        "input": trial.input,
        "score": trial.score,
        "scores": scores,
        "answer": {"output": trial.answer.output},
        "tools_visible": trial.tools_visible,
        "latency": trial.latency,
    }
    return to_json(fields)
