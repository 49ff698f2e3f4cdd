"""Write the schemas in this folder from the models. A test fails when they differ."""

import json
from pathlib import Path

from gatewright.features.diagnosis.blame_record import Blame
from gatewright.features.diagnosis.proposals import Proposals
from gatewright.features.release.assurance import Assurance
from gatewright.features.reviews.answers import Answers
from gatewright.gates.approval import Approval
from gatewright.gates.baselines.baseline import Baseline
from gatewright.gates.pull_requests.removal import Removal
from gatewright.gates.reruns.attempts import Attempt
from gatewright.gates.stored.checks import Check
from gatewright.gates.stored.judged import Judged
from gatewright.gates.verdict import Verdicts
from gatewright.runtime.gateway.recording.grades import RecordedGrades
from gatewright.runtime.gateway.recording.stored_calls import Recording
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.stored_cases import Cases
from gatewright.runtime.records.trial import Trial
from gatewright.runtime.scoring.scorers.custom import ScorerResult
from gatewright.spec.schemas import manifest_schemas, schema_of

COMMITTED = Answers, Approval, Baseline, RecordedGrades, Recording, Removal
KEPT_WITH_A_RUN = Attempt, Blame, Cases, Judged, Proposals, Run, Trial
STORED = *COMMITTED, *KEPT_WITH_A_RUN, Assurance, Check, ScorerResult, Verdicts


def schema_files() -> dict[str, str]:
    stored = {model.__name__.lower(): schema_of(model) for model in STORED}
    schemas = manifest_schemas() | stored
    return {f"{name}.json": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in schema_files().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")
