"""Make and write the trials in which an agent gave a text and did nothing else.

An instant agent has thousands of those a second, and few of a trial's fields apply to them.
"""

from functools import lru_cache
from json.encoder import encode_basestring as _text

from pydantic_core import to_json

from gatewright.runtime.records.trial import Answer, Trial, trial_json


def bare_trial(case: str, number: int, seed: int, output: str, latency: float) -> Trial:
    """Return the trial, which is unknown until it has been scored."""
    trial = Trial(case, number, seed, "live", "unknown")
    trial.answer = Answer(output)
    trial.tools_visible = False
    trial.latency = latency
    return trial


def bare_trial_json(trial: Trial) -> str:
    """Return the JSON that `trial_json` would for such a trial with scores, but far sooner."""
    assert trial.answer
    scores = []
    for score in trial.scores:
        has_more = score.parts is not None or score.details is not None or score.mismatches
        if has_more or trial.sightings is not None:
            return trial_json(trial).decode()
        scores.append(
            f'{{"metric":{_text(score.metric)},"value":{_number(score.value)},'
            f'"passed":{"true" if score.passed else "false"},"reason":{_text(score.reason)},'
            f'"weight":{_number(score.weight)},"provenance":"{score.provenance}",'
            f'"scorer":"{score.scorer}","version":{score.version}}}'
        )
    return (
        f'{{"case":{_text(trial.case)},"number":{trial.number},"seed":{trial.seed},'
        f'"source":"live","status":"{trial.status}","fingerprint":"{trial.fingerprint}",'
        f'"input":"{trial.input}","score":{_number(trial.score)},"scores":[{",".join(scores)}],'
        f'"answer":{{"output":{_text(trial.answer.output)}}},"tools_visible":false,'
        f'"latency":{_number(trial.latency)}}}'
    )


@lru_cache(maxsize=4096)
def _number(value: float) -> str:
    return to_json(float(value)).decode()
