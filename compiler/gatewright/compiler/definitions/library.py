"""Find the skills that are within an agent's reach."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.compiler.definitions.definition import (
    SKILL_FILE,
    Definition,
    ListedName,
    read_definition,
)
from gatewright.compiler.problems import Problems
from gatewright.compiler.repository.paths import real_path

# How many calls of one skill by another are followed.
DEFAULT_DEPTH = 3
USUAL_ROOTS = ("skills", ".claude/skills", ".github/skills", ".agents/skills")
_DEEPEST_IN_A_ROOT = 3
_BUNDLED_FOLDERS = ("references", "scripts")


@dataclass
class SkillClosure:
    """Every skill that an agent can come to use, and the names that lead to none."""

    preloaded: list[Definition] = field(default_factory=list)
    # These arrive only after a call of the Skill tool.
    on_call: list[Definition] = field(default_factory=list)
    unresolved_preloads: list[ListedName] = field(default_factory=list)
    unresolved_calls: list[str] = field(default_factory=list)
    # The agent cannot make these calls, since it lacks the Skill tool.
    barred_calls: list[str] = field(default_factory=list)
    # These calls lie past the depth that was followed.
    deeper_calls: list[str] = field(default_factory=list)

    @property
    def skills(self) -> list[Definition]:
        """Return the preloaded skills, and then those that arrive on a call."""
        return self.preloaded + self.on_call


class SkillLibrary:
    """Skills by the name in their front matter or that of their folder. The first one wins."""

    def __init__(self, skills: Iterable[Definition]) -> None:
        self.skills = list(skills)
        self._by_name: dict[str, Definition] = {}
        for skill in self.skills:
            for name in (skill.name, skill.file.parent.name):
                self._by_name.setdefault(name, skill)

    @classmethod
    def of(cls, roots: Sequence[Path]) -> "SkillLibrary":
        """Read every skill under the roots."""
        # One skill may be linked into the folder of each host.
        files: dict[tuple[Path, str], Path] = {}
        for root in roots:
            for file in skill_files(root):
                files.setdefault((real_path(file), file.parent.name), file)
        # What is wrong with a skill matters only to an agent that uses it.
        skills = [read_definition(file, None, Problems()) for file in files.values()]
        return cls(skill for skill in skills if skill is not None)

    @property
    def names(self) -> list[str]:
        """Return every name by which a skill can be found."""
        return list(self._by_name)

    def find(self, name: str) -> Definition | None:
        """Return the skill of that name. `plugin:name` and `folder/name` also mean `name`."""
        bare_name = name.replace(":", "/").rpartition("/")[2]
        return self._by_name.get(name) or self._by_name.get(bare_name)

    def calls(self, caller: Definition) -> list[str]:
        """Return the names of the skills that a definition's body calls."""
        confirmed = [name for name in caller.prose.loose_calls if self.find(name)]
        return caller.prose.calls + confirmed

    def closure(self, agent: Definition, max_depth: int = DEFAULT_DEPTH) -> SkillClosure:
        """Follow the agent's preloads and calls, which are at depth 1, down to `max_depth`."""
        closure = SkillClosure()
        for preload in agent.preloads:
            skill = self.find(preload.name)
            if skill is None:
                closure.unresolved_preloads.append(preload)
            elif skill not in closure.preloaded:
                closure.preloaded.append(skill)
        self._follow_calls(agent, closure, max_depth)
        return closure

    def _follow_calls(self, agent: Definition, closure: SkillClosure, max_depth: int) -> None:
        # It holds the skills that have been met, and the names that led to none.
        seen: set[Definition | str] = set(closure.preloaded)
        # Each caller comes with the depth of the skills that it calls.
        callers = deque([(agent, 1)])
        callers.extend((skill, 2) for skill in closure.preloaded)
        while callers:
            caller, depth = callers.popleft()
            for name in self.calls(caller):
                skill = self.find(name)
                if (skill or name) in seen:
                    continue
                seen.add(skill or name)
                if not agent.can_call_skills:
                    closure.barred_calls.append(name)
                elif skill is None:
                    closure.unresolved_calls.append(name)
                elif depth > max_depth:
                    closure.deeper_calls.append(name)
                else:
                    closure.on_call.append(skill)
                    callers.append((skill, depth + 1))


def default_roots(agent: Path, repository: Path) -> list[Path]:
    """Return the folders in which an agent's skills are sought, the nearest first.

    The home folder is never among them, since figures would then depend on the machine.
    """
    bases = [folder.parent for folder in agent.parents[:2] if folder.name == "agents"]
    plugin = plugin_of(agent)
    if plugin:
        bases.append(plugin)
    bases += [folder for folder in agent.parents if folder.is_relative_to(repository)]
    candidates = dict.fromkeys(base / name for base in bases for name in USUAL_ROOTS)
    return [root for root in candidates if root.is_dir()]


def plugin_of(file: Path) -> Path | None:
    """Return the folder of the plugin that the file is part of, if there is one."""
    for folder in file.parents:
        if (folder / ".claude-plugin").is_dir():
            return folder
    return None


def skill_files(root: Path) -> Iterator[Path]:
    """Yield each SKILL.md under a root, the shallowest first."""
    for depth in range(_DEEPEST_IN_A_ROOT + 1):
        yield from sorted(root.glob("*/" * depth + SKILL_FILE))


def bundled_files(skill: Definition) -> list[Path]:
    """Return a skill's SKILL.md, and the files that it can have an agent read or run."""
    files = []
    for name in _BUNDLED_FOLDERS:
        folder = skill.file.parent / name
        files += [path for path in folder.rglob("*") if _is_bundled(path)]
    return [skill.file, *sorted(files)]


def _is_bundled(path: Path) -> bool:
    return path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")
