"""Notice that a file's content has changed. To touch it, or to save it as it was, is no change."""

from dataclasses import dataclass, field

from gatewright.runtime.dependencies.tree import WorkingTree
from gatewright.runtime.hooks.gatewright_files import stamp_of


@dataclass
class _Watched:
    stamp: str
    # None if the file had changed again before it could be read.
    content: str | None
    # The stamps that the run's processes found on it since the latest look.
    seen: set[str] = field(default_factory=set)


class WatchedFiles:
    """Files by their names, each as it was when it was first used."""

    def __init__(self, tree: WorkingTree) -> None:
        self._tree = tree
        self._files: dict[str, _Watched] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def stamp(self, name: str) -> str:
        """Return a text that changes whenever the file is touched, or an empty one if absent."""
        return stamp_of(f"{self._tree.root}/{name}")

    def add(self, name: str, stamp: str | None = None, raw_content: str | None = None) -> None:
        """Watch a file, unless it is watched already. `stamp` is the one that its user saw."""
        if name not in self._files:
            now = self.stamp(name)
            content = raw_content or self._content(name)
            self._files[name] = _Watched(now, content if stamp in (None, now) else None)

    def note_read(self, name: str, stamp: str) -> None:
        """Note the stamp that a file had when a process opened it."""
        if name in self._files:
            self._files[name].seen.add(stamp)

    def take_changed(self) -> list[str]:
        """Return the files that have changed, and watch them no longer."""
        changed = [name for name in self._files if self._has_changed(name)]
        for name in changed:
            del self._files[name]
        return changed

    def _has_changed(self, name: str) -> bool:
        watched = self._files[name]
        stamp = self.stamp(name)
        if stamp == watched.stamp:
            return watched.content is None
        # A process that found a third stamp may have read an edit which has been undone.
        if watched.seen - {stamp, watched.stamp} or self._content(name) != watched.content:
            return True
        self._files[name] = _Watched(stamp, watched.content)
        return False

    def _content(self, name: str) -> str:
        tree = self._tree
        return tree.content(name) if tree.is_env_file(name) else tree.raw_content(name)
