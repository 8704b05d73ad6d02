"""Worker processes for CPU-bound work."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Executor

from joblib.externals import loky

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextlib.contextmanager
def single_threaded_pool(workers: int) -> Iterator[Executor]:
    """Fresh interpreters, each with one thread for arithmetic.

    A fork would copy JAX's threads and device, and the standard library's spawn would run the caller's
    script again. Loky does neither.
    """
    pool = loky.ProcessPoolExecutor(workers, env=_ONE_THREAD)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)
