"""Make and write the trials in which an agent gave a text and did nothing else.

An instant agent has thousands of those a second, and few of a trial's fields apply to them.
"""

from collections.abc import Iterable
from functools import lru_cache
from json.encoder import encode_basestring as _text

from pydantic_core import to_json

from gatewright.compiler.plan import Case
from gatewright.runtime.records.trial import Answer, Trial, trial_json

# Such a trial that got full marks from its case's only check, as most do. It has the case, the
# trial's number, seed, output and latency, and the reason and the version of the scorer. It is a
# plain tuple since a `Trial` with its `Score` takes longer to make than the grade.
PlainPass = tuple[Case, int, int, str, float, str, int]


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


def plain_passes_json(passes: Iterable[PlainPass]) -> bytes:
    """Return the lines that `trial_json` would give for the trials of these passes."""
    lines = []
    for case, number, seed, output, latency, reason, version in passes:
        (check,) = case.checks
        lines.append(
            f'{{"case":{_text(case.id)},"number":{number},"seed":{seed},'
            f'"source":"live","status":"passed","fingerprint":"{case.fingerprint}",'
            f'"input":"{case.input_fingerprint}","score":1.0,"scores":[{{'
            f'"metric":{_text(check.metric)},"value":1.0,"passed":true,"reason":{_text(reason)},'
            f'"weight":{_number(check.weight)},"provenance":"heuristic",'
            f'"scorer":"{check.scorer}","version":{version}}}],'
            f'"answer":{{"output":{_text(output)}}},"tools_visible":false,'
            f'"latency":{_number(latency)}}}'
        )
    return "\n".join(lines).encode()


@lru_cache(maxsize=4096)
def _number(value: float) -> str:
    return to_json(float(value)).decode()
