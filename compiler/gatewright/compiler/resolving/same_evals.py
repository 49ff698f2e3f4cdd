"""The large evals that a copy of a project takes from its checkout, rather than hold them twice."""

import filecmp
from dataclasses import replace
from pathlib import Path

from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.plan import Case, Eval, Plan
from gatewright.spec.evals import EvalManifest

_FEWEST_CASES = 500


def same_evals(
    manifests: Manifests, repository: Path, checkout: Plan, *, compares_cases: bool
) -> dict[str, Eval]:
    """Return, by id, the checkout's evals that the copy's manifests would resolve to again.

    Without `compares_cases`, the copy may have other cases in the same file.
    """
    if _written_project(manifests) != _written_project(checkout.manifests):
        return {}
    same = {}
    for declared in manifests.evals:
        eval = checkout.evals.get(declared.manifest.id)
        if eval is None or not _can_be_shared(eval):
            continue
        files = _files_of_cases(declared, repository, checkout)
        if files and (not compares_cases or filecmp.cmp(*files, shallow=False)):
            same[eval.id] = eval
    return same


def with_same_cases(eval: Eval, checkout: Plan) -> Eval:
    """Return a copy's eval with the checkout's own case in the place of each that is equal."""
    own = checkout.evals.get(eval.id)
    if own is None or own is eval or not (_can_be_shared(own) and _can_be_shared(eval)):
        return eval
    cases = []
    for case in eval.cases:
        own_case = own.by_id.get(case.id)
        is_equal = own_case and _without_places(own_case) == _without_places(case)
        cases.append(own_case if own_case and is_equal else case)
    return replace(eval, cases=tuple(cases))


def _without_places(case: Case) -> list[object]:
    checks = tuple(check._replace(place=None) if check.place else check for check in case.checks)
    return [part for part in case._replace(checks=checks) if part is not case.place]


def _written_project(manifests: Manifests) -> str | None:
    return repr(manifests.project.written) if manifests.project else None


def _can_be_shared(eval: Eval) -> bool:
    """Return whether it is large, and has nothing that would lead into the checkout."""
    if len(eval.cases) < _FEWEST_CASES:
        return False
    if eval.helpers or eval.code or eval.entrypoints or eval.packs or eval.skill:
        return False
    return not any(case.fixture or case.obstacles for case in eval.cases)


def _files_of_cases(
    declared: Declared[EvalManifest], repository: Path, checkout: Plan
) -> tuple[Path, Path] | None:
    """Return each side's file of cases, if both have one manifest that names nothing else."""
    own = checkout.declared_eval(declared.manifest.id)
    cases = declared.manifest.cases
    # As text, since `1` would equal `1.0` and `true`.
    if repr(declared.written) != repr(own.written) or not isinstance(cases, str):
        return None
    manifest_name = checkout.name(own.file)
    cases_name = checkout.name(own.file.parent / cases)
    if checkout.evals[own.manifest.id].sources != {manifest_name, cases_name}:
        return None
    copy = repository / cases_name
    if declared.file != repository / manifest_name or not copy.is_file():
        return None
    return copy, checkout.repository / cases_name
