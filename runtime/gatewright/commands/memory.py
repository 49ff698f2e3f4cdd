"""Trade a little time for memory, in a project with very many cases."""

import ctypes
import gc
import sys
from contextlib import suppress

# So many new objects may wait for the garbage collector.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
# As glibc's `malloc.h` names it. The size is above that of the buffers which every read makes.
_M_MMAP_THRESHOLD = -3
_SMALLEST_MAPPED_BYTES = 2**19


def spare_memory() -> None:
    """Collect garbage sooner, and have each large array go back to the system when it is freed."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if sys.platform == "linux":
        # Unless it is set, glibc raises this to the size of the largest block that was freed.
        with suppress(AttributeError, OSError):
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _SMALLEST_MAPPED_BYTES)
