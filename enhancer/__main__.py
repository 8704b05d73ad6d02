"""Sets the process up for the `enhancer` command. `python -m enhancer` works too."""

import gc
import os
import sys
from typing import NoReturn

from enhancer import process
from enhancer.cli.main import main


def launch() -> NoReturn:
    process.hide_late_callbacks()
    process.treat_termination_as_interrupt()
    # Importing JAX makes many objects that live for good. Sweeping them, now or at exit, is wasted time.
    gc.set_threshold(50_000)
    # The command has a cache of its own, and cannot store a program that came out of JAX's.
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or JAX takes most of a GPU's memory.
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    launch()
