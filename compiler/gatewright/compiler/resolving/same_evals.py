"""The large evals that a copy of a project takes from its checkout, rather than hold them twice."""

from pathlib import Path

from gatewright.compiler.loading.load import Declared, Manifests
from gatewright.compiler.plan import Eval, Plan
from gatewright.spec.evals import EvalManifest

_FEWEST_CASES = 500


def same_evals(manifests: Manifests, repository: Path, checkout: Plan) -> dict[str, Eval]:
    """Return, by id, the checkout's evals that the copy's manifests would resolve to again."""
    if _written_project(manifests) != _written_project(checkout.manifests):
        return {}
    same = {}
    for declared in manifests.evals:
        eval = checkout.evals.get(declared.manifest.id)
        is_large = eval is not None and len(eval.cases) >= _FEWEST_CASES
        if eval and is_large and _is_only_data(eval) and _is_same(declared, repository, checkout):
            same[eval.id] = eval
    return same


def _written_project(manifests: Manifests) -> str | None:
    return repr(manifests.project.written) if manifests.project else None


def _is_only_data(eval: Eval) -> bool:
    """Return whether it has nothing that would lead into the checkout."""
    if eval.helpers or eval.code or eval.entrypoints or eval.packs or eval.skill:
        return False
    return not any(case.fixture or case.obstacles for case in eval.cases)


def _is_same(declared: Declared[EvalManifest], repository: Path, checkout: Plan) -> bool:
    """Return whether both have one manifest, which names only a file of cases with one content."""
    own = checkout.declared_eval(declared.manifest.id)
    cases = declared.manifest.cases
    # As text, since `1` would equal `1.0` and `true`.
    if repr(declared.written) != repr(own.written) or not isinstance(cases, str):
        return False
    manifest_name = checkout.name(own.file)
    cases_name = checkout.name(own.file.parent / cases)
    if checkout.evals[own.manifest.id].sources != {manifest_name, cases_name}:
        return False
    copy = repository / cases_name
    if declared.file != repository / manifest_name or not copy.is_file():
        return False
    return copy.read_bytes() == (checkout.repository / cases_name).read_bytes()
