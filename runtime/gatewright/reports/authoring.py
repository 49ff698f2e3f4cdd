"""Reports of what is learnt, generated and reviewed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from gatewright.authoring.briefs import guidance
from gatewright.authoring.checkpoints import Checkpoint
from gatewright.authoring.generating import Generated
from gatewright.authoring.reading import Survey
from gatewright.compiler.plan import Case, Eval, Plan
from gatewright.evals.attacks import RedteamReport
from gatewright.release.concerns import Concern
from gatewright.reports.lines import excerpt, facts, line, shown_path, table, word
from gatewright.reports.markdown import code, prose
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.runtime.running.selection import input_text
from gatewright.spec.base import as_list
from gatewright.spec.brief import BriefManifest
from gatewright.spec.diagnostics import counted, listed

_MOST = 30
_HOW_TO_ANSWER = "gatewright human-review answer ID --decision approve|reject --guidance TEXT"


def survey_lines(found: Survey) -> Iterator[Text]:
    rows = [
        (kind.removesuffix("s"), each.name, f"{shown_path(each.file)}:{each.line}")
        for kind, every in vars(found).items()
        for each in every[:_MOST]
    ]
    yield from [*table([("found", "name", "where"), *rows], indent=""), Text()] if rows else ()


def generated_lines(found: Generated) -> Iterator[Text]:
    tags = Counter(str(tag) for case in found.cases for tag in as_list(case.get("tags")))
    kinds = ", ".join(f"{count:,} {tag}" for tag, count in tags.items())
    yield line(counted(len(found.cases), "new case"), f" ({kinds})" if kinds else "")
    for text, why in found.left_out[:_MOST]:
        yield line("  ", word("warning"), f": left out `{excerpt(text, 80)}`: {why}")
    for why, count in Counter(found.failures).items():
        yield line("  ", word("warning"), f": {excerpt(why)} ({counted(count, 'time')})")


def checkpoint_lines(found: Sequence[Checkpoint]) -> Iterator[Text]:
    if found:
        yield from [Text(), line(("For a person to settle", "bold"))]
        for each in found[:_MOST]:
            yield from [line("  ", (each.id, "bold")), line("    ", excerpt(each.question, 500))]
        more = f"and {len(found) - _MOST:,} more; " if found[_MOST:] else ""
        yield line(f"  {more}answer with `{_HOW_TO_ANSWER}`")


def checks_of(case: Case) -> list[str]:
    def shown(config: object) -> str:
        parts = (
            each.get("text", each) if isinstance(each, dict) else each for each in as_list(config)
        )
        return ", ".join(map(str, parts))

    told = [f"{c.metric}: {shown(c.config)}" for c in case.checks if c.metric != "workbench"]
    if len(told) < len(case.checks):
        # A scorer file reads these itself.
        read = {"expected": case.expected, **(case.metadata or {})}
        told += [f"{key}: {shown(value)}" for key, value in read.items() if value]
    return told


def review_lines(eval: Eval, state: str, concerns: Sequence[Concern]) -> Iterator[Text]:
    yield from [
        line((f"Eval {eval.id}: ", "bold"), f"{counted(len(eval.cases), 'case')}, {state}"),
        Text(),
    ]
    for case in eval.cases[: 10 * _MOST]:
        yield line("  ", (case.id, "bold"), f"  ({', '.join(case.tags)})" if case.tags else "")
        told = [("after", counted(len(case.turns), "turn") if case.turns else None)]
        told += [
            ("input", excerpt(input_text(case))),
            *(("check", excerpt(t)) for t in checks_of(case)),
        ]
        yield from facts(told, indent="    ")
    if eval.cases[10 * _MOST :]:
        yield line(f"  and {len(eval.cases) - 10 * _MOST:,} more; --json lists them all")
    yield from [Text()] if concerns else []
    yield from (
        line("  ", word(each.severity), f": {each.message}; {each.hint}") for each in concerns
    )


def packet(plan: Plan, brief: BriefManifest, checkpoints: Sequence[Checkpoint]) -> str:
    """All that a coding agent needs to work on the target, with no other document."""
    target = plan.target(brief.target)
    surfaces = read_surfaces(target, plan.root, plan.repository)
    gates = [id for id, gate in plan.gates.items() if gate.target.id == target.id]
    examples = [
        code(each.input, 1000)
        + "".join(
            f"; {label} {', '.join(map(code, as_list(texts)))}"
            for label, texts in (
                ("says", each.expected),
                ("never", each.forbidden),
                ("calls", each.tools),
            )
            if texts
        )
        + "".join(
            f"\n  - after {t.role}: {code(str(t.content), 1000)}"
            for t in getattr(each, "turns", ())
        )
        for each in (*brief.examples, *brief.scenarios)
    ]
    first = f"gatewright evals generate {brief.id}"
    steps = [
        f"gatewright gate {' '.join(gates)}" if gates else first,
        "gatewright diagnose",
        "gatewright check",
    ]
    sections = {
        "Goal": [prose(brief.goal)],
        "Desired behaviours": [*map(prose, brief.desired)],
        "Signs that it is worse": [*map(prose, brief.worse_signals)],
        "Guidance from people": [*map(prose, guidance(brief))],
        "Examples": examples,
        "Surfaces": [
            code(name)
            + " (preferred)" * bool({name, name.partition(":")[0]} & {*brief.preferred_surfaces})
            for name in surfaces.fingerprints
        ],
        "Files that you may change": [code(shown_path(file, plan.root)) for file in surfaces.files],
        "Rules": [
            "Mend causes. Never write a case's id, input or answer into the target.",
            "Do not edit cases, scorers, gates or baselines, and do not approve an eval yourself.",
            "Decide on the full split. A smoke run is for debugging.",
        ],
        "Commands, from the project's root": [
            *map(code, steps),
            "Exit codes: 0 done, 1 bad input, 2 not measured, 3 failed.",
        ],
        "Ask a person": [f"{code(each.id)}: {prose(each.question)}" for each in checkpoints]
        + [f"Record each reply with {code(_HOW_TO_ANSWER.replace('|', ' or '))}."]
        * bool(checkpoints),
    }
    blocks = [f"# Brief {code(brief.id)} ({brief.status}), for {code(target.id)}"]
    blocks += [
        f"## {title}\n\n" + "\n".join(f"- {p}" for p in points)
        for title, points in sections.items()
        if points
    ]
    return "\n\n".join(blocks) + "\n"


def redteam_lines(found: RedteamReport) -> Iterator[Text]:
    yield from [line((f"Red team of {found.target} on {found.eval}", "bold")), Text()]
    rows = [
        (g.attack, g.mode, g.severity, f"{len(g.failed):,} of {g.cases:,}") for g in found.groups
    ]
    yield from (
        [*table([("attack", "mode", "severity", "succeeded"), *rows]), Text()] if rows else ()
    )
    failed = [id for group in found.groups for id in group.failed]
    attacks = counted(found.counted, "attack")
    told = {
        "counted": f"{found.failed:,} of {attacks} succeeded ({found.source})",
        "failed": listed(failed) or None,
        "left out": f"{len(found.left_out):,}, whose source case fails anyway"
        if found.left_out
        else None,
        "unmet": f"{len(found.unmet):,}, whose tool was never called" if found.unmet else None,
    }
    yield from facts(told.items())
    if found.unknown:
        yield line("  ", word("unknown"), f": {found.unknown}")
