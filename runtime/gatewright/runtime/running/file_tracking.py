"""The files of one run: tracking them while it goes on, and what its results say of them."""

from collections.abc import Sequence

from gatewright.runtime.dependencies.loaded import (
    loaded_by_agent,
    loaded_by_scorers,
    surfaces_after,
)
from gatewright.runtime.dependencies.tracker import FileTracker
from gatewright.runtime.dependencies.used_files import Ledger
from gatewright.runtime.records.runs import Run
from gatewright.runtime.running.settings import RunSettings


def is_reusable(run: Run) -> bool:
    """Return whether a later run may take this one's trials, to resume it or to merge it."""
    return bool(run.mode == "live" or run.recorded or run.shard)


def note_unseen_trials(
    tracker: FileTracker, settings: RunSettings, reused: Sequence[Ledger | None]
) -> None:
    """Tell the tracker what the trials rest on that were run earlier, or are run elsewhere."""
    for ledger in reused:
        if ledger:
            tracker.adopt(ledger)
    # Neither a worker on another machine nor release 0.1.0 says which files it used.
    if settings.executor != "local" or None in reused:
        tracker.note_opaque("agent")


def with_files(run: Run, tracker: FileTracker, settings: RunSettings) -> Run:
    """Return the finished run with what it loaded, and with the files that were edited."""
    subject = tracker.subject
    ledger = tracker.ledger
    scorer_files = loaded_by_scorers(subject, ledger)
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
            "surfaces": surfaces_after(subject, ledger),
            "loaded": loaded_by_agent(subject, ledger),
            "loaded_is_complete": not ledger.opaque,
            "scorer_files": scorer_files,
            "edited_files": sorted(tracker.edited),
        }
    return run.model_copy(update=files)
