"""Whether an earlier attempt was at the same check, on this machine or on another."""

import os
import re
from functools import cached_property
from pathlib import Path

from gatewright.compiler.plan.services import outside_service
from gatewright.gates.bars import Bar
from gatewright.runtime.dependencies.changes import TreeChanges
from gatewright.runtime.dependencies.declared import DeclaredFiles
from gatewright.runtime.dependencies.references import FileReferences
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.gateway.routing.variables import VARIABLE_NAMES
from gatewright.runtime.records.long_json import lazy_dump, long_fingerprint
from gatewright.runtime.records.runs import Run
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.setup.file_log import ROLES

# The keys of a gate that say when it runs, what it may spend and what becomes of its verdict, and
# the rules that its trials do not bear on. An edit of one gives no new draw.
_KEYS_THAT_KEEP_EVIDENCE = {
    "attachment",
    "baseline_trials",
    "budget",
    "description",
    "fallback",
    "forbid_imports",
    "max_overhead",
    "max_prefix_growth",
    "max_prefix_tokens",
    "max_trials",
    "min_coverage",
    "mode",
    "on_inconclusive",
    "require_approval",
    "require_clean_benchmark",
    "shards",
    "trigger",
    "watch",
}
# The password and the query of a URL, either of which may be a key.
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@|\?.*")
# The variables that by their names choose a model, a prompt or how the model answers. Any other
# may differ from run to run, as a CI job's number and the path of a log do, even if it is read.
_MODEL_SETTING = re.compile(
    r"(\w+_)?(MODEL|LLM|SYSTEM_PROMPT|(MODEL|LLM|PROMPT)_(NAME|ID|VERSION|VARIANT)"
    r"|(OPENAI|CHAT|MODEL)_DEPLOYMENT(_NAME)?|(LLM|MODEL|AI)_PROVIDER"
    r"|TEMPERATURE|TOP_[PK]|MAX_(\w+_)?TOKENS|REASONING_EFFORT)"
)
# A word of a command that runs a script, whose text says which other files it uses.
_SCRIPT = re.compile(r"(.*/)?(sh|bash|dash|zsh|node|npm|pnpm|yarn)|.+\.(sh|bash|[mc]?[jt]s|py)")
# These programs find the sources to build by themselves.
_BUILDERS = ("cargo", "docker", "dotnet", "go", "gradle", "gradlew", "make", "mvn", "podman")
# Tests, and the files of CI systems and of nox.
_DEVELOPMENT_FILE = re.compile(
    r"(.*/)?((tests?|__tests__|\.circleci|\.buildkite)/.*|test_[^/]*|[^/]*[._](test|spec)\.\w+"
    r"|(noxfile|gatewright_nox)\.py|\.(gitlab-ci|pre-commit-config)\.ya?ml|Jenkinsfile)"
)


def check_fingerprint(run: Run, declared: DeclaredFiles, bar: Bar, is_scheduled: bool) -> str:
    """Fingerprint all that a check depends on, apart from the target's surfaces and files.

    `bar` is the one that is compared with. A change's own bar is left out, since to refresh the
    baseline in a pull request would otherwise give a new draw against that of the base commit.
    """
    baseline = None
    if bar.baseline:
        baseline = lazy_dump(bar.baseline.with_acceptance(None), exclude_defaults=True)
    return long_fingerprint(
        {
            "rules": bar.rules.model_dump(exclude=_KEYS_THAT_KEEP_EVIDENCE, exclude_defaults=True),
            "baseline": baseline,
            "is_scheduled": is_scheduled,
            "cases": {case.id: case.fingerprint for case in declared.eval.cases},
            "scorers": run.scorers,
            "mode": "incremental" if run.is_incremental else run.mode,
            "variables": run.environment,
            "model_settings": _model_settings(),
            "endpoints": [_CREDENTIALS.sub("", os.getenv(name, "")) for name in VARIABLE_NAMES],
            "python": [part.settings.python for part in declared.target.parts],
            "python_versions": _minor_versions(run),
            "is_out_of_sync": run.out_of_sync is not None,
        }
    )


class SameFiles:
    """Tells whether the files behind an earlier run are as they were, whatever else has changed."""

    def __init__(self, declared: DeclaredFiles) -> None:
        self._declared = declared
        self._tree = declared.tree
        self._changes = TreeChanges(declared)

    def used_by(self, folder: Path) -> UsedFiles | None:
        """Return the list of the files that a stored run used, if it has one."""
        return self._changes.files_used_by(folder)

    def hold_for(self, run: Run, used_files: UsedFiles) -> bool:
        """Return whether the run was of today's target and scorers."""
        if outside_service(self._declared.target):
            return False
        if not self._changes.has_same_surfaces(run, used_files):
            return False
        known_inputs = set(self._changes.of_known_inputs(used_files))
        if not all(self._is_covered_by_locks(name, used_files) for name in known_inputs):
            return False
        # An untraced program may read other files too.
        possible = set(self._changes.since_elsewhere(run, used_files)) - known_inputs
        possible -= self._tree.ignored(possible)
        possible = {name for name in possible if not self._is_for_others(name)}
        if not possible:
            return True
        references = self._declared.references(used_files.names("agent", "read"))
        return self._names_its_files(references) and not any(map(references.names, possible))

    def _names_its_files(self, references: FileReferences) -> bool:
        """Return whether the target is made of scripts, which name the files that they use."""
        for part in self._declared.target.parts:
            is_script = any(map(_SCRIPT.fullmatch, part.settings.command))
            if not (is_script or part.settings.entrypoint):
                return False
        return not any(map(references.spells_out, _BUILDERS))

    def _is_covered_by_locks(self, name: str, used_files: UsedFiles) -> bool:
        """Return whether it is a dependency file, and the surfaces of locks say all that counts."""
        if used_files.untraced or not self._declared.surfaces.locks:
            return False
        is_read = any(name in used_files.names(role, "read") for role in ROLES)
        is_setting = name in self._declared.settings or name in used_files.names("agent", "setting")
        return is_setting and not (is_read or self._tree.is_env_file(name))

    def _is_for_others(self, name: str) -> bool:
        return bool(_DEVELOPMENT_FILE.fullmatch(name)) or name in self._files_of_others

    @cached_property
    def _files_of_others(self) -> set[str]:
        """Return the files of the project's other targets, and of its other evals' scorers."""
        plan = self._tree.plan
        files: set[Path] = set()
        for target in plan.targets.values():
            files.update(read_surfaces(target, plan.root, plan.repository).files)
        for eval in plan.evals.values():
            files.update(file for modules in eval.code.values() for file in modules)
        own = self._declared.surface_files | self._declared.scorer_code
        return set(map(self._tree.name, files)) - own


def _model_settings() -> dict[str, str]:
    variables = sorted(os.environ.items())
    return {name: value for name, value in variables if value and _MODEL_SETTING.fullmatch(name)}


def _minor_versions(run: Run) -> list[str]:
    """Return the versions of a run's Pythons without the last part, in which runners differ."""
    return sorted({(used.version or "").rpartition(".")[0] for used in run.interpreters})
