"""Use the cached bytecode of the repository's modules only if it was made from their source.

Python compares a source's size and the second of its last change, so it misses some edits. Here
the source is hashed instead, as PEP 552 describes. Installed packages are loaded as always.
"""

from __future__ import annotations

import marshal
import os
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The flags of a file of bytecode that holds its source's hash, and wants it checked.
_CHECKED_HASH = b"\x03\0\0\0"


def install(is_own: Callable[[str], bool]) -> None:
    """Check the bytecode of every file that `is_own` accepts, however it is imported."""
    source_loader: Any = SourceFileLoader
    sourceless_loader: Any = SourcelessFileLoader
    usual_code = source_loader.get_code
    usual_sourceless_code = sourceless_loader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        if is_own(loader.path):
            return _checked_code(loader)
        return usual_code(loader, name)

    def get_sourceless_code(loader: SourcelessFileLoader, name: str) -> Any:
        if is_own(loader.path) and _is_untracked(loader.path):
            message = f"No module named {name!r}: {loader.path} is only leftover bytecode"
            raise ModuleNotFoundError(message, name=name)
        return usual_sourceless_code(loader, name)

    source_loader.get_code = get_code
    sourceless_loader.get_code = get_sourceless_code


def _checked_code(loader: SourceFileLoader) -> Any:
    from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash

    source = loader.get_data(loader.path)
    header = MAGIC_NUMBER + _CHECKED_HASH + source_hash(source)
    cache_file = cache_from_source(loader.path)
    code = _cached_code(cache_file, header)
    # A subclass may rewrite the code that it compiles, and bytecode may have been moved here.
    is_plain = type(loader) is SourceFileLoader
    if code and is_plain and code.co_filename == loader.path:
        return code
    code = loader.source_to_code(source, loader.path)
    # An agent that works in a workspace leaves the checkout as it is.
    if is_plain and not (sys.dont_write_bytecode or "GATEWRIGHT_WORKSPACE" in os.environ):
        loader.set_data(cache_file, header + marshal.dumps(code))
    return code


def _cached_code(file: str, header: bytes) -> Any:
    """Return the code in a file that starts with this header, or else None."""
    try:
        with open(file, "rb") as stream:
            if stream.read(len(header)) == header:
                return marshal.loads(stream.read())
    except (OSError, EOFError, ValueError, TypeError):
        pass
    return None


def _is_untracked(file: str) -> bool:
    """Return whether git knows that a file is no part of the repository."""
    import subprocess

    folder, name = os.path.split(os.path.abspath(file))
    command = ["git", "ls-files", "--error-unmatch", "--", name]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True).returncode == 1
    except OSError:
        return False
