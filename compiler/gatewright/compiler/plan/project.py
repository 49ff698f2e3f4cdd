"""The Plan itself, which holds everything that a project declares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gatewright.compiler.plan.evals import Eval
from gatewright.compiler.plan.experiments import Experiment
from gatewright.compiler.plan.gates import Gate
from gatewright.compiler.plan.installs import Install
from gatewright.compiler.plan.lookup import get_by_name
from gatewright.compiler.plan.models import Endpoint, ModelAliases
from gatewright.compiler.plan.source import GatewrightSource
from gatewright.compiler.plan.targets import Target
from gatewright.compiler.repository.files import make_ignored_folder
from gatewright.compiler.repository.paths import WORKFLOWS
from gatewright.spec.brief import BriefManifest
from gatewright.spec.budget import Budget
from gatewright.spec.ci import CiSettings, Pin
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.evals import EvalManifest
from gatewright.spec.models import ModelSettings
from gatewright.spec.readiness import CheckSettings

if TYPE_CHECKING:
    from gatewright.compiler.loading.load import Declared, Manifests

# The commands that judge files and run no trial.
Inspector = Literal["lint", "contracts", "check"]


@dataclass(frozen=True, slots=True)
class Ci:
    """What the generated workflows install and use."""

    settings: CiSettings
    gatewright: GatewrightSource
    # All that any target or scorer runs on, in the order of installing.
    installs: tuple[Install, ...]
    # The virtual environment of the targets that name none, and of `ci.setup`.
    environment: Path
    # Those that targets name, whether or not anything is installed there.
    named_environments: tuple[Path, ...]
    pins: Mapping[str, Pin]
    # The files that the settings name, from the repository's root.
    sources: frozenset[str]
    install_warnings: tuple[Diagnostic, ...]

    @property
    def has_own_environment(self) -> bool:
        """Return whether the project lists or names its packages, and so gets none of ours."""
        listed = [install.environment for install in self.installs]
        return self.environment in (*listed, *self.named_environments)

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """Return what CI could not install. Only commands about the workflows show these."""
        return self.gatewright.warnings + self.install_warnings


@dataclass(frozen=True)
class Plan:
    """A valid project. Each method that takes an id raises BadInput if there is no such thing."""

    root: Path
    repository: Path
    manifest_files: tuple[Path, ...]
    runs_dir: Path
    env_files: tuple[Path, ...]
    budget: Budget | None
    ci: Ci
    targets: Mapping[str, Target]
    evals: Mapping[str, Eval]
    gates: Mapping[str, Gate]
    warnings: tuple[Diagnostic, ...]
    # The manifests as they were written, for the commands that edit them.
    manifests: "Manifests"
    aliases: ModelAliases
    experiments: Mapping[str, Experiment]
    # The model that writes cases and patches.
    writer: Target | None
    check: CheckSettings
    tokenizer: Path | None = None
    # What the required check runs beside the gates.
    inspections: tuple[Inspector, ...] = ()

    @property
    def has_check(self) -> bool:
        """Return whether there is anything for a workflow to do."""
        return bool(self.gates or self.inspections)

    @property
    def has_workflows(self) -> bool:
        """Return whether `compile` writes workflows for GitHub."""
        return self.has_check and self.ci.settings.github

    @property
    def secrets(self) -> frozenset[str]:
        """Return the names of all the secret variables that any manifest declares."""
        names = frozenset(name for target in self._all_targets() for name in target.secrets)
        return names.union(*(eval.workspace_secrets for eval in self.evals.values()))

    @property
    def model_keys(self) -> frozenset[str]:
        """Return the names of the variables that any declared model takes its key from."""
        names = set(self.aliases.key_variables)
        for target in self._all_targets():
            if target.endpoint and target.endpoint.api_key_env:
                names.add(target.endpoint.api_key_env)
        return frozenset(names)

    @property
    def helper_keys(self) -> frozenset[str]:
        """Return the variables that hold the keys of judges, simulated users and the writer.

        The secrets of checks and of set-up commands are no more the agent's than those.
        """
        names = {name for helper in self._helpers() for name in helper.secrets}
        names.update(*(eval.workspace_secrets for eval in self.evals.values()))
        # One that no case needs yet has no target, but its key is no more the agent's for that.
        declared = [self.manifests.project.manifest.judge] if self.manifests.project else []
        for eval in self.manifests.evals:
            declared += [eval.manifest.judge, eval.manifest.user]
        for helper in filter(None, declared):
            names.update(self._key_variables_of(helper.model))
        return frozenset(names)

    def target(self, id: str) -> Target:
        """Return the agent or workload with that id."""
        return get_by_name("target", id, self.targets)

    def eval(self, id: str) -> Eval:
        """Return the eval with that id."""
        return get_by_name("eval", id, self.evals)

    def experiment(self, id: str) -> Experiment:
        """Return the experiment with that id."""
        return get_by_name("experiment", id, self.experiments)

    def brief(self, id: str) -> "Declared[BriefManifest]":
        """Return the brief with that id, as it was written."""
        briefs = {brief.manifest.id: brief for brief in self.manifests.briefs}
        return get_by_name("brief", id, briefs)

    def declared_eval(self, id: str) -> "Declared[EvalManifest]":
        """Return the eval with that id, as it was written."""
        evals = {eval.manifest.id: eval for eval in self.manifests.evals}
        return get_by_name("eval", id, evals)

    def select_gates(self, ids: Iterable[str] = ()) -> list[Gate]:
        """Return the named gates, or all of them if none is named. Selecting none is an error."""
        selected_ids = list(dict.fromkeys(ids)) or list(self.gates)
        if not selected_ids:
            hint = "add a `kind: Gate` with an `id`, a `target` and an `eval`, or start a `brief`"
            raise BadInput(Diagnostic(Code.EMPTY_SELECTION, "the project has no gate", hint))
        return [get_by_name("gate", id, self.gates) for id in selected_ids]

    def without_cases(self) -> "Plan":
        """Return a far smaller plan, for a command that has no more use for the evals' cases."""
        evals = {id: eval.without_cases() for id, eval in self.evals.items()}
        gates = {
            id: replace(gate, eval=gate.eval.without_cases()) for id, gate in self.gates.items()
        }
        return replace(self, evals=evals, gates=gates)

    def name(self, path: Path) -> str:
        """Return a path as git names it: from the repository's root, with forward slashes."""
        return path.relative_to(self.repository).as_posix()

    def scratch(self, name: str) -> Path:
        """Return a path for output, in a folder that git ignores. That folder is made if absent."""
        folder = self.root / ".gatewright"
        make_ignored_folder(folder)
        return folder / name

    def workflow_file(self, kind: str = "") -> Path:
        """Return the file of the required check, or of one of the workflows named after it."""
        check = self.repository / WORKFLOWS / self.ci.settings.workflow
        return check.with_stem(f"{check.stem}-{kind}") if kind else check

    def _all_targets(self) -> list[Target]:
        """Return the agents and workloads, and the models that judge, play users or write."""
        return [*self.targets.values(), *self._helpers()]

    def _key_variables_of(self, model: ModelSettings | str) -> list[str]:
        """Return the variable that a model or an alias names for its key, if it names one."""
        if isinstance(model, str):
            aliased = self.aliases.models.get(model)
            name = aliased.endpoint.api_key_env if aliased else None
        else:
            name = Endpoint.of(model, None).api_key_env
        return [name] if name else []

    def _helpers(self) -> list[Target]:
        helpers = [helper for eval in self.evals.values() for helper in eval.helpers]
        if self.writer:
            helpers.append(self.writer)
        return helpers
