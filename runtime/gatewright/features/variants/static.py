"""The static tier: what each variant costs, from its files alone."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.definitions.library import SkillClosure, bundled_files
from gatewright.compiler.tokens import TokenCounter
from gatewright.features.variants.family import Variant, VariantFamily, read_valid_definition
from gatewright.features.variants.paths import display_path
from gatewright.runtime.records.base import Record
from gatewright.spec.diagnostics import listed

# Anthropic's prices for its five-minute cache, as shares of the price of plain input.
CACHE_WRITE_PRICE = 1.25
CACHE_READ_PRICE = 0.1
_COST_DECIMALS = 2
_MOST_PRELOADS_NAMED = 20


class StaticRow(Record):
    """The size of one variant. Every figure is null for a variant that is not evaluated."""

    variant: Variant
    tier: Literal["tier1-static"] = "tier1-static"
    evaluated: bool
    status: Literal["OK", "NOT-EVALUATED"]
    # Why it is not evaluated.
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
    """The figures of a variant minus those of the original."""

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
    """The sizes of the chosen variants, and how each differs from the original."""

    tier: Literal["tier1-static"] = "tier1-static"
    token_method: str
    skills_roots: list[str]
    max_depth: int
    turns: list[int]
    rows: list[StaticRow]
    delta: list[StaticDelta]


class _SizedVariant(NamedTuple):
    row: StaticRow
    # Whether the original reaches a skill that this variant does not.
    lacks_skills: bool = False


def static_tier(
    family: VariantFamily, variants: Sequence[Variant], turns: Sequence[int], counter: TokenCounter
) -> StaticTier:
    """Count the tokens of each variant, and project its cost over each number of turns."""
    sizer = _VariantSizer(family, turns, counter)
    original = sizer.size("original")

    rows = []
    deltas = []
    for variant in variants:
        if variant == "original":
            rows.append(original.row)
            continue
        sized = sizer.size(variant)
        rows.append(sized.row)
        if sized.row.evaluated:
            deltas.append(_delta(original.row, sized.row, sized.lacks_skills))

    return StaticTier(
        token_method=counter.method,
        skills_roots=[display_path(root) for root in family.skills_roots],
        max_depth=family.max_depth,
        turns=list(turns),
        rows=rows,
        delta=deltas,
    )


class _VariantSizer:
    """Sizes the variants of one family, against one reading of its skills."""

    def __init__(self, family: VariantFamily, turns: Sequence[int], counter: TokenCounter) -> None:
        self._family = family
        self._turns = turns
        self._counter = counter
        self._library = family.read_library()
        self._original_skills = self._library.closure(family.original, family.max_depth).skills

    def size(self, variant: Variant) -> _SizedVariant:
        """Return the figures of a variant, or a row that says why it has none."""
        file = self._family.file_of(variant)
        if not file.is_file():
            reason = f"there is no {display_path(file)}; --write makes it"
            row = StaticRow(variant=variant, evaluated=False, status="NOT-EVALUATED", reason=reason)
            return _SizedVariant(row)

        agent = read_valid_definition(file)
        closure = self._library.closure(agent, self._family.max_depth)
        notes = list(self._notes(agent, closure))
        lacking = [skill.name for skill in self._original_skills if skill not in closure.skills]
        if lacking:
            notes.append(f"it does not reach {listed(lacking)}, as the original does")
        return _SizedVariant(self._row(variant, agent, closure, notes), lacks_skills=bool(lacking))

    def _row(
        self, variant: Variant, agent: Definition, closure: SkillClosure, notes: list[str]
    ) -> StaticRow:
        body_tokens = self._counter.count(agent.body)
        injected_tokens = sum(self._counter.count(skill.source.text) for skill in closure.preloaded)
        prefix_tokens = body_tokens + injected_tokens
        files = {file for skill in closure.skills for file in bundled_files(skill)}
        return StaticRow(
            variant=variant,
            evaluated=True,
            status="OK",
            agent_path=display_path(agent.file),
            token_method=self._counter.method,
            agent_body_tokens=body_tokens,
            cached_prefix_tokens=prefix_tokens,
            per_invocation_injected_tokens=injected_tokens,
            tool_schema_surface="inherited" if agent.tools is None else len(agent.tools),
            preloaded_skills=[skill.name for skill in closure.preloaded],
            runtime_skills=[skill.name for skill in closure.on_call],
            closure_file_count=len(files),
            closure_bytes=sum(file.stat().st_size for file in files),
            turn1_ready=_is_all_preloaded(closure),
            projected_turn_cost={
                turns: _projected_cost(prefix_tokens, turns) for turns in self._turns
            },
            unpriced_preloads=[preload.name for preload in closure.unresolved_preloads],
            notes=notes,
        )

    def _notes(self, agent: Definition, closure: SkillClosure) -> Iterator[str]:
        """Yield what a reader must know before trusting the variant's figures."""
        uncalled = self._mentioned_but_not_called(agent, closure)
        if uncalled:
            call = f"`Skill({uncalled[0]})`"
            yield f"it mentions {listed(uncalled)} without a call such as {call}: not counted"
        yield from _closure_notes(closure, self._family.max_depth)
        if self._family.original.body not in agent.body:
            yield (
                "its instructions differ from the original's, so more than the architecture differs"
            )

    def _mentioned_but_not_called(self, agent: Definition, closure: SkillClosure) -> list[str]:
        mentioned = {self._library.find(text) for text, _ in agent.prose.backticked}
        return sorted(skill.name for skill in mentioned - set(closure.skills) if skill)


def _closure_notes(closure: SkillClosure, max_depth: int) -> Iterator[str]:
    if closure.unresolved_preloads:
        names = [preload.name for preload in closure.unresolved_preloads]
        preloads = listed(names, _MOST_PRELOADS_NAMED)
        yield f"no skills root has the preload {preloads}, so its figures are too low"
    if closure.unresolved_calls:
        yield f"it calls {listed(closure.unresolved_calls)}, which no skills root has"
    if closure.barred_calls:
        yield f"it calls {listed(closure.barred_calls)}, but may not use the Skill tool"
    if closure.deeper_calls:
        yield f"calls past depth {max_depth} are left out: {listed(closure.deeper_calls)}"
    invalid = [skill.name for skill in closure.skills if not skill.front_matter.is_valid]
    if invalid:
        yield f"a loader would skip {listed(invalid)}, whose front matter is invalid"


def _is_all_preloaded(closure: SkillClosure) -> bool:
    """Return whether the agent has, in its first turn, every skill that it may need."""
    return not (
        closure.on_call
        or closure.unresolved_preloads
        or closure.unresolved_calls
        or closure.deeper_calls
    )


def _projected_cost(prefix_tokens: int, turns: int) -> float:
    """Return the cost of a prefix that the first turn caches and each later turn reads."""
    price = CACHE_WRITE_PRICE + CACHE_READ_PRICE * (turns - 1)
    return round(prefix_tokens * price, _COST_DECIMALS)


def _delta(original: StaticRow, row: StaticRow, lacks_skills: bool) -> StaticDelta:
    extra_tools = None
    if isinstance(row.tool_schema_surface, int) and isinstance(original.tool_schema_surface, int):
        extra_tools = row.tool_schema_surface - original.tool_schema_surface
    extra_costs = {
        turns: round(row.projected_turn_cost[turns] - cost, _COST_DECIMALS)
        for turns, cost in original.projected_turn_cost.items()
    }
    return StaticDelta(
        variant=row.variant,
        cached_prefix_tokens=_minus(row.cached_prefix_tokens, original.cached_prefix_tokens),
        per_invocation_injected_tokens=_minus(
            row.per_invocation_injected_tokens, original.per_invocation_injected_tokens
        ),
        tool_schema_surface=extra_tools,
        closure_file_count=_minus(row.closure_file_count, original.closure_file_count),
        closure_bytes=_minus(row.closure_bytes, original.closure_bytes),
        projected_turn_cost=extra_costs,
        like_for_like=not (lacks_skills or original.unpriced_preloads or row.unpriced_preloads),
    )


def _minus(figure: int | None, original_figure: int | None) -> int:
    """Subtract two figures of rows that were evaluated, and that therefore have them."""
    assert figure is not None and original_figure is not None
    return figure - original_figure
