"""The resolving of what a case or an eval asks for into checks that a scorer can run."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, cast

from pydantic import JsonValue

from gatewright.compiler.packs import pack_entrypoint
from gatewright.compiler.plan import Check
from gatewright.compiler.plan.triggers import METRICS
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.modules import local_modules
from gatewright.compiler.repository.paths import Paths, relative_path
from gatewright.compiler.resolving.entry_files import entrypoint_files
from gatewright.compiler.resolving.fixture_folders import FixtureFolders
from gatewright.compiler.resolving.inspections import (
    CommandResolver,
    file_rubric,
    resolve_file_check,
)
from gatewright.compiler.resolving.scorer_settings import (
    check_expected_calls,
    check_patterns,
    check_trajectory,
    number_settings,
    scorer_settings,
)
from gatewright.spec.base import as_list
from gatewright.spec.cases import (
    LITERAL,
    TEXT_SCORERS,
    Checks,
    CodeCheck,
    CommandCheck,
    FileCheck,
    PackCheck,
    PythonCheck,
    TextChecks,
)
from gatewright.spec.diagnostics import Code, listed
from gatewright.spec.evals import EvalManifest, ScorerFile
from gatewright.spec.registry import SCORER_FILE, SCORER_FILE_KEY
from gatewright.spec.triggers import SKILL_TRIGGER

# The key of a case that holds its answers, and the metric of the check that looks for them.
EXPECTED = "expected"
# No scorer of the user's own may take one of these names. It may be called `command` or `file` in
# an eval that has no such check.
RESERVED_METRICS = frozenset({EXPECTED, "dialogue", *Checks.model_fields}).difference(
    [LITERAL, "command", "file"]
)


class ScorerCode(NamedTuple):
    """The code of a scorer that runs in a worker."""

    entrypoint: str
    # Its modules in the project. A pack's scorer has none.
    modules: tuple[Path, ...]


class PackScorer(NamedTuple):
    """A scorer that comes from a pack."""

    # As `pack/name`.
    name: str
    pack_version: str


def expected_check(
    answers: list[str], eval: EvalManifest, case: Place, problems: Problems
) -> Check | None:
    """Return the check that looks for a case's `expected`, or None if every answer is blank."""
    # The copy has no room for further items, which every case would pay for.
    answers = list(filter(str.strip, answers)).copy()
    if not answers:
        return None
    scorer = eval.scorer
    if scorer == "regex":
        check_patterns(answers, case / EXPECTED, problems)
    if scorer != "number":
        check = Check(EXPECTED, scorer, cast(JsonValue, answers))
        return check._replace(is_literal=True) if eval.literal else check
    try:
        accepted = [number_settings(_expected_number(answer)) for answer in answers]
    except ValueError as error:
        message = f"`expected` must be a number, since the eval's `scorer` is `number`, but {error}"
        problems.error(Code.BAD_VALUE, case / EXPECTED, message, "write it like `1234.5` or `1/3`")
        return Check(EXPECTED, scorer, None)
    return Check(EXPECTED, scorer, accepted)


def _expected_number(answer: str) -> float:
    """Return the number that an accepted answer spells, or raise a ValueError that says why not."""
    exact: Fraction | float
    try:
        exact = float(answer)
        if answer.strip().lstrip("+-").isdecimal() and math.isfinite(exact):
            exact = Fraction(int(answer))
    except ValueError:
        from gatewright.spec.numbers.reading import only_number

        exact = only_number(answer)
    if not -sys.float_info.max <= exact <= sys.float_info.max:
        raise ValueError("it is not finite")
    if isinstance(exact, Fraction) and exact.denominator == 1:
        return exact.numerator
    return float(exact)


def _report_lone_literal(place: Place, problems: Problems) -> None:
    hint = f"put it in the same mapping as one of {listed(TEXT_SCORERS, len(TEXT_SCORERS))}"
    problems.error(Code.BAD_VALUE, place, "`literal` stands beside no check of text", hint)


@dataclass(frozen=True)
class CheckResolver:
    """The resolver of one eval's checks, which collects the scorers' code as it meets it."""

    paths: Paths
    root: Path
    # The eval's settings for every `trajectory` check.
    trajectory_defaults: dict[str, JsonValue]
    # Takes a scorer's `pack/name` and its place, and returns the version of its pack.
    pack_version: Callable[[str, Place], str]
    folders: FixtureFolders
    # These are by metric. An owner is an entry point, `command` or `file`.
    owners: dict[str, str] = field(default_factory=dict)
    code: dict[str, ScorerCode] = field(default_factory=dict)
    packs: dict[str, PackScorer] = field(default_factory=dict)

    def resolve_all(self, written: Checks | list[Checks], place: Place) -> list[Check]:
        """Return one check for each key of `checks`, and report those that check nothing."""
        problems = self.paths.problems
        checks = []
        for index, group in enumerate(as_list(written)):
            if group.literal and group.model_fields_set.isdisjoint(TEXT_SCORERS):
                _report_lone_literal(place.item(written, index) / LITERAL, problems)
            for scorer in sorted(group.model_fields_set - {LITERAL}):
                check_place = place.item(written, index) / scorer
                value = getattr(group, scorer)
                if isinstance(value, CommandCheck | FileCheck):
                    checks += self._resolve_end_state(value, check_place)
                    continue
                check = self.resolve_one(scorer, value, check_place)
                if check:
                    is_literal = bool(group.literal) and scorer in TEXT_SCORERS
                    checks.append(check._replace(place=check_place, is_literal=is_literal))
                    continue
                hint = "say what to look for, or remove it"
                problems.error(Code.EMPTY_CHECK, check_place, f"`{scorer}` checks nothing", hint)
                problems.explain(check_place)
                # It stays, so that the case is not also reported as having no check.
                checks.append(Check(scorer, scorer, None))
        return checks

    def resolve_one(self, scorer: str, written: Any, place: Place) -> Check | None:
        """Return the check for one key of `checks`, or None if it checks nothing."""
        if written is None or written is False:
            return None
        if scorer == "python":
            return self._resolve_python(written, place)
        if scorer == "pack":
            return self._resolve_pack(written, place)
        if scorer == "trajectory":
            check_trajectory(written, place, self.paths.problems)
            own_settings = written.model_dump(exclude_unset=True)
            return Check(scorer, scorer, self.trajectory_defaults | own_settings)
        if scorer == SKILL_TRIGGER:
            metric = METRICS[written.should_trigger]
            return Check(metric, scorer, written.model_dump(exclude_none=True))
        settings = scorer_settings(scorer, written, place, self.paths)
        return None if settings is None else Check(scorer, scorer, settings)

    def resolve_scorer_file(self, written: ScorerFile, place: Place) -> Check:
        """Return the check that hands each case to another tool's scorer file."""
        file = self.paths.existing(written.scorer, place / "scorer") if written.scorer else None
        modules = local_modules([file] if file else [], self.root, self.paths.repository)
        self.code[SCORER_FILE_KEY] = ScorerCode(SCORER_FILE, tuple(modules))
        settings: JsonValue = {
            "file": relative_path(file, self.root) if file else None,
            "weights": dict(written.weights),
        }
        return Check(SCORER_FILE_KEY, "python", {"entrypoint": SCORER_FILE, "settings": settings})

    def with_expected_calls(
        self, checks: list[Check], calls: list[JsonValue], place: Place
    ) -> list[Check]:
        """Return the checks with `expected_calls` in their `trajectory` check, or in a new one."""
        check_expected_calls(calls, place, self.paths.problems)
        others = list(checks)
        settings = self.trajectory_defaults
        is_literal = False
        for index, check in enumerate(checks):
            if check.scorer == "trajectory" and check.config:
                settings = cast(dict[str, JsonValue], check.config)
                is_literal = check.is_literal
                del others[index]
                break
        settings = {**settings, "expected_calls": calls}
        joined = Check("trajectory", "trajectory", settings, place=place, is_literal=is_literal)
        return [*others, joined]

    def _resolve_end_state(self, written: CommandCheck | FileCheck, place: Place) -> list[Check]:
        """Return a `command` or a `file` check, and the rubric of a file as a check of its own."""
        text_checks = self._text_checks(written, place)
        if isinstance(written, CommandCheck):
            commands = CommandResolver(self.paths, self.folders.for_checks)
            check = commands.resolve(written, text_checks, place)
        else:
            check = resolve_file_check(written, text_checks, place, self.paths.problems)
        self._claim_metric(check.metric, check.scorer, place, "give it another `name`")
        checks = [check._replace(place=place)]
        if isinstance(written, FileCheck) and written.rubric is not None:
            rubrics = self.resolve_all(Checks(rubric=written.rubric), place)
            checks += [file_rubric(rubric, check) for rubric in rubrics]
        return checks

    def _text_checks(self, written: TextChecks, place: Place) -> list[Check]:
        """Return the checks of the text of a file, or of a command's output."""
        keys = written.model_fields_set.intersection(TextChecks.model_fields)
        values = {key: getattr(written, key) for key in keys}
        if written.equals != "":
            return self.resolve_all(Checks.model_construct(**values), place)
        # Unlike an answer, such a text may well have to be empty.
        others = {key: values[key] for key in keys - {"equals", LITERAL}}
        is_empty = Check("equals", "equals", [""], is_literal=bool(written.literal))
        return [is_empty, *self.resolve_all(Checks.model_construct(**others), place)]

    def _claim_metric(self, metric: str, owner: str, place: Place, hint: str) -> None:
        """Report a metric that another scorer has already."""
        if metric in RESERVED_METRICS or self.owners.setdefault(metric, owner) != owner:
            message = f"another scorer has the name `{metric}`"
            self.paths.problems.error(Code.DUPLICATE_ID, place, message, hint)

    def _resolve_python(self, written: str | PythonCheck, place: Place) -> Check:
        check = PythonCheck(entrypoint=written) if isinstance(written, str) else written
        function_name = check.entrypoint.replace(":", ".").rpartition(".")[2]
        metric = check.name or function_name
        if metric not in self.code:
            repository = self.paths.repository
            from_root = replace(self.paths, folder=self.root)
            entry_files = entrypoint_files(check.entrypoint, place, from_root)
            modules = local_modules(entry_files, self.root, repository)
            self.paths.named.update(module.relative_to(repository).as_posix() for module in modules)
            self.code[metric] = ScorerCode(check.entrypoint, tuple(modules))
        return self._code_check(metric, check.entrypoint, check, place)

    def _resolve_pack(self, written: str | PackCheck, place: Place) -> Check:
        check = PackCheck(scorer=written) if isinstance(written, str) else written
        name_in_pack = check.scorer.partition("/")[2]
        metric = check.name or name_in_pack.replace("-", "_")
        entrypoint = pack_entrypoint("scorer", check.scorer)
        if metric not in self.code:
            self.code[metric] = ScorerCode(entrypoint, modules=())
            version = self.pack_version(check.scorer, place)
            self.packs[metric] = PackScorer(check.scorer, version)
        return self._code_check(metric, entrypoint, check, place)

    def _code_check(self, metric: str, entrypoint: str, check: CodeCheck, place: Place) -> Check:
        hint = "give it another, with `name` beside its `entrypoint` or `scorer`"
        self._claim_metric(metric, entrypoint, place, hint)
        settings = check.model_dump(exclude_defaults=True, include={"settings", "pass_mark"})
        return Check(metric, "python", {"entrypoint": entrypoint, **settings})
