"""Process-wide tuning of glibc's allocator. Scripts call this; importing the library never does."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From malloc.h.


def keep_freed_memory() -> None:
    """Makes malloc reuse large blocks instead of returning them. Call it before JAX starts its threads.

    XLA on the CPU allocates its scratch memory anew for every call, and would fault each page in again.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, -1)  # Never: the largest threshold, 2 GB, is less than some steps use.
    mallopt(_M_ARENA_MAX, 1)  # Other arenas map large blocks whatever the settings above say.
