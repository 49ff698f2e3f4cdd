"""Resolve an Eval manifest: its cases, their checks and weights, and its splits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.loading.case_files import read_rows
from gatewright.compiler.loading.load import Declared
from gatewright.compiler.loading.task_files import with_obstacles
from gatewright.compiler.plan import Case, Check, Eval, Prompt, Target
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.cases import CaseResolver, check_weights
from gatewright.compiler.resolving.checks import EXPECTED, CheckReader, check_trajectory
from gatewright.compiler.resolving.dialogues import routes_file
from gatewright.compiler.resolving.models import Aliases
from gatewright.compiler.resolving.reviews import reviewed
from gatewright.compiler.resolving.weights import GROUPS
from gatewright.spec.agent import AgentManifest
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import Code, counted, suggest
from gatewright.spec.evals import FULL_SPLIT, EvalManifest, Helper, TagSplit
from gatewright.spec.fingerprinted import stub_form
from gatewright.spec.registry import SCORER_FILE_KEY

_LONGEST_ID = 200


def resolve_eval(
    declared: Declared[EvalManifest], root: Path, aliases: Aliases, judge: Target | None
) -> Eval | None:
    """None when its cases are in no state to be referred to. `judge` is the Project's."""
    manifest, place, paths = declared.manifest, declared.place, declared.paths
    problems, defaults = paths.problems, {}
    if manifest.trajectory:
        check_trajectory(manifest.trajectory, place / "trajectory", problems)
        defaults = manifest.trajectory.model_dump(exclude_unset=True)
    judge = resolve_helper("judge", manifest.judge, place, aliases, paths) or judge
    user = resolve_helper("user", manifest.user, place, aliases, paths)
    reader = CheckReader(paths, root, defaults)
    shared = list(reader.written(manifest.checks, place / "checks"))
    if manifest.scorer_file:
        shared.append(reader.scorer_file(manifest.scorer_file, place / SCORER_FILE_KEY))
    if (read := read_rows(declared)) is None:
        return None
    rows, file, tasks = read
    if not rows:
        message = f"eval `{manifest.id}` has no case"
        hint = "add a case, such as `{input: ..., expected: ...}`"
        problems.error(Code.EMPTY_EVAL, place / "cases", message, hint)
        return None

    reader = replace(reader, paths=paths.beside(file)) if file else reader
    routes = routes_file(root, manifest.id)
    # A task file is judged by prose alone, so its rubrics stay even where no judge is named yet.
    resolver = CaseResolver(declared, reader, shared, routes, bool(judge or tasks), bool(user))
    resolved = [resolver.resolve(row) for row in rows]
    if tasks:
        resolved = with_obstacles(resolved, tasks, bool(judge), problems)
    cases = _with_ids([case for each in resolved if each for case in each], problems)
    every = frozenset(case.id for case in cases)
    if manifest.reviews and cases and not (cases := reviewed(cases, manifest.id, manifest.reviews)):
        message, hint = "every case has been rejected", "remove a review, or add a case"
        problems.error(Code.EMPTY_EVAL, place / "reviews", message, hint)
    if places := resolver.ungraded:
        message = f"`rubric` is not checked: the eval has no judge ({counted(len(places), 'case')})"
        hint = "add `judge: {model: ...}` to the Eval or the Project"
        problems.warning(Code.NOT_CHECKED, places[0].key_location, message, hint)
    if None in resolved:
        return None

    used = {check.metric: check for case in cases for check in case.checks}
    check_weights(manifest.weights, [*used.values()], place / "weights", problems)
    is_played = any(
        c.setting and c.setting.dialogue and not c.setting.dialogue.paths for c in cases
    )
    helpers = {
        "rubric": judge if "rubric" in used else None,
        "dialogue": user if is_played else None,
    }
    scoring = {name: _scoring(manifest, name, shared, helpers.get(name)) for name in used}
    scoring |= {name: [scoring[name], version] for name, (_, version) in reader.packs.items()}
    return Eval(
        id=manifest.id,
        cases=tuple(cases),
        splits=_splits(declared, cases, every),
        scoring=scoring,
        sources=frozenset(paths.named).union(*(each.sources for each in helpers.values() if each)),
        judge=helpers["rubric"],
        user=helpers["dialogue"],
        code={name: modules for name, (_, modules) in reader.code.items()},
        is_generated=manifest.generated,
        packs=frozenset(scorer for scorer, _ in reader.packs.values()),
    )


def resolve_helper(
    key: str, helper: Helper | None, owner: Place, aliases: Aliases, paths: Paths
) -> Target | None:
    """As a target, so that its calls are retried, metered and recorded like any other's."""
    paths = replace(paths, named=set())
    if not (helper and (found := aliases.resolve(helper.model, owner / key / "model", paths))):
        return None
    manifest = AgentManifest(
        kind="Agent",
        id=key,
        adapter="provider",
        model=found[0],
        stub=helper.stub,
        timeout_seconds=helper.timeout_seconds,
    )
    prompts = {"instructions": Prompt(helper.instructions, None)} if helper.instructions else {}
    bare, sources = Target.bare(manifest), frozenset(paths.named)
    return replace(bare, model=found[0], endpoint=found[1], prompts=prompts, sources=sources)


def _scoring(
    manifest: EvalManifest, metric: str, shared: list[Check], helper: Target | None
) -> JsonValue:
    """What the eval itself sets for a metric."""
    found: dict[str, JsonValue] = {
        "scorer": manifest.scorer if metric == EXPECTED else metric,
        "weight": float(manifest.weights.get(metric, 1)),
        "checks": [check.config for check in shared if check.metric == metric],
    }
    groups = {name: float(weight) for name, weight in manifest.weights.items() if name in GROUPS}
    if manifest.bundle or groups:
        found["bundle"] = [manifest.bundle, {**groups}]
    if helper and (endpoint := helper.endpoint):
        found["model"] = [endpoint.base_url, endpoint.settings, endpoint.deployments]
        found["told"] = [prompt.text for prompt in helper.prompts.values()]
        found["stub"] = [stub_form(each) for each in helper.settings.stub]
    return found


def _with_ids(cases: list[Case], problems: Problems) -> list[Case]:
    """Name the unnamed cases by content, so that their ids do not depend on their order."""
    stems = ["" if case.id else case.input_fingerprint[:10] for case in cases]
    sharing, copies = Counter(stems), Counter[str]()
    first: dict[str, Case] = {}
    named = []
    for case, stem in zip(cases, stems, strict=True):
        if stem:
            id = f"case-{stem}" + (f"-{case.fingerprint[:6]}" if sharing[stem] > 1 else "")
            copies[id] += 1
            case = case._replace(id=id if copies[id] == 1 else f"{id}-{copies[id]}")
        elif len(case.id) > _LONGEST_ID or not case.id.isprintable():
            hint = f"use one line of up to {_LONGEST_ID} printable characters"
            problems.error(Code.BAD_VALUE, case.place / "id", "this is no id", hint)
        if (earlier := first.setdefault(case.id, case)) is not case:
            hint = f"rename one; the first is on line {earlier.place.location.line}"
            message = f"another case has the id `{case.id}`"
            problems.error(Code.DUPLICATE_ID, case.place / "id", message, hint)
        named.append(case)
    return named


def check_tags(cases: Sequence[Case], tags: list[str], place: Place, problems: Problems) -> None:
    """Report each of `tags` that no case has."""
    known = {tag for case in cases for tag in case.tags}
    for index, tag in enumerate(tags):
        if tag not in known:
            hint = suggest(tag, known) if known else "add `tags` to a case"
            problems.error(
                Code.DANGLING_REFERENCE, place / index, f"no case is tagged `{tag}`", hint
            )


def _splits(
    declared: Declared[EvalManifest], cases: list[Case], every: frozenset[str]
) -> dict[str, frozenset[str]]:
    """`every` has the ids of rejected cases too."""
    problems = declared.paths.problems
    ids = frozenset(case.id for case in cases)
    splits = {FULL_SPLIT: ids}
    for name, split in declared.manifest.splits.items():
        place = declared.place / "splits" / name
        members = as_list(split.tags) if isinstance(split, TagSplit) else split
        if name == FULL_SPLIT:
            message = f"`{FULL_SPLIT}` is always every case"
            problems.error(Code.BAD_VALUE, place.key_location, message, "remove or rename it")
        elif not members:
            hint = "list case ids, or write `{tags: [...]}`"
            problems.error(Code.EMPTY_SPLIT, place, f"split `{name}` has no case", hint)
        elif isinstance(split, TagSplit):
            check_tags(cases, members, place / "tags", problems)
            splits[name] = frozenset(c.id for c in cases if not set(members).isdisjoint(c.tags))
        else:
            splits[name] = ids & {*members}
            for index, id in enumerate(members):
                if id not in every:
                    message = f"there is no case `{id}`"
                    problems.error(
                        Code.DANGLING_REFERENCE, place / index, message, suggest(id, ids)
                    )
    return splits
