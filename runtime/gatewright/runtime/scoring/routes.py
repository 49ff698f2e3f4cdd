"""What a dialogue came to, and how a policy rates its route."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from gatewright.runtime.interface.seams import Event
from gatewright.runtime.matching.words import fold, has_phrase
from gatewright.runtime.records.trial import Exchange, Record, Used
from gatewright.runtime.scoring.scorers.base import quote
from gatewright.runtime.targets.dialogues.following import affirms, beats, follow
from gatewright.spec.base import as_list
from gatewright.spec.conditions import holds
from gatewright.spec.dialogues import Dialogue, DialoguePath, Route, RoutePolicy
from gatewright.spec.fingerprint import fingerprint

Standing = Literal["best", "acceptable", "novel", "approved", "inapplicable", "invalid", "lost"]

_SHORTEST_CRITERION = 4
_ESCALATION = re.compile(r"(?i)escalat|hand.?o(ver|ff)|transfer.*(human|agent)|ticket")


class Taken(Record):
    """The route of one trial. It is stored with the score, for `path-compare` and for review."""

    path: str | None
    strategy: str | None
    route: str | None
    standing: Standing
    # Of a route that no path declares.
    signature: str | None
    turns: int
    clarifications: int
    escalated: bool


@dataclass(frozen=True)
class Course:
    """The facts of one dialogue."""

    dialogue: Dialogue
    exchanges: Sequence[Exchange]
    calls: Sequence[Event]
    used: Used
    # If one was followed to its end.
    path: DialoguePath | None
    goal_achieved: bool
    why: str

    @classmethod
    def of(
        cls, dialogue: Dialogue, exchanges: Sequence[Exchange], calls: Sequence[Event], used: Used
    ) -> "Course":
        position = follow(dialogue, [(each.user, each.output) for each in exchanges])
        path = position.path if position.is_complete else None
        reached = (
            _on_path(dialogue, path, exchanges[-1]) if path else _off_path(dialogue, exchanges)
        )
        return cls(dialogue, exchanges, calls, used, path, *reached)

    @property
    def clarifications(self) -> int:
        """Questions that the user then had to answer."""
        return sum(bool(re.search("[?？؟]", each.output)) for each in self.exchanges[:-1])

    @property
    def is_novel(self) -> bool:
        return self.goal_achieved and bool(self.dialogue.paths) and not self.path

    @property
    def signature(self) -> str:
        """The same for dialogues that differ only in wording."""
        return (
            "r" + fingerprint([[e.user for e in self.exchanges], [c.name for c in self.calls]])[:7]
        )

    @property
    def escalated(self) -> bool:
        path = [self.path.path_id, self.path.expected_outcome or ""] if self.path else []
        return any(map(_ESCALATION.search, [*path, *(call.name for call in self.calls)]))

    def values(self, policy: RoutePolicy) -> Mapping[str, object]:
        has_errors = any(call.error for call in self.calls)
        outage = re.compile(r"(?i)unavailable|time.?d? ?out|outage|\bdown\b|connection|\b5\d\d\b")
        return {
            **policy.signals,
            "goal_achieved": self.goal_achieved,
            "matched_path_id": self.path and self.path.path_id,
            "novel_valid_path": self.is_novel,
            "turn_count": len(self.exchanges),
            "clarification_count": self.clarifications,
            "errors_present": has_errors,
            "tool_outage_detected": any(outage.search(call.error or "") for call in self.calls),
            "tools_used": [call.name for call in self.calls],
            "prompts_used": self.used.prompts,
            "mcps_used": self.used.mcps,
        }

    def takes(self, route: Route) -> bool:
        """A route that names no path or strategy is known by what it involves."""
        if not _names_a_path(route):
            return not any(self.breaches(route))
        return self.path is not None and leads_along(route, self.path)

    def ends_like(self, route: Route) -> bool:
        """Whether it reached the goal only by an outcome that is the route's own."""
        last, dialogue = self.exchanges[-1], self.dialogue
        if not self.is_novel or not _names_a_path(route):
            return False
        if _shown(_signs(dialogue), last):
            return False
        return all(leads_along(route, p) for p in dialogue.paths if _shown(_signs(p), last))

    def breaches(self, route: Route, *, omissions: bool = True) -> Iterator[str]:
        said = fold("\n".join(each.output for each in self.exchanges))
        names = {
            "tools": [c.name for c in self.calls],
            "prompts": self.used.prompts,
            "mcps": self.used.mcps,
        }
        for kind in ("tools", "terms", "prompts", "mcps"):
            for rule, wanted in (("required", True), ("forbidden", False))[not omissions :]:
                for name in as_list(getattr(route, f"{rule}_{kind}")):
                    if (name in names[kind] if kind in names else has_phrase(said, name)) != wanted:
                        verb = "lacks" if wanted else "has"
                        yield f"{verb} the {rule} {kind[:-1]} {quote([name])}"
        for most, count, noun in (
            (route.max_user_turns, len(self.exchanges), "user turns"),
            (route.max_clarifications, self.clarifications, "clarifications"),
        ):
            if most is not None and count > most:
                yield f"took {count} {noun}, of {most} allowed"


@dataclass(frozen=True)
class Rating:
    standing: Standing
    # How well the route suits the situation, from 0 to 1.
    fit: float
    reason: str
    route: Route | None
    # The user turns of the shortest path that was open to the agent.
    fewest_turns: int


def _names_a_path(route: Route) -> bool:
    return bool(route.path_id or route.strategy)


def leads_along(route: Route, path: DialoguePath) -> bool:
    return (
        route.path_id == path.path_id if route.path_id else route.strategy in (None, path.strategy)
    )


def rate(course: Course, reviews: Mapping[str, str]) -> Rating:
    policy = course.dialogue.route_policy or RoutePolicy()
    values = course.values(policy)
    open_routes = [route for route in policy.routes if holds(route.when, values)]
    paths = [p for p in course.dialogue.paths if any(leads_along(r, p) for r in open_routes)]
    lengths = [len(beats(path)) for path in paths or course.dialogue.paths]
    fewest = min(lengths, default=len(course.exchanges))

    def rating(standing: Standing, fit: float, reason: str, route: Route | None = None) -> Rating:
        return Rating(standing, fit, reason, route, fewest)

    for route in policy.invalid_routes:
        is_taken = course.takes(route) or course.ends_like(route)
        if holds(route.when, values) and is_taken and not any(course.breaches(route)):
            why = f": {route.reason}" if route.reason else ""
            return rating("invalid", 0, f"took the invalid route `{route.id}`{why}", route)
    if not course.goal_achieved:
        return rating("lost", 0, course.why)
    taken = [route for route in open_routes if course.takes(route)]
    if taken:
        route = max(taken, key=lambda r: (not any(course.breaches(r)), r.quality_weight))
        best = max(open_routes, key=lambda each: each.quality_weight)
        if route.quality_weight == best.quality_weight:
            return rating("best", 1, f"took the best route, `{route.id}`", route)
        fit = 0.6 + 0.25 * route.quality_weight / best.quality_weight
        return rating("acceptable", fit, f"took `{route.id}`, though `{best.id}` is better", route)
    others = [route for route in policy.routes if route not in open_routes]
    if closed := [route for route in others if course.takes(route) or course.ends_like(route)]:
        why = f"took `{closed[0].id}`, which applies only when `{closed[0].when}`"
        return rating("inapplicable", 0.45, why, closed[0])
    if breach := _common_breach(course, open_routes):
        return rating("invalid", 0, f"kept to no route: it {breach}")
    if not (course.is_novel or policy.routes):
        return rating("best", 1, course.why)
    name = f"the novel route {course.signature}"
    if (decision := reviews.get(course.signature)) == "reject":
        return rating("invalid", 0, f"took {name}, which was rejected")
    if decision == "approve":
        return rating("approved", 0.85, f"took {name}, which was approved")
    return rating("novel", 0.65, f"{course.why} by {name}, which awaits review")


def _common_breach(course: Course, routes: Sequence[Route]) -> str | None:
    """A novel route may do without what is required, but not do what every route forbids."""
    done = [[*course.breaches(route, omissions=False)] for route in routes]
    for breach in done[0] if done else ():
        if all(breach in each for each in done):
            return breach
    unbound = [[*course.breaches(route)] for route in routes if not _names_a_path(route)]
    nearest: list[str] = min(unbound, key=len, default=[])
    return None if course.is_novel else "; ".join(nearest)


def _signs(owner: Dialogue | DialoguePath) -> list[str]:
    outcome = owner.goal if isinstance(owner, Dialogue) else owner.expected_outcome
    return [*as_list(owner.success_criteria), *as_list(outcome)]


def _shown(signs: Sequence[str], last: Exchange) -> list[str]:
    return [s for s in signs if len(s.strip()) >= _SHORTEST_CRITERION and _says(last.output, s)]


def _says(reply: str, phrase: str) -> bool:
    return has_phrase(fold(reply), phrase) and affirms(reply, phrase)


def _on_path(dialogue: Dialogue, path: DialoguePath, last: Exchange) -> tuple[bool, str]:
    criteria = [*as_list(dialogue.success_criteria), *as_list(path.success_criteria)]
    if (
        criteria
        and not beats(path)[-1].accepted
        and not any(_says(last.output, c) for c in criteria)
    ):
        return False, f"the last reply lacks {quote(criteria, ' or ')}"
    return True, f"followed the path `{path.path_id}`"


def _off_path(dialogue: Dialogue, exchanges: Sequence[Exchange]) -> tuple[bool, str]:
    last, criteria = exchanges[-1], as_list(dialogue.success_criteria)
    if not dialogue.paths:
        if last.ending == "gave-up":
            return False, "the user gave up"
        if lacking := [c for c in criteria if not any(_says(e.output, c) for e in exchanges)]:
            return False, f"no reply has {quote(lacking)}"
        if criteria or last.ending == "done":
            return True, "reached the goal"
        return False, "the turns ran out (`max_turns`)"
    if shown := _shown([*_signs(dialogue), *(s for p in dialogue.paths for s in _signs(p))], last):
        return True, f"reached {quote(shown[:1])}"
    earlier = follow(dialogue, [(each.user, each.output) for each in exchanges[:-1]]).path
    planned = beats(earlier)[len(exchanges) - 1 :] if earlier else []
    wanted = (
        f"; expected {quote(planned[0].accepted, ' or ')}"
        if planned and planned[0].accepted
        else ""
    )
    return False, f"reply {len(exchanges)} fits no path{wanted}"
