"""The scratch folder of a trial, which holds copies of its case's files."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gatewright.compiler.plan import CaseFile


class Workspace:
    """A folder that one attempt may read and change. It lasts until `remove` is called.

    Its name is random, and so says nothing of the case.
    """

    def __init__(self, files: Sequence[CaseFile]) -> None:
        self._directory = tempfile.TemporaryDirectory(
            prefix="gatewright-", ignore_cleanup_errors=True
        )
        self.folder = self._directory.name
        try:
            for file in files:
                copy = Path(self.folder, file.name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file.path, copy)
        except BaseException:
            self.remove()
            raise

    def remove(self) -> None:
        """Delete the folder, with all that the agent has left in it."""
        self._directory.cleanup()
