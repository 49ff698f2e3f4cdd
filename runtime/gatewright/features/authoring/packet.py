"""A brief as a handoff for a coding agent."""

from collections.abc import Sequence

from gatewright.compiler.plan import Plan
from gatewright.features.authoring.briefs import guidance
from gatewright.features.reviews.checkpoints import Checkpoint
from gatewright.features.reviews.report import HOW_TO_ANSWER
from gatewright.output.markdown_text import code, prose
from gatewright.output.text import shown_path
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.base import as_list
from gatewright.spec.brief import BriefManifest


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
        + [f"Record each reply with {code(HOW_TO_ANSWER.replace('|', ' or '))}."]
        * bool(checkpoints),
    }
    blocks = [f"# Brief {code(brief.id)} ({brief.status}), for {code(target.id)}"]
    blocks += [
        f"## {title}\n\n" + "\n".join(f"- {p}" for p in points)
        for title, points in sections.items()
        if points
    ]
    return "\n\n".join(blocks) + "\n"
