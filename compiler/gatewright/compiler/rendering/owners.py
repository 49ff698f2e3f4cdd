"""Make the lines of a CODEOWNERS file that put a project's bar under review."""

import re
from collections.abc import Sequence

from gatewright.compiler.plan import Plan
from gatewright.compiler.rendering.render import SESSIONS_FILE
from gatewright.compiler.repository.paths import BASELINES
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic

_HEADING = "# Gatewright: the bar that changes are held to. Keep this last, as the last match wins."
_OWNER = re.compile(r"@[\w.-]+(/[\w.-]+)?|[\w.+-]+@[\w.-]+")
# CODEOWNERS has no way to escape most of these.
_SPECIAL_CHARACTER = re.compile(r"[\s#*\[\]\\]")
_PROJECT_FOLDERS = (BASELINES, "recordings", "approvals")
# Where CI systems keep the jobs that teams write themselves.
_CI_PATHS = (
    *(".buildkite/", ".circleci/", ".github/", ".gitlab-ci.yml", ".gitlab/"),
    *("Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml"),
)


def codeowners_lines(plan: Plan, owners: Sequence[str]) -> list[str]:
    """Return a heading, and a line for each folder and file that sets the bar."""
    for owner in owners:
        if not _OWNER.fullmatch(owner):
            hint = "write `@user`, `@org/team` or an e-mail address"
            raise BadInput(Diagnostic(Code.USAGE, f"`{owner}` is no code owner", hint))

    lines = [_HEADING]
    for path in _guarded_folders(plan) + _guarded_files(plan):
        # `?` matches any one character.
        pattern = _SPECIAL_CHARACTER.sub("?", path)
        lines.append(f"/{pattern} {' '.join(owners)}")
    return lines


def _guarded_folders(plan: Plan) -> list[str]:
    project_folders = [f"{plan.name(plan.root / name)}/" for name in _PROJECT_FOLDERS]
    if plan.ci.settings.github:
        return [".github/", *project_folders]
    return [*_other_ci_paths(plan), *project_folders]


def _other_ci_paths(plan: Plan) -> list[str]:
    return [name for name in _CI_PATHS if (plan.repository / name).exists()]


def _guarded_files(plan: Plan) -> list[str]:
    files = {plan.name(file) for file in plan.manifest_files}
    files.add(plan.name(plan.root / SESSIONS_FILE))
    for gate in plan.gates.values():
        files.update(gate.eval.sources)
    # A wheel of Gatewright, or a requirement, could stand in for the judge of the check.
    files.update(name for name in plan.ci.sources if (plan.repository / name).is_file())
    return sorted(files)
