"""Find the coding agents that a repository is set up for, and the evals of its skills."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gatewright.compiler.definitions.discovery import source_files
from gatewright.compiler.definitions.furnishing.files import ProjectFiles
from gatewright.compiler.definitions.furnishing.layouts import LAYOUTS
from gatewright.compiler.definitions.furnishing.resolve import find_capabilities
from gatewright.compiler.drafts import DraftMapping, Drafts, as_id
from gatewright.compiler.loading.case_files import read_rows
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.loading.skill_triggers import SHOULD_TRIGGER
from gatewright.compiler.plan import Plan, ResolvedCapability
from gatewright.compiler.plan.triggers import skill_mentioned_in
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths, real_path
from gatewright.features.learning.files import read_text
from gatewright.features.learning.findings import FoundItem, LeftOut
from gatewright.features.learning.surveying import Survey
from gatewright.spec.diagnostics import Code, Location
from gatewright.spec.evals import EvalManifest

_FOLDER = "agents"
_CASE_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".csv", ".tsv")
_MOST_BYTES = 2**20
# skill-creator's results repeat each row, with this key.
_RESULT_KEY = "trigger_rate"
# By adapter, the folders and files that only its program reads.
_SIGNS = {
    "claude-code": (".claude", ".claude-plugin", "CLAUDE.md"),
    "codex": (".agents", ".codex", ".codex-plugin"),
}
_HEADING = "Drafted by `gatewright learn` from reading the files. Check each line."
_NAME_A_JUDGE = "A judge grades the tasks: add `judge: {model: ...}` to the Project."


class SkillEval(NamedTuple):
    """A file of a skill's tasks or triggers."""

    id: str
    file: Path
    has_tasks: bool
    # The id of an agent, drafted or declared, that has the skill.
    agent: str


class _Owner(NamedTuple):
    """The skill that an eval is about, and the first agent that has it."""

    skill: str
    agent: str


@dataclass
class CodingFindings:
    """What a repository has for coding agents, as far as its project does not declare it."""

    # The id of each agent to draft, by its adapter.
    agents: dict[str, str]
    # What those and the declared ones are given, by their ids.
    given: dict[str, Sequence[ResolvedCapability]]
    evals: list[SkillEval]
    left_out: list[LeftOut]
    # The folders of skills that the agents to draft have to name, since no program looks there.
    skills_roots: list[Path] = field(default_factory=list)

    @classmethod
    def none(cls) -> "CodingFindings":
        """Return findings that hold nothing."""
        return cls(agents={}, given={}, evals=[], left_out=[])

    def __bool__(self) -> bool:
        return bool(self.agents or self.evals)

    @property
    def capabilities(self) -> list[ResolvedCapability]:
        """Return all that any of the agents is given."""
        return [each for capabilities in self.given.values() for each in capabilities]

    def is_part(self, item: FoundItem) -> bool:
        """Return whether an item, such as a skill's script, is a part of those agents."""
        return real_path(item.file) in self._files

    @cached_property
    def _files(self) -> set[Path]:
        parts = (each for each in self.capabilities if each.kind != "subagent")
        return {real_path(file) for part in parts for file in part.files}

    def next_commands(self) -> list[str]:
        """Return a command for the first eval of each kind."""
        triggers = [eval for eval in self.evals if not eval.has_tasks]
        tasks = [eval for eval in self.evals if eval.has_tasks]
        commands = [f"gatewright run {eval.agent} {eval.id}" for eval in triggers[:1]]
        return commands + [f"gatewright ablate {eval.agent} {eval.id}" for eval in tasks[:1]]

    def notes(self, plan: Plan) -> list[str]:
        """Return what the owner has to see to before the evals run."""
        project = plan.manifests.project
        has_judge = project is not None and project.manifest.judge is not None
        needs_judge = any(eval.has_tasks for eval in self.evals)
        return [_NAME_A_JUDGE] if needs_judge and not has_judge else []


def choose_coding_agents(plan: Plan, survey: Survey, others: list[FoundItem]) -> CodingFindings:
    """Return the coding agents and the evals to draft. `others` are the other agents found.

    Beside an agent with code of its own, skills and instructions only help its developers, unless
    a skill has evals.
    """
    findings = _find(plan, survey.inventory.skills)
    survey.inventory.instructions += _instruction_items(findings)
    definitions = survey.inventory.definitions
    has_code = any(item not in definitions and not findings.is_part(item) for item in others)
    if (has_code or plan.targets) and not (findings.evals or findings.left_out):
        return CodingFindings.none()
    return findings


def _find(plan: Plan, skills: list[FoundItem]) -> CodingFindings:
    declared = [target for target in plan.targets.values() if target.traits.is_coding_agent]
    findings = CodingFindings.none()
    findings.given = {target.id: target.capabilities for target in declared}
    if not declared:
        taken_ids = [*plan.targets, *(file.stem for file in (plan.root / _FOLDER).glob("*.yaml"))]
        for adapter in _adapters_in_use(plan.root):
            project = ProjectFiles(plan.root, plan.repository)
            found = find_capabilities(LAYOUTS[adapter], project)
            if skills and not any(each.kind == "skill" for each in found):
                findings.skills_roots = sorted({skill.file.parents[1] for skill in skills})
                found = find_capabilities(LAYOUTS[adapter], project, findings.skills_roots)
            if found:
                findings.agents[adapter] = as_id(adapter, taken_ids)
                findings.given[findings.agents[adapter]] = found
    _add_evals(findings, plan)
    return findings


def draft_coding_agents(findings: CodingFindings, drafts: Drafts) -> None:
    """Add a manifest for each agent and for each eval."""
    for adapter, id in findings.agents.items():
        agent: DraftMapping = {"kind": "Agent", "id": id, "adapter": adapter}
        if findings.skills_roots:
            agent["skills_roots"] = [drafts.path(root, _FOLDER) for root in findings.skills_roots]
        drafts.add(f"{_FOLDER}/{id}.yaml", agent, heading=_HEADING)
    for eval in findings.evals:
        cases = drafts.path(eval.file, _FOLDER)
        manifest: DraftMapping = {"kind": "Eval", "id": eval.id, "cases": cases}
        drafts.add(f"{_FOLDER}/{eval.id}.eval.yaml", manifest, heading=_HEADING)


def _instruction_items(findings: CodingFindings) -> list[FoundItem]:
    """Return the parts that no other list of the inventory has."""
    items = [
        FoundItem(
            each.name if each.kind == "instructions" else f"{each.kind}:{each.name}", each.files[0]
        )
        for each in findings.capabilities
        if each.files and each.kind not in ("skill", "plugin", "mcp")
    ]
    return list(dict.fromkeys(items))


def _adapters_in_use(root: Path) -> list[str]:
    adapters = [
        adapter
        for adapter, signs in _SIGNS.items()
        if any((root / name).exists() for name in signs)
    ]
    return adapters or ["codex" if (root / "AGENTS.md").exists() else "claude-code"]


def _add_evals(findings: CodingFindings, plan: Plan) -> None:
    skills = {
        real_path(each.files[0]).parent: _Owner(each.name, agent)
        for agent, capabilities in reversed(findings.given.items())
        for each in capabilities
        if each.kind == "skill" and each.files
    }
    declared = {
        real_path(plan.repository / name) for e in plan.evals.values() for name in e.sources
    }
    declared.update(map(real_path, plan.manifest_files))
    taken_ids = list(plan.evals)
    for file in _eval_files(plan.root) if skills else ():
        if real_path(file) in declared:
            continue
        problems = Problems()
        has_tasks = _has_tasks(file, plan, problems)
        errors = [each for each in problems.ordered() if each.severity == "error"]
        if errors:
            item = FoundItem(file.name, file, errors[0].location.line if errors[0].location else 1)
            findings.left_out.append(LeftOut(item, errors[0].message, errors[0].hint))
            continue
        owner = _owner_of(file, skills, plan) or _Owner("skill", next(iter(findings.given)))
        kind = "tasks" if has_tasks else "triggers"
        id = as_id(f"{owner.skill}-{kind}", taken_ids)
        taken_ids.append(id)
        findings.evals.append(SkillEval(id, file, has_tasks, owner.agent))


def _owner_of(file: Path, skills: dict[Path, _Owner], plan: Plan) -> _Owner | None:
    """Return the skill whose folder holds a file, or that its path names, or else the only one."""
    for folder in real_path(file).parents:
        if folder in skills:
            return skills[folder]
    by_name = {owner.skill: owner for owner in skills.values()}
    mentioned = skill_mentioned_in(file.relative_to(plan.root).as_posix(), by_name)
    if mentioned:
        return by_name[mentioned]
    return next(iter(by_name.values())) if len(by_name) == 1 else None


def _eval_files(root: Path) -> Iterator[Path]:
    for file in source_files(root, _CASE_SUFFIXES):
        if file.name == "evals.json":
            yield file
        elif file.stat().st_size < _MOST_BYTES:
            text = read_text(file)
            if SHOULD_TRIGGER in text and _RESULT_KEY not in text:
                yield file


def _has_tasks(file: Path, plan: Plan, problems: Problems) -> bool:
    """Read a file as an Eval would, and return whether a judge must grade any of its rows."""
    manifest = EvalManifest(kind="Eval", id="found", cases=file.name)
    place = Place(lambda path, on_key: Location(file))
    paths = Paths(plan.repository, file.parent, problems)
    read = read_rows(Declared(manifest, place, paths, written={}))
    rows = [row.value for row in read.rows] if read else []
    cases = [row for row in rows if isinstance(row, dict) and "input" in row]
    if read and (not rows or len(cases) < len(rows)):
        message = "it is no list of tasks or triggers"
        problems.error(Code.BAD_ROW, place, message, "give each row a `prompt` or a `query`")
    return any(case.get("rubric") for case in cases)
