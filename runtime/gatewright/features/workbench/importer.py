"""Import an Agent Workbench project. Its agents and scorer files stay as they are."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gatewright.compiler.drafts import DraftMapping
from gatewright.features.importing.conversion import Conversion
from gatewright.features.importing.documents import child, mapping_of, texts_of
from gatewright.features.workbench.converters.agents import add_agents
from gatewright.features.workbench.converters.briefs import add_briefs
from gatewright.features.workbench.converters.evals import add_evals
from gatewright.features.workbench.converters.gates import RULE_KEYS
from gatewright.features.workbench.converters.project import FOLDER, WorkbenchProject
from gatewright.features.workbench.converters.workflows import ImportedWorkload, add_workloads
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic


def import_project(conversion: Conversion, path: Path) -> bool:
    """Import the Agent Workbench project at the path, and return whether there is one."""
    root = _find_root(path)
    if root is None:
        return False
    if not root.is_relative_to(conversion.drafts.plan.repository):
        message = f"the agents of {root} are outside this repository, and must run where they are"
        hint = "run `gatewright import .` there"
        raise BadInput(Diagnostic(Code.OUTSIDE_REPOSITORY, message, hint))

    project = WorkbenchProject(conversion, root)
    rules = _import_settings(project)
    agents = add_agents(project)
    agent_ids = {name: str(agent["id"]) for name, agent in agents.items()}
    workloads = add_workloads(project, agent_ids)
    targets_by_brief = add_briefs(project, agent_ids)
    add_evals(project, _gated_targets(agents, workloads), targets_by_brief, rules)
    return True


def _find_root(path: Path) -> Path | None:
    """Return the project's root, if the path is that root or lies just inside its own folder."""
    for folder in (path, *path.parents[:2]):
        if (folder / FOLDER).is_dir():
            return folder if folder == path or FOLDER in path.parts else None
    return None


def _import_settings(project: WorkbenchProject) -> Mapping[str, object]:
    """Take over the env files that `workbench.yaml` names, and return its rules for gates."""
    settings = next(project.documents("workbench.y*ml"), None)
    if settings is None:
        return {}
    conversion = project.conversion
    rules = child(settings, "gates")
    conversion.warn_of_other_keys(settings, ("gates", "artifacts_dir", "env_files"))
    conversion.warn_of_other_keys(rules, RULE_KEYS)
    for name in texts_of(child(settings, "env_files").value):
        conversion.drafts.env_files.append(conversion.drafts.path(project.root / name))
    return mapping_of(rules.value)


def _gated_targets(
    agents: Mapping[str, DraftMapping], workloads: Sequence[ImportedWorkload]
) -> list[DraftMapping]:
    """Return the manifests of the targets that can answer a case alone."""
    member_ids: set[str] = set()
    for workload in workloads:
        member_ids.update(workload.member_ids)

    targets = []
    for agent in agents.values():
        is_only_a_step = agent["id"] in member_ids and not (agent["tools"] or agent["prompts"])
        if not is_only_a_step:
            targets.append(agent)
    return targets + [workload.manifest for workload in workloads]
