"""The files of one run: tracking them while it goes on, and what its results say of them."""

from collections.abc import Sequence

from gatewright.runtime.dependencies.loaded import (
    loaded_by_agent,
    loaded_by_scorers,
    surfaces_after,
)
from gatewright.runtime.dependencies.tracker import FileTracker
from gatewright.runtime.dependencies.used_files import UsedFiles
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.settings import RunSettings


def is_reusable(run: Run) -> bool:
    """Return whether a later run may take this one's trials, to resume it or to merge it."""
    return bool(run.is_paid_for or run.shard)


def note_unseen_trials(
    tracker: FileTracker, settings: RunSettings, reused: Sequence[UsedFiles | None]
) -> None:
    """Tell the tracker what the trials rest on that were run earlier, or are run elsewhere."""
    for used_files in reused:
        if used_files:
            tracker.adopt(used_files)
    # Neither a worker on another machine nor release 0.1.0 says which files it used.
    if settings.executor != "local" or None in reused:
        tracker.note_untraced("agent")


def with_files(run: Run, tracker: FileTracker, settings: RunSettings) -> Run:
    """Return the finished run with what it loaded, and with the files that were edited."""
    declared = tracker.declared
    used_files = tracker.used_files
    scorer_files = loaded_by_scorers(declared, used_files)
    if settings.rescore:
        # The answers are the stored run's, and so are the scores that it keeps.
        _, stored = settings.rescore
        kept = stored.scorer_files if stored.scorers == run.scorers else {}
        files = {
            "loaded": stored.loaded,
            "loaded_is_complete": stored.loaded_is_complete,
            "scorer_files": kept | scorer_files,
            "edited_files": sorted(tracker.edited.union(stored.edited_files)),
        }
    else:
        files = {
            "surfaces": surfaces_after(declared, used_files),
            "loaded": loaded_by_agent(declared, used_files),
            "loaded_is_complete": not used_files.untraced,
            "scorer_files": scorer_files,
            "edited_files": sorted(tracker.edited),
        }
    return run.model_copy(update=files)
