"""Settings of the whole process. The command and the scripts call these; importing the library never does."""

import contextlib
import ctypes
import importlib.util
import platform
import signal
import sys
from pathlib import Path

from signal_core.folders import cache_folder

SCRIPTS = "scripts"  # Their part of `program_folder`.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -2, -4, -8  # From malloc.h.


def prepare_for_experiments(small_steps: bool = False) -> None:
    """Call it before JAX starts its threads."""
    hide_late_callbacks()
    # With an accelerator there is little to gain, and its many compiler threads would share one lock.
    if not any(map(importlib.util.find_spec, ("jax_plugins", "libtpu"))):
        keep_freed_memory(small_steps)


def keep_compiled_programs() -> None:
    """Turns on JAX's persistent cache, unless the user has placed it or it cannot be written."""
    import jax

    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    with contextlib.suppress(OSError):
        folder = program_folder()
        make_private(folder)
        (folder / SCRIPTS).mkdir(exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder / SCRIPTS))


def program_folder() -> Path:
    return cache_folder("ENHANCER_CACHE_DIR", "fracfusion-jax")


def make_private(folder: Path) -> None:
    """For `program_folder`, which holds machine code that we will run."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def keep_freed_memory(small_steps: bool = False) -> None:
    """Makes malloc reuse large blocks instead of returning them. Call it before JAX starts its threads.

    XLA on the CPU allocates its scratch memory anew for every call, and would fault each page in again.
    With `small_steps`, whose blocks are under 64 MB, threads keep their own arenas, and so compile sooner.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, -1)  # Never: the largest threshold, 2 GB, is less than some steps use.
    if small_steps:
        mallopt(_M_TOP_PAD, 64 << 20)  # Or an arena would drop each heap that falls empty.
    else:
        mallopt(_M_ARENA_MAX, 1)  # Other arenas map large blocks whatever the settings above say.


def hide_late_callbacks() -> None:
    """When one array of a checkpoint fails, Orbax closes its event loop, and the others print tracebacks."""
    report = sys.unraisablehook

    def hook(unraisable: "sys.UnraisableHookArgs") -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            report(unraisable)

    sys.unraisablehook = hook


def treat_termination_as_interrupt() -> None:
    """Being killed or hung up on then tidies up just as Ctrl-C does."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
