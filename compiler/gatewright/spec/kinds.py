"""The kinds of manifest. The model of each is imported when a project has one of that kind."""

from gatewright.spec import registry
from gatewright.spec.base import Model

KINDS = {
    "Project": "spec.project:ProjectManifest",
    "Agent": "spec.agent:AgentManifest",
    "Workload": "spec.workload:WorkloadManifest",
    "Eval": "spec.evals:EvalManifest",
    "Gate": "spec.gate:GateManifest",
    "Experiment": "spec.experiment:ExperimentManifest",
    "Brief": "spec.brief:BriefManifest",
}


def model_of(kind: str) -> type[Model]:
    """Return the model of one of `KINDS`."""
    model: type[Model] = registry.load(KINDS[kind])
    return model
