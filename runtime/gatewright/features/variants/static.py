"""The static tier: what each variant costs, from its files alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.definitions.library import SkillClosure, SkillLibrary, bundled_files
from gatewright.compiler.repository.paths import relative_path
from gatewright.compiler.tokens import TokenCounter
from gatewright.features.variants.subject import Subject, Variant, sound
from gatewright.runtime.records.base import Record
from gatewright.spec.diagnostics import listed

# Anthropic's prices for its five-minute cache, as shares of the price of plain input.
CACHE_WRITE, CACHE_READ = 1.25, 0.1


class StaticRow(Record):
    """Every figure is null for a variant that is not evaluated."""

    variant: Variant
    tier: Literal["tier1-static"] = "tier1-static"
    evaluated: bool
    status: Literal["OK", "NOT-EVALUATED"]
    reason: str | None = None
    agent_path: str | None = None
    token_method: str | None = None
    agent_body_tokens: int | None = None
    cached_prefix_tokens: int | None = None
    per_invocation_injected_tokens: int | None = None
    tool_schema_surface: int | Literal["inherited"] | None = None
    preloaded_skills: list[str] = []
    runtime_skills: list[str] = []
    closure_file_count: int | None = None
    closure_bytes: int | None = None
    turn1_ready: bool | None = None
    # By the number of turns, in tokens at the price of plain input.
    projected_turn_cost: dict[int, float] = {}
    unpriced_preloads: list[str] = []
    notes: list[str] = []


class StaticDelta(Record):
    """A variant minus the original."""

    variant: Variant
    tier: Literal["tier1-static"] = "tier1-static"
    cached_prefix_tokens: int
    per_invocation_injected_tokens: int
    # Null where either side inherits its tools.
    tool_schema_surface: int | None
    closure_file_count: int
    closure_bytes: int
    projected_turn_cost: dict[int, float]
    # False where a preload could not be priced, or the variant lacks a skill of the original's.
    like_for_like: bool


class StaticTier(Record):
    tier: Literal["tier1-static"] = "tier1-static"
    token_method: str
    skills_roots: list[str]
    max_depth: int
    turns: list[int]
    rows: list[StaticRow]
    delta: list[StaticDelta]


def static_tier(
    subject: Subject, variants: Sequence[Variant], turns: Sequence[int], counter: TokenCounter
) -> StaticTier:
    library, rows = subject.library(), {}
    needed, unlike = library.closure(subject.original, subject.max_depth).skills, set()
    for variant in dict.fromkeys(["original", *variants]):
        if (file := subject.file(variant)).is_file():
            agent = sound(file)
            closure = library.closure(agent, subject.max_depth)
            row = _row(variant, agent, closure, turns, counter)
            notes = [*_notes(subject, agent, closure, library)]
            if lost := [s.name for s in needed if s not in closure.skills]:
                notes.append(f"it does not reach {listed(lost)}, as the original does")
                unlike.add(variant)
            rows[variant] = row.model_copy(update={"notes": notes})
        else:
            reason = f"there is no {shown(file)}; --write makes it"
            rows[variant] = StaticRow(
                variant=variant, evaluated=False, status="NOT-EVALUATED", reason=reason
            )
    others = [rows[each] for each in variants if each != "original" and rows[each].evaluated]
    return StaticTier(
        token_method=counter.method,
        skills_roots=[*map(shown, subject.roots)],
        max_depth=subject.max_depth,
        turns=[*turns],
        rows=[rows[each] for each in variants],
        delta=[_delta(rows["original"], row, row.variant in unlike) for row in others],
    )


def shown(path: Path) -> str:
    is_near = path.is_relative_to(Path.cwd())
    return relative_path(path, Path.cwd()).removeprefix("./") if is_near else path.as_posix()


def _row(
    variant: Variant,
    agent: Definition,
    closure: SkillClosure,
    turns: Sequence[int],
    counter: TokenCounter,
) -> StaticRow:
    body = counter.count(agent.body)
    injected = sum(counter.count(skill.source.text) for skill in closure.preloaded)
    files = {file for skill in closure.skills for file in bundled_files(skill)}
    unreached = closure.on_call or closure.unresolved_preloads or closure.unresolved_calls
    return StaticRow(
        variant=variant,
        evaluated=True,
        status="OK",
        agent_path=shown(agent.file),
        token_method=counter.method,
        agent_body_tokens=body,
        cached_prefix_tokens=body + injected,
        per_invocation_injected_tokens=injected,
        tool_schema_surface="inherited" if agent.tools is None else len(agent.tools),
        preloaded_skills=[skill.name for skill in closure.preloaded],
        runtime_skills=[skill.name for skill in closure.on_call],
        closure_file_count=len(files),
        closure_bytes=sum(file.stat().st_size for file in files),
        turn1_ready=not (unreached or closure.deeper_calls),
        projected_turn_cost={
            n: round((body + injected) * (CACHE_WRITE + CACHE_READ * (n - 1)), 2) for n in turns
        },
        unpriced_preloads=[each.name for each in closure.unresolved_preloads],
    )


def _notes(
    subject: Subject, agent: Definition, closure: SkillClosure, library: SkillLibrary
) -> Iterator[str]:
    mentioned = {library.find(text) for text, _ in agent.prose.backticked}
    if idle := sorted(skill.name for skill in mentioned - {*closure.skills} if skill):
        yield f"it mentions {listed(idle)} without a call such as `Skill({idle[0]})`: not counted"
    if missing := [each.name for each in closure.unresolved_preloads]:
        yield f"no skills root has the preload {listed(missing, 20)}, so its figures are too low"
    if closure.unresolved_calls:
        yield f"it calls {listed(closure.unresolved_calls)}, which no skills root has"
    if closure.barred_calls:
        yield f"it calls {listed(closure.barred_calls)}, but may not use the Skill tool"
    if closure.deeper_calls:
        yield f"calls past depth {subject.max_depth} are left out: {listed(closure.deeper_calls)}"
    if broken := [skill.name for skill in closure.skills if not skill.front_matter.is_valid]:
        yield f"a loader would skip {listed(broken)}, whose front matter is invalid"
    if subject.original.body not in agent.body:
        yield "its instructions differ from the original's, so more than the architecture differs"


def _delta(original: StaticRow, row: StaticRow, lacks_skills: bool) -> StaticDelta:
    def less(key: str) -> int | None:
        now, was = getattr(row, key), getattr(original, key)
        return now - was if isinstance(now, int) and isinstance(was, int) else None

    costs = original.projected_turn_cost
    figures = StaticDelta.model_fields.keys() & StaticRow.model_fields.keys() - {"tier"}
    return StaticDelta.model_validate(
        {key: less(key) for key in figures}
        | {
            "variant": row.variant,
            "projected_turn_cost": {
                n: round(row.projected_turn_cost[n] - costs[n], 2) for n in costs
            },
            "like_for_like": not (
                lacks_skills or original.unpriced_preloads or row.unpriced_preloads
            ),
        }
    )
