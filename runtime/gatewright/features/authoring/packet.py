"""The packet: a brief as a Markdown handoff for a coding agent."""

from collections.abc import Iterable, Iterator, Sequence

from gatewright.compiler.plan import Plan
from gatewright.features.authoring.briefs import all_examples, reviewer_guidance
from gatewright.features.reviews.checkpoints import Checkpoint
from gatewright.features.reviews.report import HOW_TO_ANSWER
from gatewright.output.blocks import Block, Bullets, Heading, Inline, Line, Span, code, trusted
from gatewright.output.text import shown_path
from gatewright.runtime.records.surfaces import read_surfaces
from gatewright.spec.base import as_list
from gatewright.spec.brief import BriefManifest, Example, Scenario

_MESSAGE_CHARACTERS = 1000
_RULES = (
    "Mend causes. Never write a case's id, input or answer into the target.",
    "Do not edit cases, scorers, gates or baselines, and do not approve an eval yourself.",
    "Decide on the full split. A smoke run is for debugging.",
)
_EXIT_CODES = "Exit codes: 0 done, 1 bad input, 2 not measured, 3 failed."


def packet_blocks(
    plan: Plan, brief: BriefManifest, checkpoints: Sequence[Checkpoint]
) -> Iterator[Block]:
    """Yield all that a coding agent needs to work on the target, with no other document."""
    target = plan.target(brief.target)
    surfaces = read_surfaces(target, plan.root, plan.repository)
    files = [code(shown_path(file, plan.root)) for file in surfaces.files]

    status = trusted(f" ({brief.status}), for ")
    yield Heading("Brief ", code(brief.id), status, code(target.id), level=1)
    yield from _section("Goal", _trimmed([brief.goal]))
    yield from _section("Desired behaviours", _trimmed(brief.desired))
    yield from _section("Signs that it is worse", _trimmed(brief.worse_signals))
    yield from _section("Guidance from people", _trimmed(reviewer_guidance(brief)))
    yield from _section("Examples", _example_items(brief))
    yield from _section("Surfaces", _surface_items(surfaces.fingerprints, brief))
    yield from _section("Files that you may change", files)
    yield from _section("Rules", map(trusted, _RULES))
    yield from _section("Commands, from the project's root", _command_items(plan, brief))
    yield from _section("Ask a person", _checkpoint_items(checkpoints))


def _section(title: str, items: Iterable[Inline | Bullets]) -> Iterator[Block]:
    """Yield a list under a heading, or nothing if the list is empty."""
    bullets = Bullets(list(items), is_limited=False)
    if bullets.items:
        yield Heading(trusted(title))
        yield bullets


def _trimmed(texts: Iterable[str]) -> list[str]:
    return [text.strip(" ") for text in texts]


def _example_items(brief: BriefManifest) -> Iterator[Line | Bullets]:
    for example in all_examples(brief):
        yield _example_line(example)
        if isinstance(example, Scenario):
            history = [
                Line(trusted(f"after {turn.role}: "), code(str(turn.content), _MESSAGE_CHARACTERS))
                for turn in example.turns
            ]
            yield Bullets(history)


def _example_line(example: Example) -> Line:
    spans = [code(example.input, _MESSAGE_CHARACTERS)]
    expectations = {"says": example.expected, "never": example.forbidden, "calls": example.tools}
    for label, texts in expectations.items():
        if not texts:
            continue
        first, *others = as_list(texts)
        spans += [trusted(f"; {label} "), code(first)]
        for text in others:
            spans += [trusted(", "), code(text)]
    return Line(*spans)


def _surface_items(names: Iterable[str], brief: BriefManifest) -> Iterator[Line]:
    for name in names:
        kind = name.partition(":")[0]
        if name in brief.preferred_surfaces or kind in brief.preferred_surfaces:
            yield Line(code(name), trusted(" (preferred)"))
        else:
            yield Line(code(name))


def _command_items(plan: Plan, brief: BriefManifest) -> Iterator[Span]:
    gate_ids = [id for id, gate in plan.gates.items() if gate.target.id == brief.target]
    if gate_ids:
        yield code(f"gatewright gate {' '.join(gate_ids)}")
    else:
        yield code(f"gatewright evals generate {brief.id}")
    yield code("gatewright diagnose")
    yield code("gatewright check")
    yield trusted(_EXIT_CODES)


def _checkpoint_items(checkpoints: Sequence[Checkpoint]) -> Iterator[Line]:
    for checkpoint in checkpoints:
        yield Line(code(checkpoint.id), trusted(": "), checkpoint.question)
    if checkpoints:
        command = code(HOW_TO_ANSWER.replace("|", " or "))
        yield Line(trusted("Record each reply with "), command, trusted("."))
