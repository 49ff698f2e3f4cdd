"""The resolving of an Eval manifest: its cases, what scores them, and its splits."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from gatewright.compiler.loading.case_files import read_rows
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.plan import Case, Check, Eval, Target
from gatewright.compiler.problems import Problems
from gatewright.compiler.readers.source import Document
from gatewright.compiler.resolving.case_fingerprints import check_form
from gatewright.compiler.resolving.cases import CaseResolver
from gatewright.compiler.resolving.checks import EXPECTED, CheckResolver, PackScorer
from gatewright.compiler.resolving.dialogues import routes_file
from gatewright.compiler.resolving.environments import Environments
from gatewright.compiler.resolving.fixture_folders import FixtureFolders
from gatewright.compiler.resolving.helper_models import resolve_helper
from gatewright.compiler.resolving.inspections import in_sequence
from gatewright.compiler.resolving.models import ModelResolver
from gatewright.compiler.resolving.obstacles import with_obstacles, with_unjudged_rubrics
from gatewright.compiler.resolving.scorer_settings import check_trajectory
from gatewright.compiler.resolving.splits import resolve_splits
from gatewright.compiler.resolving.weights import GROUPS, check_weights
from gatewright.compiler.resolving.workspaces import WorkspaceResolver
from gatewright.spec.diagnostics import Code
from gatewright.spec.evals import EvalManifest
from gatewright.spec.fingerprinted import stub_form
from gatewright.spec.registry import SCORER_FILE_KEY

_MAX_ID_LENGTH = 200
# An unnamed case is named by this many digits of its input's fingerprint, and where that is not
# enough, of its own.
_INPUT_DIGITS = 10
_CASE_DIGITS = 6
# An eval with more cases has them in their compact form.
MOST_WHOLE_CASES = 30_000


class _ResolvedCases(NamedTuple):
    """The cases of an eval."""

    # Those that no review has rejected.
    kept: list[Case]
    all_ids: frozenset[str]
    skill: str | None


def resolve_eval(
    declared: Declared[EvalManifest],
    root: Path,
    models: ModelResolver,
    default_judge: Target | None,
    environments: Environments,
    folders: FixtureFolders,
) -> Eval | None:
    """Return the eval, or None if its cases are in no state to be referred to."""
    manifest = declared.manifest
    place = declared.place
    paths = declared.paths
    pack_version = partial(environments.scorer_version, manifest.id, paths.problems)
    checks = CheckResolver(paths, root, _trajectory_defaults(declared), pack_version, folders)
    judge = resolve_helper("judge", manifest.judge, place, models, paths) or default_judge
    user = resolve_helper("user", manifest.user, place, models, paths)
    shared_checks = _shared_checks(declared, checks)
    workspaces = WorkspaceResolver(folders)
    workspaces.declare_for_all(manifest.workspace, place / "workspace", paths)
    resolved = _resolve_cases(declared, checks, shared_checks, workspaces, bool(judge), bool(user))
    if resolved is None:
        return None
    cases = resolved.kept

    checks_by_metric = {check.metric: check for case in cases for check in case.checks}
    check_weights(manifest.weights, checks_by_metric.values(), place / "weights", paths.problems)
    # A model that no case needs is left out, so that its key is not demanded.
    helpers = {}
    if judge and "rubric" in checks_by_metric:
        helpers["rubric"] = judge
    if user and _needs_simulated_user(cases):
        helpers["dialogue"] = user
    # So is a pack's scorer that only rejected cases use.
    packs = {metric: pack for metric, pack in checks.packs.items() if metric in checks_by_metric}
    scoring = _scoring(manifest, checks_by_metric, in_sequence(shared_checks), helpers, packs)
    splits = resolve_splits(declared, cases, resolved.all_ids)
    if len(cases) > MOST_WHOLE_CASES:
        from gatewright.compiler.plan.compact_cases import make_compact

        make_compact(cases)
    return Eval(
        id=manifest.id,
        cases=tuple(cases),
        splits=splits,
        scoring=scoring,
        sources=frozenset(paths.named).union(*(helper.sources for helper in helpers.values())),
        judge=helpers.get("rubric"),
        user=helpers.get("dialogue"),
        code={metric: code.modules for metric, code in checks.code.items()},
        entrypoints=frozenset(
            code.entrypoint for metric, code in checks.code.items() if metric in checks_by_metric
        ),
        packs={scorer.name: scorer.pack_version for scorer in packs.values()},
        is_generated=manifest.generated,
        skill=resolved.skill,
    )


def _trajectory_defaults(declared: Declared[EvalManifest]) -> dict[str, JsonValue]:
    trajectory = declared.manifest.trajectory
    if trajectory is None:
        return {}
    check_trajectory(trajectory, declared.place / "trajectory", declared.paths.problems)
    return trajectory.model_dump(exclude_unset=True)


def _shared_checks(declared: Declared[EvalManifest], checks: CheckResolver) -> list[Check]:
    """Return the checks that the eval adds to every case."""
    manifest = declared.manifest
    shared = checks.resolve_all(manifest.checks, declared.place / "checks")
    if manifest.scorer_file:
        place = declared.place / SCORER_FILE_KEY
        shared.append(checks.resolve_scorer_file(manifest.scorer_file, place))
    return shared


def _resolve_cases(
    declared: Declared[EvalManifest],
    checks: CheckResolver,
    shared_checks: list[Check],
    workspaces: WorkspaceResolver,
    has_judge: bool,
    has_user: bool,
) -> _ResolvedCases | None:
    """Return the cases, or None if there is no row or if any row is broken."""
    problems = declared.paths.problems
    eval_id = declared.manifest.id
    read = read_rows(declared)
    if read is None:
        return None
    if not read.rows:
        message = f"eval `{eval_id}` has no case"
        hint = "add a case, such as `{input: ..., expected: ...}`"
        problems.error(Code.EMPTY_EVAL, declared.place / "cases", message, hint)
        return None

    if read.file:
        checks = replace(checks, paths=declared.paths.beside(read.file))
    resolver = CaseResolver(
        declared,
        checks,
        shared_checks,
        workspaces,
        routes_file(checks.root, eval_id),
        # A task file is judged by prose alone, so its rubrics stay even where no judge is named.
        has_judge=has_judge or bool(read.tasks),
        has_user=has_user,
    )
    cases_by_row = [resolver.resolve(row) for row in _taken_from(read.rows)]
    if read.tasks:
        cases_by_row = with_obstacles(cases_by_row, read.tasks, has_judge, problems)
    cases = []
    for row_cases in cases_by_row:
        if row_cases:
            cases += row_cases

    cases = _assign_ids(cases, problems)
    kept = _apply_reviews(declared, cases)
    if resolver.unjudged:
        kept = with_unjudged_rubrics(kept, resolver.unjudged, problems)
    if None in cases_by_row:
        return None
    return _ResolvedCases(kept, frozenset(case.id for case in cases), read.skill)


def _taken_from(rows: list[Document]) -> Iterator[Document]:
    """Yield the rows and empty their list, so that the memory of each is free for the next case."""
    rows.reverse()
    while rows:
        yield rows.pop()


def _assign_ids(cases: list[Case], problems: Problems) -> list[Case]:
    """Return the cases, each with an id, and report the ids that are invalid or repeated.

    An unnamed case is named by its content, so that its id does not depend on the order.
    """
    unnamed_inputs = Counter(
        case.input_fingerprint[:_INPUT_DIGITS] for case in cases if not case.id
    )
    copies = Counter[str]()
    first_by_id: dict[str, Case] = {}
    named = []
    for case in cases:
        if not case.id:
            case = case._replace(id=_derive_id(case, unnamed_inputs, copies))
        elif len(case.id) > _MAX_ID_LENGTH or not case.id.isprintable():
            hint = f"use one line of up to {_MAX_ID_LENGTH} printable characters"
            problems.error(Code.BAD_VALUE, case.place / "id", "this is no id", hint)
        first = first_by_id.setdefault(case.id, case)
        if first is not case:
            message = f"another case has the id `{case.id}`"
            hint = f"rename one; the first is on line {first.place.location.line}"
            problems.error(Code.DUPLICATE_ID, case.place / "id", message, hint)
        named.append(case)
    return named


def _derive_id(case: Case, unnamed_inputs: Counter[str], copies: Counter[str]) -> str:
    """Return an id for an unnamed case, and count it in `copies` to number identical cases."""
    input_digits = case.input_fingerprint[:_INPUT_DIGITS]
    id = f"case-{input_digits}"
    if unnamed_inputs[input_digits] > 1:
        id += f"-{case.fingerprint[:_CASE_DIGITS]}"
    copies[id] += 1
    return id if copies[id] == 1 else f"{id}-{copies[id]}"


def _apply_reviews(declared: Declared[EvalManifest], cases: list[Case]) -> list[Case]:
    manifest = declared.manifest
    if not (manifest.reviews and cases):
        return cases
    from gatewright.compiler.resolving.reviews import apply_reviews

    kept = apply_reviews(cases, manifest.id, manifest.reviews)
    if not kept:
        message = "every case has been rejected"
        hint = "remove a review, or add a case"
        declared.paths.problems.error(Code.EMPTY_EVAL, declared.place / "reviews", message, hint)
    return kept


def _needs_simulated_user(cases: Sequence[Case]) -> bool:
    """Return whether any case has a dialogue with no lines written for its user."""
    dialogues = (case.fixture.dialogue for case in cases if case.fixture)
    return any(dialogue and not dialogue.paths for dialogue in dialogues)


def _scoring(
    manifest: EvalManifest,
    metrics: Collection[str],
    shared_checks: list[Check],
    helpers: dict[str, Target],
    packs: dict[str, PackScorer],
) -> dict[str, JsonValue]:
    """Return what the eval itself sets for each metric. This form goes into fingerprints."""
    scoring: dict[str, JsonValue] = {}
    for metric in metrics:
        form = _metric_form(manifest, metric, shared_checks)
        if metric in helpers:
            form |= _helper_form(helpers[metric])
        scoring[metric] = form
    for metric, scorer in packs.items():
        scoring[metric] = [scoring[metric], scorer.pack_version]
    return scoring


def _metric_form(
    manifest: EvalManifest, metric: str, shared_checks: list[Check]
) -> dict[str, JsonValue]:
    form: dict[str, JsonValue] = {
        "scorer": manifest.scorer if metric == EXPECTED else metric,
        "weight": float(manifest.weights.get(metric, 1)),
        "checks": [check_form(check) for check in shared_checks if check.metric == metric],
    }
    group_weights: dict[str, JsonValue] = {
        name: float(weight) for name, weight in manifest.weights.items() if name in GROUPS
    }
    if manifest.bundle or group_weights:
        form["bundle"] = [manifest.bundle, group_weights]
    return form


def _helper_form(helper: Target) -> dict[str, JsonValue]:
    endpoint = helper.endpoint
    assert endpoint
    return {
        "model": [endpoint.base_url, endpoint.settings, endpoint.deployments],
        "told": [prompt.text for prompt in helper.prompts.values()],
        "stub": [stub_form(reply) for reply in helper.settings.stub],
    }
