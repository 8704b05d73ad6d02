"""Sets the process up for the `enhancer` command. `python -m enhancer` works too."""

import gc
import os
import platform
import signal
import sys
from typing import NoReturn

from enhancer.cli import main
from signal_core.allocator import keep_freed_memory
from signal_core.late_callbacks import hide_late_callbacks

_TUNABLES = "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"
_RESTARTED = "_ENHANCER_RESTARTED"


def _restart_without_malloc_caches() -> None:
    """Keeps memory flat over a long recording.

    XLA takes an aligned block of scratch memory for every chunk. glibc caches the scraps on either side
    of it, which leaves the freed block too small for the next, and the heap grows by hundreds of megabytes.
    Those caches can be turned off only as a process starts.
    """
    given = os.environ.get("GLIBC_TUNABLES", "")
    # A privileged interpreter drops the variable, so a mark of our own prevents an endless loop.
    if platform.libc_ver()[0] == "glibc" and not os.environ.pop(_RESTARTED, None):
        environment = {**os.environ, _RESTARTED: "1", "GLIBC_TUNABLES": f"{_TUNABLES}:{given}".rstrip(":")}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def launch() -> NoReturn:
    _restart_without_malloc_caches()
    hide_late_callbacks()
    keep_freed_memory()
    # Being killed or hung up on then tidies up just as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    # Importing JAX makes many objects that live for good. Sweeping them, now or at exit, is wasted time.
    gc.set_threshold(50_000)
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    launch()
