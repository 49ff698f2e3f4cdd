"""The Plan: a project with every reference, path and default resolved.

It is all that the renderer and the runtime know of the manifests, and they import its records from
here. The code that makes a Plan is in `gatewright.compiler.resolving`.
"""

from gatewright.compiler.plan.capabilities import CapabilityKind, Furnishing, ResolvedCapability
from gatewright.compiler.plan.cases import (
    Case,
    CaseFile,
    CaseFixture,
    Check,
    conversation,
    is_list_of,
)
from gatewright.compiler.plan.evals import Eval
from gatewright.compiler.plan.experiments import (
    Experiment,
    InvalidLevel,
    Levels,
    arm_name,
    switches,
)
from gatewright.compiler.plan.gates import Gate
from gatewright.compiler.plan.inspections import Inspection
from gatewright.compiler.plan.installs import Install, InstallTool, Language
from gatewright.compiler.plan.models import Endpoint, ModelAliases, ResolvedModel
from gatewright.compiler.plan.project import Ci, Inspector, Plan
from gatewright.compiler.plan.targets import (
    Prompt,
    ResolvedAttachment,
    Target,
)
from gatewright.compiler.plan.workspaces import WorkspacePlan

__all__ = [
    "CapabilityKind",
    "Case",
    "CaseFile",
    "CaseFixture",
    "Check",
    "Ci",
    "Endpoint",
    "Eval",
    "Experiment",
    "Furnishing",
    "Gate",
    "Inspection",
    "Inspector",
    "Install",
    "InstallTool",
    "InvalidLevel",
    "Language",
    "Levels",
    "ModelAliases",
    "Plan",
    "Prompt",
    "ResolvedAttachment",
    "ResolvedCapability",
    "ResolvedModel",
    "Target",
    "WorkspacePlan",
    "arm_name",
    "conversation",
    "is_list_of",
    "switches",
]
