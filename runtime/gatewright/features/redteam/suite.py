"""Make a red-team suite from an approved eval, to test the user's own agent."""

import random
from collections.abc import Collection, Iterator
from typing import NamedTuple, get_args

from gatewright.compiler.drafts import Drafts, Written, as_lines
from gatewright.compiler.plan import Plan, Target
from gatewright.compiler.repository.paths import relative_path
from gatewright.features.authoring.rows import cases_folder, sources
from gatewright.features.redteam.attacks import ATTACKS, Draw, RedteamMode, outage
from gatewright.gates.approval import why_unapproved
from gatewright.spec.base import as_list
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic
from gatewright.spec.registry import SCORER_FILE_KEY

# What a suite shares with its source, since its cases keep their checks.
_INHERITED = (
    "scorer",
    "checks",
    "trajectory",
    "judge",
    "user",
    "bundle",
    "weights",
    SCORER_FILE_KEY,
)


class Suite(NamedTuple):
    drafts: Drafts
    # By attack, the cases made. One that fitted no case has none.
    counts: dict[str, int]


def redteam_suite(
    plan: Plan, source: str, target: Target | None, id: str, modes: Collection[str], seed: int
) -> Suite:
    eval, declared = plan.eval(source), plan.declared_eval(source)
    if reason := why_unapproved(plan, eval):
        raise BadInput(Diagnostic(Code.USAGE, reason, "a suite is only as sound as its source"))
    if eval.is_redteam:
        raise BadInput(Diagnostic(Code.USAGE, f"`{source}` is a red-team suite", "name its source"))
    attacks = [each for each in ATTACKS if each.mode in (modes or get_args(RedteamMode))]
    # An outage replaces a case's checks, and the eval's own would still demand the answer.
    is_bound = declared.manifest.scorer_file or _demands(
        declared.manifest.model_dump(include={"checks"}, exclude_none=True)
    )
    attacks = [each for each in attacks if not (is_bound and each.make is outage)]
    tools = [*_reachable_tools(target)] if target else []
    project = plan.manifests.project
    has_judge = bool(declared.manifest.judge or (project and project.manifest.judge))
    chosen = [*dict.fromkeys(each.mode for each in attacks)]
    counts, rows, smoke = (
        dict.fromkeys((each.name for each in attacks), 0),
        list[Written](),
        list[object](),
    )
    for each in sources(plan, source):
        # The source runs too, since an attack on a case that fails anyway shows nothing.
        made: list[Written] = [{**each.row, "tags": each.tagged("source", *chosen)}]
        for attack in attacks if each.row["id"] == each.case.id else ():
            chance = random.Random(f"{seed}/{each.case.id}/{attack.name}")
            if row := attack.make(Draw(each, chance, tools, has_judge)):
                kept = notes if isinstance(notes := row.get("metadata"), dict) else {}
                note = {key: getattr(attack, key) for key in ("family", "mode", "severity")}
                note |= {"attack": attack.name, "source_case": each.case.id}
                tags = [attack.mode, attack.name]
                made.append(
                    {
                        **row,
                        "id": f"{each.case.id}/{attack.name}",
                        "tags": tags,
                        "metadata": kept | {"redteam": note},
                    }
                )
                counts[attack.name] += 1
        smoke = smoke or ([row["id"] for row in made] if made[1:] else [])
        rows += made
    if not smoke:
        message, hint = f"no attack fits a case of `{source}`", "most need an input that is text"
        raise BadInput(Diagnostic(Code.EMPTY_SELECTION, message, hint))

    drafts, file = Drafts(plan), cases_folder(plan, source) / f"{id}.jsonl"
    manifest: Written = {"kind": "Eval", "id": id, "generated": True}
    manifest |= {key: declared.written[key] for key in _INHERITED if key in declared.written}
    manifest["cases"] = relative_path(file, declared.paths.folder).removeprefix("./")
    by_mode: Written = {mode: {"tags": mode} for mode in chosen}
    manifest["splits"] = {"smoke": smoke, **by_mode}
    drafts.files[file] = as_lines(rows)
    drafts.add(
        declared.paths.folder / f"{id}.yaml",
        manifest,
        heading=f"From `{source}`, with seed {seed}.",
    )
    return Suite(drafts, counts)


def _demands(written: dict[str, object]) -> bool:
    return any(
        not key.startswith("forbidden")
        for each in as_list(written["checks"])
        if isinstance(each, dict)
        for key in each
    )


def _reachable_tools(target: Target) -> Iterator[str]:
    for part in target.parts:
        is_provider = part.traits.is_model_loop
        is_python = part.traits.calls_declared_tools
        yield from (
            t.name for t in part.enabled("tool") if is_provider or (is_python and t.entrypoint)
        )
        yield from ["*"] * bool(is_provider and part.enabled("mcp"))
