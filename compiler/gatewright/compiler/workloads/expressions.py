"""The checks on the names that a graph's conditions and handoffs use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.workloads.shapes import GraphLayout
from gatewright.spec.conditions import compared_with, names_in
from gatewright.spec.diagnostics import Code, closest, listed, suggest
from gatewright.spec.handoffs import (
    NAMES,
    NAMES_WITH_KEYS,
    NUMERIC_NAMES,
    PRIOR_NODE_NAMES,
    foreign_slots,
    output_key,
    slots_in,
)
from gatewright.spec.workload import Handoff


def check_expressions(layout: GraphLayout, problems: Problems) -> bool:
    """Report each fault in a condition or a handoff. Return whether every condition can be read."""
    graph = layout.graph
    output_keys = set()
    for id in graph.nodes:
        # A nested chain's output is also found under the name of its node.
        output_keys |= {output_key(id), output_key(id.partition("/")[0])}
    checker = _ExpressionChecker(output_keys, problems)
    entered = {node for edge in graph.edges for node in edge.to}

    readable = []
    for id, node in graph.nodes.items():
        is_first = layout.is_complete and id in graph.start and id not in entered
        node_checker = replace(checker, is_first_node=is_first)
        node_checker.check_handoff(node.handoff, layout.handoff_places[id])
        readable.append(node_checker.check_condition(node.when, layout.node_places[id] / "when"))
    for edge, place in layout.edges:
        checker.check_handoff(edge.handoff, place / "handoff")
        readable.append(checker.check_condition(edge.when, place / "when"))
    return all(readable)


@dataclass(frozen=True)
class _ExpressionChecker:
    """The checker of the expressions at one point of a graph."""

    # What may follow `outputs.`.
    output_keys: set[str]
    problems: Problems
    # Whether no node can have run before this point.
    is_first_node: bool = False

    def check_handoff(self, handoff: Handoff | None, place: Place) -> None:
        """Report the slots of a handoff that would not be filled in."""
        if not handoff:
            return
        for slot in foreign_slots(handoff):
            hint = "write a name alone in single braces, as in `{prior_output}`"
            self.problems.error(Code.BAD_VALUE, place, f"`{slot}` would not be filled in", hint)
        self._check_names(slots_in(handoff), place, is_condition=False)

    def check_condition(self, condition: str | None, place: Place) -> bool:
        """Report the faults of a condition, and return whether it can be read at all."""
        if not condition:
            return True
        try:
            names = names_in(condition)
        except ValueError as error:
            hint = "compare names and literals, as in `route == 'billing' and prior_rating < 0.5`"
            self.problems.error(Code.BAD_VALUE, place, f"this is no condition: {error}", hint)
            return False
        if not names:
            hint = "a condition compares one of " + listed(NAMES, len(NAMES))
            self.problems.error(Code.BAD_VALUE, place, "this condition looks at nothing", hint)
        for name in sorted(names.intersection(NUMERIC_NAMES)):
            if any(isinstance(value, str) for value in compared_with(name, condition)):
                message = f"`{name}` is a number"
                self.problems.error(Code.BAD_VALUE, place, message, "drop the quotes")
        self._check_names(names, place, is_condition=True)
        return True

    def _check_names(self, names: Iterable[str], place: Place, is_condition: bool) -> None:
        for written in sorted(names):
            name, _, key = written.partition(".")
            if name not in NAMES:
                message = f"`{name}` names nothing"
                hint = _unknown_name_hint(written, is_condition)
            elif key and name not in NAMES_WITH_KEYS:
                message = f"`{name}` has no keys"
                hint = f"write `{name}` alone"
            elif name == "outputs" and key and key not in self.output_keys:
                message = f"there is no node `{key}`"
                hint = suggest(key, self.output_keys)
            elif self.is_first_node and name in PRIOR_NODE_NAMES and name != "prior_output":
                message = f"no node comes before this one to give `{name}`"
                hint = "use it later"
            else:
                continue
            self.problems.error(Code.UNKNOWN_NAME, place, message, hint)


def _unknown_name_hint(written: str, is_condition: bool) -> str:
    name = written.partition(".")[0]
    hint = suggest(name, NAMES)
    if closest(name, NAMES):
        return hint
    if is_condition:
        return f"text needs quotes, `'{written}'`; or {hint}"
    return f"for the braces themselves write `{{{{{written}}}}}`; or {hint}"
