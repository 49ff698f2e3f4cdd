"""The skills within an agent's reach."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.definitions.definition import (
    SKILL_FILE,
    Definition,
    Named,
    read_definition,
)
from gatewright.compiler.problems import Problems

DEFAULT_DEPTH = 3
_IN_A_PROJECT = ("skills", ".claude/skills", ".github/skills", ".agents/skills")
_DEEPEST_IN_A_ROOT = 3


def plugin_of(file: Path) -> Path | None:
    return next((each for each in file.parents if (each / ".claude-plugin").is_dir()), None)


def default_roots(agent: Path, repository: Path) -> list[Path]:
    """Never the home folder, with which figures would depend on the machine."""
    beside = [each.parent for each in agent.parents[:2] if each.name == "agents"]
    above = [each for each in agent.parents if each.is_relative_to(repository)]
    homes = [*beside, *filter(None, [plugin_of(agent)]), *above]
    roots = (home / name for home in homes for name in _IN_A_PROJECT)
    return [root for root in dict.fromkeys(roots) if root.is_dir()]


def skill_files(root: Path) -> Iterator[Path]:
    for depth in range(_DEEPEST_IN_A_ROOT + 1):
        yield from sorted(root.glob("*/" * depth + SKILL_FILE))


def bundled_files(skill: Definition) -> list[Path]:
    """Its SKILL.md, and what it can have read or run."""
    found = (f for name in ("references", "scripts") for f in (skill.file.parent / name).rglob("*"))
    kept = (f for f in found if f.is_file() and f.suffix != ".pyc" and not f.name.startswith("."))
    return [skill.file, *sorted(kept)]


@dataclass
class Closure:
    """Every skill that an agent can come to use."""

    preloaded: list[Definition] = field(default_factory=list)
    # Those that arrive only after a call of the Skill tool.
    on_call: list[Definition] = field(default_factory=list)
    unresolved_preloads: list[Named] = field(default_factory=list)
    unresolved_calls: list[str] = field(default_factory=list)
    # Calls that the agent cannot make, and those past the depth that was followed.
    barred_calls: list[str] = field(default_factory=list)
    deeper_calls: list[str] = field(default_factory=list)

    @property
    def skills(self) -> list[Definition]:
        return [*self.preloaded, *self.on_call]


class Library:
    """Skills by the name in their front matter or that of their folder. The first wins."""

    def __init__(self, skills: Iterable[Definition]) -> None:
        self.skills = list(skills)
        self._by_name: dict[str, Definition] = {}
        for skill in self.skills:
            for name in (skill.name, skill.file.parent.name):
                self._by_name.setdefault(name, skill)

    @classmethod
    def of(cls, roots: Sequence[Path]) -> "Library":
        files = dict.fromkeys(file for root in roots for file in skill_files(root))
        # What is wrong with a skill matters only to an agent that uses it.
        return cls(filter(None, (read_definition(file, None, Problems()) for file in files)))

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    def find(self, name: str) -> Definition | None:
        """`plugin:name` and `folder/name` mean `name`."""
        bare = name.replace(":", "/").rpartition("/")[2]
        return self._by_name.get(name) or self._by_name.get(bare)

    def calls(self, caller: Definition) -> list[str]:
        return [*caller.prose.calls, *filter(self.find, caller.prose.loose_calls)]

    def closure(self, agent: Definition, max_depth: int = DEFAULT_DEPTH) -> Closure:
        """The agent's own preloads and calls are at depth 1."""
        closure = Closure()
        for each in agent.preloads:
            if (skill := self.find(each.name)) is None:
                closure.unresolved_preloads.append(each)
            elif skill not in closure.preloaded:
                closure.preloaded.append(skill)
        seen: set[Definition | str] = {*closure.preloaded}
        callers = deque([(agent, 1), *((skill, 2) for skill in closure.preloaded)])
        while callers:
            caller, depth = callers.popleft()
            for name in self.calls(caller):
                if (called := self.find(name) or name) in seen:
                    continue
                seen.add(called)
                if not agent.can_call_skills:
                    closure.barred_calls.append(name)
                elif isinstance(called, str):
                    closure.unresolved_calls.append(name)
                elif depth > max_depth:
                    closure.deeper_calls.append(name)
                else:
                    closure.on_call.append(called)
                    callers.append((called, depth + 1))
        return closure
