"""Where in git's history some results were recorded, and which commits lie near that one."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gatewright.compiler.plan import Gate, Plan
from gatewright.compiler.repository.commit import CommitCopy
from gatewright.compiler.repository.git import git, is_shallow
from gatewright.compiler.repository.paths import BASELINES, real_path
from gatewright.compiler.repository.submodules import is_checked_out
from gatewright.gates.bars import Bar
from gatewright.gates.baselines.baseline import Baseline, parse_baseline, read_replaceable_baseline
from gatewright.gates.baselines.references import Origin
from gatewright.runtime.records.case_results import CaseResult
from gatewright.runtime.records.locks import without_locks
from gatewright.spec.diagnostics import BadInput

# How many edits of the agent are tried before the recording commit, and how many after it.
_MOST_EDITS = 40

# Is called before a commit's files are read. In CI it fetches those in Git LFS and in submodules.
Fetch = Callable[[str], None]


class Revision(NamedTuple):
    """A baseline as one commit left it."""

    commit: str
    # Its file, from the repository's top.
    name: str
    baseline: Baseline
    # True for the oldest commit of a shallow clone, which only seems to add the file.
    is_cut_off: bool

    @property
    def project_folder(self) -> PurePosixPath:
        """Return where the project lay in that commit, from the repository's top."""
        return PurePosixPath(self.name).parent.parent


class BaselineHistory:
    """The revisions of one gate's baseline, up to a commit."""

    def __init__(self, plan: Plan, gate: Gate, tip: str, fetch: Fetch | None = None) -> None:
        self._plan = plan
        self._gate = gate
        self._tip = tip
        self._fetch = fetch

    def recording_of(self, origin: Origin) -> Revision | None:
        """Return the revision that first held the origin's results, or None if none has them.

        A later refresh may have an equal origin, and yet come from a worse agent, since no
        fingerprint covers every file. So the results themselves decide, and then the age.
        """
        wanted: dict[str, CaseResult] | None = None
        found = None
        has_wanted_results = False
        for revision in self._revisions():
            if wanted is None:
                wanted = self._results_of(origin, revision.baseline)
            is_of_origin = _is_of(origin, revision.baseline)
            has_results = is_of_origin and _has_results(revision.baseline, wanted)
            if has_wanted_results and not has_results:
                break
            if is_of_origin:
                found = revision
                has_wanted_results = has_results
        return found

    def commits_near(self, commit: str, paths: Collection[str]) -> list[str]:
        """Return the commits around one in which these paths were different, the nearest first.

        Each state of the paths is tried in the commit that is nearest to `commit`: the last one
        with an earlier state, and the first one with a later state.
        """
        options = ("--full-history", "--date-order")
        earlier = self._log(paths, *options, f"-{_MOST_EDITS}", "--format=%P", commit)
        later = self._log(paths, *options, "--reverse", "--format=%H", f"{commit}..{self._tip}")
        in_turns = zip_longest(earlier, later[:_MOST_EDITS], fillvalue="")
        near = [each for lines in in_turns for line in lines for each in line.split()]
        return list(dict.fromkeys(near))

    def _results_of(self, origin: Origin, latest: Baseline) -> dict[str, CaseResult]:
        """Return the results by which the origin's agent sets the latest baseline's bar."""
        bar = Bar(self._gate.rules, latest)
        for reference in filter(None, (bar.mean_reference, bar.case_reference)):
            cases = reference.results.cases
            results = {id: cases[id] for id in cases if reference.origins[id] == origin}
            if results:
                return results
        return {}

    def _revisions(self) -> Iterator[Revision]:
        """Yield the readable revisions, the newest first, also from before the file was moved."""
        name: str | None = self._plan.name(self._gate.baseline_file)
        tip = self._tip
        if name and self._read(tip, name) is None:
            with suppress(BadInput):
                current = read_replaceable_baseline(self._gate.baseline_file)
                name = self._former_name(current, tip)
        while name:
            baseline = None
            for line in self._log(self._paths_of(name), "--format=%H %P", tip):
                commit, *parents = line.split()
                baseline = self._read(commit, name)
                if baseline:
                    is_cut_off = not parents and is_shallow(self._plan.repository)
                    yield Revision(commit, name, baseline, is_cut_off)
            if baseline is None or not parents:
                return
            tip = parents[0]
            name = self._former_name(baseline, tip, commit)

    def _former_name(self, baseline: Baseline | None, before: str, *after: str) -> str | None:
        """Return the file that a baseline was moved from, by a commit or in the working tree."""
        options = ("--name-only", "--no-renames", "--diff-filter=D", "-z")
        pattern = f":(glob)**/{BASELINES}/*.json"
        removed = git(self._plan.repository, "diff", *options, before, *after, "--", pattern)
        likeness = {}
        for name in os.fsdecode(removed or b"").split("\0")[:-1]:
            former = self._read(before, name)
            if former and baseline and former.cases.keys() & baseline.cases.keys():
                likeness[name] = (former.cases == baseline.cases, former.target == baseline.target)
        return max(likeness, key=likeness.__getitem__, default=None)

    def _paths_of(self, name: str) -> list[str]:
        """Return what git sees change when a baseline does: it may lie behind a link."""
        repository = self._plan.repository
        file = real_path(repository / name)
        inside = [path for path in (file, *file.parents) if repository in path.parents]
        submodules = list(filter(is_checked_out, inside))
        paths = [name, *map(self._plan.name, submodules[-1:] or inside[:1])]
        return [f":(literal){path}" for path in paths]

    def _read(self, commit: str, name: str) -> Baseline | None:
        """Return a commit's baseline, or None if it has none that can be read."""
        repository = self._plan.repository
        with suppress(BadInput):
            content = git(repository, "cat-file", "blob", f"{commit}:{name}")
            return parse_baseline(content or b"", Path(name))
        # It may be in Git LFS, behind a link or in a submodule, which takes a slower way.
        if self._fetch:
            self._fetch(commit)
        with suppress(BadInput):
            copy = CommitCopy(repository, commit)
            file = copy.export_file(copy.tree / name)
            return parse_baseline(file.read_bytes(), file) if file else None
        return None

    def _log(self, paths: Collection[str], *arguments: str) -> list[str]:
        """Return a line for each commit that changed the paths."""
        options = ("-c", "log.follow=false", "log", "--no-show-signature", *arguments)
        printed = git(self._plan.repository, *options, "--", *paths) or b""
        return printed.decode().splitlines()


def _is_of(origin: Origin, baseline: Baseline) -> bool:
    own = Origin.of(baseline)
    if own.knows_locks:
        return own == origin
    return own.surfaces == without_locks(origin.surfaces)


def _has_results(baseline: Baseline, wanted: dict[str, CaseResult]) -> bool:
    for id, result in wanted.items():
        own = baseline.cases.get(id)
        if own is None or (own.trials, own.score) != (result.trials, result.score):
            return False
    return True
