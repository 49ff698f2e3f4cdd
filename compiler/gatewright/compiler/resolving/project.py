"""The resolving of the Project manifest's own settings."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.plan import Inspector, Target
from gatewright.compiler.problems import Place
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.helper_models import resolve_helper
from gatewright.compiler.resolving.models import ModelResolver
from gatewright.spec.budget import Budget
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.lint import LINT_RULES, LintSettings
from gatewright.spec.project import DEFAULT_RUNS_DIR, ProjectManifest
from gatewright.spec.readiness import CheckSettings


@dataclass(frozen=True)
class ResolvedProject:
    """The Project's settings. The defaults are those of a project without that manifest."""

    runs_dir: Path
    env_files: tuple[Path, ...] = ()
    budget: Budget | None = None
    judge: Target | None = None
    writer: Target | None = None
    # `model_construct` gives the defaults without the cost of building a validator.
    check: CheckSettings = field(default_factory=CheckSettings.model_construct)
    tokenizer: Path | None = None


def resolve_project(
    project: Declared[ProjectManifest] | None, root: Path, models: ModelResolver
) -> ResolvedProject:
    """Return the Project's settings, with its paths and its models resolved."""
    defaults = ResolvedProject(runs_dir=root / DEFAULT_RUNS_DIR)
    if project is None:
        return defaults
    manifest = project.manifest
    place = project.place
    paths = project.paths

    runs_dir = None
    if "runs_dir" in project.written:
        runs_dir = paths.inside(manifest.runs_dir, place / "runs_dir")
    env_files = [
        paths.inside(name, place / "env_files" / index)
        for index, name in enumerate(manifest.env_files)
    ]
    tokenizer = None
    if manifest.tokenizer:
        tokenizer = paths.existing(manifest.tokenizer, place / "tokenizer")
    return ResolvedProject(
        runs_dir=runs_dir or defaults.runs_dir,
        env_files=tuple(file for file in env_files if file),
        budget=manifest.budget,
        judge=resolve_helper("judge", manifest.judge, place, models, paths),
        writer=resolve_helper("writer", manifest.writer, place, models, paths),
        check=manifest.check if isinstance(manifest.check, CheckSettings) else defaults.check,
        tokenizer=tokenizer,
    )


def resolve_inspections(manifests: Manifests, targets: Collection[Target]) -> tuple[Inspector, ...]:
    """Return the commands that the required check runs beside the gates."""
    project = manifests.project
    settings = project.manifest if project else ProjectManifest.model_construct(kind="Project")
    if project and isinstance(settings.lint, LintSettings):
        check_lint_settings(settings.lint, project.place / "lint", project.paths)

    # What the Project leaves unsaid must not give a workflow to a project that has no gate.
    gated_targets = targets if manifests.gates else ()
    lint = settings.lint
    if lint is None:
        lint = any(target.definition for target in gated_targets)
    contracts = settings.contracts
    if contracts is None:
        contracts = bool(lint) or any(target.settings.version for target in gated_targets)

    wanted: dict[Inspector, object] = {
        "lint": lint,
        "contracts": contracts,
        "check": settings.check,
    }
    return tuple(inspector for inspector, is_wanted in wanted.items() if is_wanted)


def check_lint_settings(settings: LintSettings, place: Place, paths: Paths) -> None:
    """Report the paths and the rules in the Project's `lint` that do not exist."""
    for index, name in enumerate(settings.paths):
        paths.existing(name, place / "paths" / index, folders=True)
    for name in settings.rules.keys() - LINT_RULES.keys():
        key = (place / "rules" / name).key_location
        message = f"there is no rule `{name}`"
        paths.problems.error(Code.UNKNOWN_KEY, key, message, suggest(name, LINT_RULES))
