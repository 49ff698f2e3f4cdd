"""Load and validate the manifests of a project."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.readers.source import Document, read_source
from gatewright.compiler.readers.yaml_reader import read_yaml
from gatewright.compiler.repository.paths import ROOT_MANIFEST, Paths, real_path
from gatewright.compiler.validating.literal_secrets import report_literal_secrets
from gatewright.compiler.validating.validate import validate
from gatewright.spec.agent import AgentManifest, TargetManifest
from gatewright.spec.base import Model
from gatewright.spec.brief import BriefManifest
from gatewright.spec.diagnostics import Code, closest, suggest
from gatewright.spec.evals import EvalManifest
from gatewright.spec.kinds import KINDS, model_of
from gatewright.spec.project import ProjectManifest

if TYPE_CHECKING:
    from gatewright.spec.experiment import ExperimentManifest
    from gatewright.spec.gate import GateManifest
    from gatewright.spec.workload import WorkloadManifest

ManifestT = TypeVar("ManifestT", covariant=True)

_ID_LINE = re.compile(r"^id:\s*[\"']?([\w.-]+)", re.MULTILINE)
_NO_BREAK_SPACE = "\u00a0"


@dataclass(frozen=True)
class Declared(Generic[ManifestT]):
    """A manifest, where it was written, and the paths as seen from there."""

    manifest: ManifestT
    place: Place
    paths: Paths
    # The document before validation, which keeps numbers as they were spelled.
    written: dict[str, object]

    @property
    def file(self) -> Path:
        """Return the file that holds the manifest."""
        return self.place.location.file


@dataclass
class Manifests:
    """Every manifest of a project, by kind, in the order in which they were read."""

    files: list[Path] = field(default_factory=list)
    project: Declared[ProjectManifest] | None = None
    agents: list[Declared[AgentManifest]] = field(default_factory=list)
    workloads: "list[Declared[WorkloadManifest]]" = field(default_factory=list)
    evals: list[Declared[EvalManifest]] = field(default_factory=list)
    gates: "list[Declared[GateManifest]]" = field(default_factory=list)
    experiments: "list[Declared[ExperimentManifest]]" = field(default_factory=list)
    briefs: list[Declared[BriefManifest]] = field(default_factory=list)
    # The ids in documents too broken to read. A reference to one is not a second problem.
    broken_ids: set[str] = field(default_factory=set)

    @property
    def targets(self) -> list[Declared[TargetManifest]]:
        """Return the agents, and then the workloads."""
        return [*self.agents, *self.workloads]


def load_manifests(root: Path, repository: Path, problems: Problems) -> Manifests:
    """Load `gatewright.yaml` and the files that it includes, reporting what is wrong in them."""
    manifests = Manifests()
    paths = Paths(repository, root, problems)
    _load_file(root / ROOT_MANIFEST, None, paths, manifests)
    if manifests.project:
        _load_included_files(manifests.project, paths, manifests)

    # Agents and workloads share their ids. Every other kind has ids of its own.
    _report_duplicate_ids(manifests.targets, problems)
    _report_duplicate_ids(manifests.evals, problems)
    _report_duplicate_ids(manifests.gates, problems)
    _report_duplicate_ids(manifests.experiments, problems)
    _report_duplicate_ids(manifests.briefs, problems)
    return manifests


def _load_included_files(
    project: Declared[ProjectManifest], paths: Paths, manifests: Manifests
) -> None:
    loaded = {real_path(paths.folder / ROOT_MANIFEST)}
    for index, pattern in enumerate(project.manifest.include):
        place = project.place / "include" / index
        for file in paths.matching(pattern, place):
            if real_path(file) not in loaded:
                loaded.add(real_path(file))
                _load_file(file, place, paths.beside(file), manifests)


def _load_file(file: Path, included_at: Place | None, paths: Paths, manifests: Manifests) -> None:
    problems = paths.problems
    source = read_source(file, included_at, problems)
    if source is None:
        return
    manifests.files.append(file)
    parsed = read_yaml(source, problems)
    for text in parsed.broken:
        manifests.broken_ids.update(_ID_LINE.findall(text))

    for written, place in parsed.documents:
        if not isinstance(written, dict):
            _report_not_a_mapping(written, place, problems)
            continue
        manifest = _validate_manifest(written, place, problems)
        if problems.is_explained(place / "id"):
            # The key `id` may be misspelt, so any text of the document could be the id.
            manifests.broken_ids.update(text for text in written.values() if isinstance(text, str))
        if manifest is None:
            manifests.broken_ids.add(str(written.get("id")))
            continue
        declared = Declared(manifest, place, paths.of_manifest(file), written)
        _add_manifest(declared, manifests, is_included=included_at is not None)


def _report_not_a_mapping(written: object, place: Place, problems: Problems) -> None:
    hint = "start it with `kind:`; a file of cases is named by `cases`, not `include`"
    if _NO_BREAK_SPACE in str(written):
        hint = "replace the no-break spaces, which YAML takes for text, with plain ones"
    problems.error(Code.WRONG_TYPE, place, "a manifest must be a mapping", hint)


def _validate_manifest(
    written: dict[str, object], place: Place, problems: Problems
) -> Model | None:
    report_literal_secrets(written, place, problems)
    kind = _read_kind(written, place, problems)
    if kind is None:
        return None
    if isinstance(written.get("cases"), list):
        # Inline cases are checked later, by the same code as cases in files.
        written = written | {"cases": []}
    return validate(Document(written, place), model_of(kind), kind.lower(), problems)


def _read_kind(written: dict[str, object], place: Place, problems: Problems) -> str | None:
    if "kind" not in written:
        _report_missing_kind(written, place, problems)
        return None
    kind = str(written["kind"])
    if kind in KINDS:
        return kind
    problems.error(Code.BAD_VALUE, place / "kind", f"unknown kind `{kind}`", suggest(kind, KINDS))
    return None


def _report_missing_kind(written: dict[str, object], place: Place, problems: Problems) -> None:
    misspelt = closest("kind", written)
    if misspelt:
        location = (place / misspelt).key_location
        message = f"unknown key `{misspelt}`"
        problems.error(Code.UNKNOWN_KEY, location, message, "did you mean `kind`?")
    else:
        hint = f"add `kind:` with one of {', '.join(KINDS)}"
        problems.error(Code.MISSING_KEY, place, "`kind` is missing", hint)


def _add_manifest(declared: Declared[Any], manifests: Manifests, is_included: bool) -> None:
    if not isinstance(declared.manifest, ProjectManifest):
        lists: dict[str, list[Declared[Any]]] = {
            "Agent": manifests.agents,
            "Workload": manifests.workloads,
            "Eval": manifests.evals,
            "Gate": manifests.gates,
            "Experiment": manifests.experiments,
            "Brief": manifests.briefs,
        }
        lists[declared.manifest.kind].append(declared)
    elif is_included or manifests.project:
        message = "a Project cannot stand here"
        hint = f"keep one Project, in {ROOT_MANIFEST}"
        declared.paths.problems.error(Code.DUPLICATE_ID, declared.place / "kind", message, hint)
    else:
        manifests.project = declared


def _report_duplicate_ids(declarations: Sequence[Declared[Any]], problems: Problems) -> None:
    """Report ids that differ at most in letter case, since ids become the names of files."""
    first_by_id: dict[str, Declared[Any]] = {}
    for declared in declarations:
        place = declared.place / "id"
        if problems.is_explained(place):
            continue
        first = first_by_id.setdefault(declared.manifest.id.casefold(), declared)
        if first is not declared:
            location = (first.place / "id").location
            message = f"another {first.manifest.kind} has the id `{declared.manifest.id}`"
            hint = f"rename one; the first is on line {location.line} of {location.file.name}"
            problems.error(Code.DUPLICATE_ID, place, message, hint)
