"""Telling a user, once, that their GPU is idle."""

import contextlib
import logging
import os
import shutil
import sys
from pathlib import Path

from enhancer.process import make_private, program_folder

_DRIVER = Path("/dev/nvidiactl")
_ADVICE = (
    "enhancer: JAX cannot use this machine's NVIDIA GPU, so the CPU is doing the work; "
    "installing the extra cuda12 or cuda13 may mend that. This is said once."
)


def mention_an_idle_gpu() -> None:
    """Call it before JAX first computes."""
    if sys.platform != "linux" or not (_DRIVER.exists() or shutil.which("nvidia-smi")):
        return
    if os.environ.get("JAX_PLATFORMS") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return
    import jax

    # JAX would say much the same at every launch.
    logging.getLogger("jax._src.xla_bridge").addFilter(lambda record: "NVIDIA GPU" not in record.getMessage())
    if jax.default_backend() != "cpu":
        return
    mentioned = program_folder() / "gpu-mentioned"
    if not os.path.exists(mentioned):  # noqa: PTH110  # Unlike Path's, it never raises.
        print(_ADVICE, file=sys.stderr)
        with contextlib.suppress(OSError):
            make_private(mentioned.parent)
            mentioned.touch()
