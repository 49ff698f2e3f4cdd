"""Load and validate the manifests of a project."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import ROOT_MANIFEST, Paths, real_path
from gatewright.compiler.validating.literal_secrets import find_literal_secrets
from gatewright.compiler.validating.validate import validate
from gatewright.spec.agent import AgentManifest, TargetManifest
from gatewright.spec.brief import BriefManifest
from gatewright.spec.diagnostics import Code, closest, suggest
from gatewright.spec.evals import EvalManifest
from gatewright.spec.experiment import ExperimentManifest
from gatewright.spec.gate import GateManifest
from gatewright.spec.project import ProjectManifest
from gatewright.spec.schemas import KINDS
from gatewright.spec.workload import WorkloadManifest

M = TypeVar("M", covariant=True)

_ID_LINE = re.compile(r"^id:\s*[\"']?([\w.-]+)", re.MULTILINE)


@dataclass(frozen=True)
class Declared(Generic[M]):
    """A manifest, where it was written, and the paths as seen from there."""

    manifest: M
    place: Place
    paths: Paths
    # The document before validation, which keeps numbers as they were spelled.
    written: dict[str, object]

    @property
    def file(self) -> Path:
        return self.place.location.file


@dataclass
class Manifests:
    files: list[Path] = field(default_factory=list)
    project: Declared[ProjectManifest] | None = None
    agents: list[Declared[AgentManifest]] = field(default_factory=list)
    workloads: list[Declared[WorkloadManifest]] = field(default_factory=list)
    evals: list[Declared[EvalManifest]] = field(default_factory=list)
    gates: list[Declared[GateManifest]] = field(default_factory=list)
    experiments: list[Declared[ExperimentManifest]] = field(default_factory=list)
    briefs: list[Declared[BriefManifest]] = field(default_factory=list)
    # Ids in documents too broken to read. A reference to one is not a second problem.
    broken_ids: set[str] = field(default_factory=set)

    @property
    def targets(self) -> list[Declared[TargetManifest]]:
        return [*self.agents, *self.workloads]


def load_manifests(root: Path, repository: Path, problems: Problems) -> Manifests:
    manifests = Manifests()
    paths = Paths(repository, root, problems)
    _load_file(root / ROOT_MANIFEST, None, paths, manifests)
    if project := manifests.project:
        loaded = {real_path(root / ROOT_MANIFEST)}
        for index, pattern in enumerate(project.manifest.include):
            place = project.place / "include" / index
            for file in paths.matching(pattern, place):
                if real_path(file) not in loaded:
                    loaded.add(real_path(file))
                    _load_file(file, place, paths.beside(file), manifests)
    others = manifests.evals, manifests.gates, manifests.experiments, manifests.briefs
    for declared in (manifests.targets, *others):
        _report_duplicate_ids(declared, problems)
    return manifests


def _load_file(file: Path, included_at: Place | None, paths: Paths, manifests: Manifests) -> None:
    problems = paths.problems
    source = read_source(file, included_at, problems)
    if source is None:
        return
    manifests.files.append(file)
    parsed = read_yaml(source, problems)
    manifests.broken_ids.update(*(_ID_LINE.findall(text) for text in parsed.broken))

    for document in parsed.documents:
        value, place, paths = document.value, document.place, paths.of_manifest(file)
        if not isinstance(value, dict):
            hint = "start it with `kind:`; a file of cases is named by `cases`, not `include`"
            if "\u00a0" in str(value):
                hint = "replace the no-break spaces, which YAML takes for text, with plain ones"
            problems.error(Code.WRONG_TYPE, place, "a manifest must be a mapping", hint)
            continue
        find_literal_secrets(value, place, problems)
        kind = _kind(value, place, problems)
        # Inline cases are checked later, by the same code as cases in files.
        outline = value | {"cases": []} if isinstance(value.get("cases"), list) else value
        manifest = kind and validate(Document(outline, place), KINDS[kind], kind.lower(), problems)
        if problems.is_explained(place / "id"):
            manifests.broken_ids.update(text for text in value.values() if isinstance(text, str))

        if isinstance(manifest, AgentManifest):
            manifests.agents.append(Declared(manifest, place, paths, value))
        elif isinstance(manifest, WorkloadManifest):
            manifests.workloads.append(Declared(manifest, place, paths, value))
        elif isinstance(manifest, EvalManifest):
            manifests.evals.append(Declared(manifest, place, paths, value))
        elif isinstance(manifest, GateManifest):
            manifests.gates.append(Declared(manifest, place, paths, value))
        elif isinstance(manifest, BriefManifest):
            manifests.briefs.append(Declared(manifest, place, paths, value))
        elif isinstance(manifest, ExperimentManifest):
            manifests.experiments.append(Declared(manifest, place, paths, value))
        elif not isinstance(manifest, ProjectManifest):
            manifests.broken_ids.add(str(value.get("id")))
        elif included_at or manifests.project:
            hint = f"keep one Project, in {ROOT_MANIFEST}"
            problems.error(Code.DUPLICATE_ID, place / "kind", "a Project cannot stand here", hint)
        else:
            manifests.project = Declared(manifest, place, paths, value)


def _kind(value: dict[str, object], place: Place, problems: Problems) -> str | None:
    if "kind" not in value:
        if near := closest("kind", value):
            where = (place / near).key_location
            problems.error(Code.UNKNOWN_KEY, where, f"unknown key `{near}`", "did you mean `kind`?")
        else:
            hint = f"add `kind:` with one of {', '.join(KINDS)}"
            problems.error(Code.MISSING_KEY, place, "`kind` is missing", hint)
        return None
    kind = str(value["kind"])
    if kind in KINDS:
        return kind
    problems.error(Code.BAD_VALUE, place / "kind", f"unknown kind `{kind}`", suggest(kind, KINDS))
    return None


def _report_duplicate_ids(declared: Sequence[Declared[Any]], problems: Problems) -> None:
    # Ignoring case, since ids become file names.
    first: dict[str, Declared[Any]] = {}
    for each in declared:
        place = each.place / "id"
        if problems.is_explained(place):
            continue
        earlier = first.setdefault(each.manifest.id.casefold(), each)
        if earlier is not each:
            at = (earlier.place / "id").location
            message = f"another {earlier.manifest.kind} has the id `{each.manifest.id}`"
            hint = f"rename one; the first is on line {at.line} of {at.file.name}"
            problems.error(Code.DUPLICATE_ID, place, message, hint)
