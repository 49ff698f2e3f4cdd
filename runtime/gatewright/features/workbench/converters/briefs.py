"""Turn the briefs of Agent Workbench into Briefs."""

from collections.abc import Mapping

from gatewright.compiler.drafts import DraftMapping
from gatewright.compiler.readers.source import Document
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import child, child_text, texts_of
from gatewright.features.workbench.converters.project import WorkbenchProject

_BRIEF_KEYS = ("id", "agent_id", "goal", "desired_behaviors", "worse_signals")


def add_briefs(project: WorkbenchProject, agent_ids: Mapping[str, str]) -> dict[str, str | None]:
    """Draft the Briefs, and return the id of each one's Agent by its own id in Agent Workbench."""
    targets_by_brief = {}
    for brief in project.documents("briefs/*.y*ml"):
        target_id = agent_ids.get(child_text(brief, "agent_id"))
        targets_by_brief[child_text(brief, "id")] = target_id
        if target_id:
            _add_brief(project.conversion, brief, target_id)
        else:
            project.conversion.warn(brief.place, "this brief is left out: it names no agent here")
    return targets_by_brief


def _add_brief(conversion: Conversion, brief: Document, target_id: str) -> None:
    conversion.warn_of_other_keys(brief, _BRIEF_KEYS)
    name = child_text(brief, "id") or target_id
    manifest: DraftMapping = {
        "kind": "Brief",
        "id": conversion.allocate_id("brief", name, brief.place / "id"),
        "target": target_id,
        "goal": child_text(brief, "goal"),
        "desired": texts_of(child(brief, "desired_behaviors").value),
        "worse_signals": texts_of(child(brief, "worse_signals").value),
    }
    conversion.add_manifests("briefs", brief.place, manifest)
