"""Faster ways to the same result, which our own programs ask for.

By default a network is plain matrix products. Those export to ONNX, take symbolic lengths, and are safe under
a caller's `vmap`, where two FFTs can deadlock (see `signal_core.fft`).
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, NamedTuple

# For XLA on a CPU, where each core has work of its own.
ONE_THREAD_OPTIONS: dict[str, Any] = {
    "xla_cpu_multi_thread_eigen": False,
    # The second makes three loops of each small sum, which takes longer to compile and runs no faster.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
    "xla_cpu_prefer_vector_width": 512,
}


class Shortcuts(NamedTuple):
    """
    Attributes:
      fixed_shapes: DFTs are FFTs, wide convolutions on a CPU are Winograd's, and depthwise ones have a
        gradient of their own, which rules out forward differentiation.
      one_thread: The program will be compiled with ONE_THREAD_OPTIONS, so an FFT need not be taken in pieces.
    """

    fixed_shapes: bool = False
    one_thread: bool = False


_allowed = contextvars.ContextVar("shortcuts", default=Shortcuts())  # noqa: B039
allowed = _allowed.get


@contextlib.contextmanager
def taken(one_thread: bool = False) -> Iterator[None]:
    """Applies to what is traced inside it, which must have fixed shapes."""
    token = _allowed.set(Shortcuts(True, one_thread or allowed().one_thread))
    try:
        yield
    finally:
        _allowed.reset(token)
