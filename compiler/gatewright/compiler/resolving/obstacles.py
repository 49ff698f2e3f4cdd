"""Mark the cases that can be read but not run, for lack of a judge or of an input file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gatewright.compiler.loading.skill_tasks import SkillTask
from gatewright.compiler.plan import Case
from gatewright.compiler.problems import Place, Problems
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, counted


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


def with_unjudged_rubrics(
    cases: list[Case], rubric_places: Mapping[Place, Place], problems: Problems
) -> list[Case]:
    """Return the cases, of which those with a rubric that no judge will read cannot be run.

    The project still loads, since an earlier commit must stay readable. `require_judges` refuses it
    as the project to work on.
    """
    unjudged = [case for case in cases if case.place in rubric_places]
    if not unjudged:
        return cases
    location = rubric_places[unjudged[0].place].key_location
    message = f"the eval has no judge to check the `rubric` of {counted(len(unjudged), 'case')}"
    hint = "add `judge: {model: ...}` to the Eval or the Project, or remove the rubric"
    problems.warning(Code.NO_JUDGE, location, message, hint)
    obstacles = (Diagnostic(Code.NO_JUDGE, message, hint, location),)
    return [
        case._replace(obstacles=obstacles) if case.place in rubric_places else case
        for case in cases
    ]


def require_judges(warnings: Sequence[Diagnostic]) -> None:
    """Raise BadInput with a project's warnings if one is of a rubric that has no judge."""
    diagnostics = [
        replace(warning, severity="error") if warning.code is Code.NO_JUDGE else warning
        for warning in warnings
    ]
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        raise BadInput(*diagnostics)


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
