"""Delete stale bytecode, for a Python that the hook `gatewright_bytecode` does not reach.

That is one which a command starts with `-I`, `-E` or `-S`, or with a PYTHONPATH of its own.
"""

from collections.abc import Iterable
from importlib.util import cache_from_source
from pathlib import Path


def drop_stale_bytecode(files: Iterable[Path]) -> None:
    """Delete cached bytecode that is no newer than its source.

    Python itself misses an edit that keeps a file's size and falls in the same second.
    """
    for file in files:
        if file.suffix != ".py":
            continue
        cache_folder = Path(cache_from_source(file)).parent
        for cached in cache_folder.glob(f"{file.stem}.*.pyc"):
            if cached.stat().st_mtime_ns <= file.stat().st_mtime_ns:
                cached.unlink(missing_ok=True)
