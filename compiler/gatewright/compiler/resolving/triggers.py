"""Find the skill that each `skill_trigger` check is about, once the target is known."""

from collections.abc import Sequence
from pathlib import Path

from gatewright.compiler.plan import Case, Check, Eval, ResolvedCapability, Target
from gatewright.compiler.plan.triggers import Trigger, has_triggers, skill_mentioned_in, trigger_of
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.paths import find_repository, folders_upwards
from gatewright.spec.diagnostics import Code, listed, suggest


def check_triggers(target: Target, eval: Eval, problems: Problems) -> None:
    """Report each skill that the eval's triggers are about, and that the target cannot have."""
    with_bound_triggers(target, eval, eval.cases, problems)


def with_bound_triggers(
    target: Target, eval: Eval, cases: Sequence[Case], problems: Problems
) -> Sequence[Case]:
    """Return some of an eval's cases, with the names by which the target calls each one's skill."""
    if not has_triggers(eval):
        return cases
    binder = _Binder(target, eval, problems)
    bound = []
    for case in cases:
        if any(map(trigger_of, case.checks)):
            checks = tuple(binder.bind(check, check.place or case.place) for check in case.checks)
            case = case._replace(checks=checks)
        bound.append(case)
    return bound


class _Binder:
    def __init__(self, target: Target, eval: Eval, problems: Problems) -> None:
        self._target = target
        self._eval = eval
        self._problems = problems
        self._skills = [
            each for part in target.parts for each in part.capabilities if each.kind == "skill"
        ]
        self._found: dict[str | None, Trigger] = {}

    def bind(self, check: Check, place: Place) -> Check:
        trigger = trigger_of(check)
        if trigger is None or trigger.spellings:
            return check
        if trigger.skill not in self._found:
            self._found[trigger.skill] = self._find(trigger, place)
        found = self._found[trigger.skill]._replace(should_trigger=trigger.should_trigger)
        return check._replace(config=found.as_config())

    def _find(self, trigger: Trigger, place: Place) -> Trigger:
        name = trigger.skill or self._implied_skill(place)
        if name is None:
            return trigger
        in_repository = _names_in_repository(name, place.location.file)
        skill = self._targets_skill([name, *in_repository])
        if skill:
            spellings = sorted({name, skill.name, *skill.aliases})
            return trigger._replace(skill=skill.name, spellings=spellings, exists=True)
        if self._has_only_known_skills():
            message = f"`{self._target.id}` has no skill `{name}`"
            hint = suggest(name, [each.name for each in self._skills])
            self._problems.error(Code.DANGLING_REFERENCE, place, message, hint)
        spellings = sorted({name, *in_repository})
        return trigger._replace(skill=name, spellings=spellings, exists=bool(in_repository))

    def _implied_skill(self, place: Place) -> str | None:
        """Return the skill that the eval's id or its file's path names, or else the only one."""
        names = sorted({skill.name for skill in self._skills})
        file = place.location.file.as_posix()
        paths = sorted(name for name in self._eval.sources if file.endswith(f"/{name}"))
        for text in (self._eval.id, *paths):
            mentioned = skill_mentioned_in(text, names)
            if mentioned:
                return mentioned
        if len(names) > 1:
            names = sorted({skill.name for skill in self._skills if skill.enabled}) or names
        if len(names) == 1:
            return names[0]
        has = f"several skills ({listed(names)})" if names else "no skill"
        message = (
            f"this row does not say which skill it is about, and `{self._target.id}` has {has}"
        )
        hint = "add `skill: NAME` to the Eval or the row, or keep the file in the skill's folder"
        self._problems.error(Code.MISSING_KEY, place, message, hint)
        return None

    def _targets_skill(self, names: Sequence[str]) -> ResolvedCapability | None:
        for name in names:
            for part in self._target.parts:
                skill = part.skill_named(name)
                if skill:
                    return skill
        # A manifest may give a skill another name than that of its folder.
        for skill in self._skills:
            if any(file.match(f"{names[0]}/SKILL.md") for file in skill.files):
                return skill
        return None

    def _has_only_known_skills(self) -> bool:
        """Return whether Gatewright gives the target every skill that it has."""
        agents = [part for part in self._target.parts if not part.graph]
        return all(each.traits.is_model_loop or each.traits.is_coding_agent for each in agents)


def _names_in_repository(name: str, file: Path) -> list[str]:
    """Return both names of a skill that lies around a file, or in one of the usual folders."""
    from gatewright.compiler.definitions.library import SkillLibrary, default_roots

    repository = find_repository(file.parent)
    around = [folder for folder in folders_upwards(file.parent, repository) if folder.name == name]
    skill = SkillLibrary.of([*around, *default_roots(file, repository)]).find(name)
    return [skill.name, skill.file.parent.name] if skill else []
