"""Fit a case's input files to a coding agent, which finds them in its working folder."""

import re
from pathlib import Path

from gatewright.compiler.plan import Case, CaseFile, CaseFixture, Target

# The parts of a skill that instruct. Its other files may be a task's real inputs.
_INSTRUCTING_FOLDERS = ("references", "scripts")


def fixture_for(target: Target, case: Case) -> CaseFixture | None:
    """Return the case's fixture, with the files that a coding agent gets of it, where it looks.

    Some task files list the skill itself among their inputs. It stays out while it is off.
    """
    fixture = case.fixture
    if not (fixture and fixture.files and target.settings.program):
        return fixture
    withheld = _instructions_of_absent_skills(target)
    files = [_where_mentioned(file, case) for file in fixture.files if file.path not in withheld]
    return fixture._replace(files=tuple(files))


def _instructions_of_absent_skills(target: Target) -> set[Path]:
    files = set()
    for skill in target.absent_skills:
        main_file = skill.files[0]
        folders = {main_file.parent / name for name in _INSTRUCTING_FOLDERS}
        files.add(main_file)
        files.update(file for file in skill.files if not folders.isdisjoint(file.parents))
    return files


def _where_mentioned(file: CaseFile, case: Case) -> CaseFile:
    """Move `a.csv` to `files/a.csv`, if it comes from there and the input calls it so."""
    text = case.input if isinstance(case.input, str) else ""
    parts = file.path.parts
    # It loses folders of its name only if those are where the skill keeps its tests.
    fewest_parts = 1 if file.name.startswith("evals/") else len(Path(file.name).parts)
    for start in range(1, len(parts) - fewest_parts + 1):
        name = "/".join(parts[start:])
        if re.search(rf"(?<![\w/.-])(?:\./)?{re.escape(name)}", text):
            return file._replace(name=name)
    return file
