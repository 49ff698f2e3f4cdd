"""The checkpoints that a diagnosis raises."""

from collections.abc import Iterator

from gatewright.features.diagnosis.diagnose import Diagnosis
from gatewright.features.reviews.checkpoints import Checkpoint, failed_answer_checkpoint


def diagnosis_checkpoints(diagnosis: Diagnosis) -> Iterator[Checkpoint]:
    """Yield a question on each case that only its judge has failed."""
    rubric_causes = []
    failed_otherwise: set[str] = set()
    for cause in diagnosis.causes:
        if cause.kind == "rubric":
            rubric_causes.append(cause)
        else:
            failed_otherwise.update(cause.cases)

    outputs = {case.id: case.output for case in diagnosis.broken}
    for cause in rubric_causes:
        outputs.setdefault(cause.example.case, cause.example.output)
        for case_id in cause.cases:
            if case_id not in failed_otherwise:
                yield failed_answer_checkpoint(diagnosis.eval, case_id, outputs.get(case_id))
