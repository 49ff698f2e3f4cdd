"""Mark the tasks of a skill's `evals.json` that can be read but not run."""

from collections.abc import Sequence

from gatewright.compiler.loading.skill_tasks import SkillTask
from gatewright.compiler.plan import Case
from gatewright.compiler.problems import Problems
from gatewright.spec.diagnostics import Code, Diagnostic, counted


def with_obstacles(
    resolved: list[list[Case] | None],
    tasks: Sequence[SkillTask],
    has_judge: bool,
    problems: Problems,
) -> list[list[Case] | None]:
    """Return the cases of each task, with the reasons why they cannot be run.

    A missing judge or input file stops a run, and is only a warning until then.
    """
    no_judge = None if has_judge else _warn_of_missing_judge(resolved, problems)
    _warn_of_missing_files(tasks, problems)
    marked: list[list[Case] | None] = []
    for cases, task in zip(resolved, tasks, strict=True):
        if cases is None:
            marked.append(None)
        else:
            marked.append([_marked_case(case, task, no_judge) for case in cases])
    return marked


def _warn_of_missing_judge(
    resolved: list[list[Case] | None], problems: Problems
) -> Diagnostic | None:
    """Warn if any case needs a judge, and return the error that running such a case gives."""
    judged: list[Case] = []
    for cases in resolved:
        judged += [case for case in cases or () if _needs_judge(case)]
    if not judged:
        return None
    location = (judged[0].place / "rubric").key_location
    message = f"the eval has no judge, so {counted(len(judged), 'task')} cannot be run"
    hint = "add `judge: {model: ...}` to the Eval or the Project"
    problems.warning(Code.NOT_CHECKED, location, message, hint)
    return Diagnostic(Code.NOT_CHECKED, message, hint, location)


def _warn_of_missing_files(tasks: Sequence[SkillTask], problems: Problems) -> None:
    stopped = [task for task in tasks if task.missing_files]
    if stopped:
        first = stopped[0].missing_files[0]
        message = f"{first.message}; missing files stop {counted(len(stopped), 'task')}"
        problems.warning(first.code, first.location, message, first.hint)


def _marked_case(case: Case, task: SkillTask, no_judge: Diagnostic | None) -> Case:
    obstacles = task.missing_files
    if no_judge and _needs_judge(case):
        obstacles = (no_judge, *obstacles)
    return case._replace(obstacles=obstacles)


def _needs_judge(case: Case) -> bool:
    return any(check.scorer == "rubric" for check in case.checks)
