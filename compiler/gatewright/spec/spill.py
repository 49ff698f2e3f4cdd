"""A temporary file for the values of a very large eval that need not wait in memory."""

import threading
from functools import cache
from typing import Any, NewType

# The offset in the file at which a value's length is written, and then the value.
Address = NewType("Address", int)
_LENGTH_BYTES = 4
# Most values are shorter, and take one read.
_FIRST_READ_BYTES = 1024


class _SpillFile:
    """Has no name, so that only this process can read it and it ends with the process."""

    def __init__(self) -> None:
        # Imported late, as `pickle` is, since few commands need the file.
        from tempfile import TemporaryFile

        self._file = TemporaryFile(buffering=0)  # noqa: SIM115
        self._size = 0
        self._lock = threading.Lock()

    def write(self, content: bytes) -> Address | None:
        entry = len(content).to_bytes(_LENGTH_BYTES, "big") + content
        with self._lock:
            address = Address(self._size)
            self._file.seek(address)
            if self._file.write(entry) < len(entry):
                return None
            self._size += len(entry)
        return address

    def read(self, address: Address) -> bytes:
        with self._lock:
            self._file.seek(address)
            entry = self._file.read(_FIRST_READ_BYTES)
            end = _LENGTH_BYTES + int.from_bytes(entry[:_LENGTH_BYTES], "big")
            if end > len(entry):
                entry += self._file.read(end - len(entry))
        return entry[_LENGTH_BYTES:end]


_spill_file = cache(_SpillFile)


def spill(value: object) -> Address | None:
    """Store a value. Return None if the disk has no room, in which case it must stay in memory."""
    import pickle

    try:
        return _spill_file().write(pickle.dumps(value))
    except OSError:
        return None


def read_spilled(address: Address) -> Any:
    """Return a copy of a value that `spill` stored."""
    import pickle

    return pickle.loads(_spill_file().read(address))
