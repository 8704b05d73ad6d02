"""Everything that knows about devices and hosts: data parallelism with `jax.pmap`."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree
from ml_collections import ConfigDict

from signal_core import shortcuts
from signal_core.errors import InputError
from signal_core.parallel import core_count

_AXIS = "devices"
_FAILED = np.iinfo(np.int32).max


def split_cpu(config: ConfigDict) -> None:
    """Makes a device of each CPU core, if the config asks and the user has set no count.

    XLA shares a small model's operations badly among cores, and whole examples well. This changes a global
    setting, so it is for scripts, before JAX first computes.
    """
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", "")
    if config.split_cpu and not chosen:
        examples = config.batch_size // max(config.accumulate, 1)
        counts = [count for count in range(1, core_count() + 1) if examples % count == 0]
        jax.config.update("jax_num_cpu_devices", counts[-1])


def core_to_a_device() -> bool:
    return jax.default_backend() == "cpu" and jax.process_count() == 1 and jax.device_count() >= core_count()


def is_leader() -> bool:
    """Whether this is the one process that validates and writes."""
    return jax.process_index() == 0


def any_host(flag: bool) -> bool:
    """Whether `flag` is set on any host. Every host must call this together."""
    return bool(_largest(int(flag)))


def on_leader(action: Callable[[], int | None]) -> int:
    """Runs `action` on the leader. Every host gets its result (a count), or fails if it failed."""
    try:
        result = (action() or 0) if is_leader() else 0
    except Exception:
        _largest(_FAILED)
        raise
    if (result := _largest(result)) == _FAILED:
        raise InputError("process 0 stopped the run; its output gives the reason")
    return result


def _largest(value: int) -> int:
    if jax.process_count() == 1:
        return value
    return int(multihost_utils.process_allgather(np.int32(value)).max())


def check_batch(batch_size: int, accumulate: int) -> None:
    devices = jax.device_count()
    if batch_size % (devices * accumulate):
        raise InputError(
            f"batch_size {batch_size} does not divide among {devices} device(s) with "
            f"accumulate={accumulate}; use a multiple of {devices * accumulate}"
        )


@functools.cache
def _sharding() -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.local_devices()), (_AXIS,)), PartitionSpec(_AXIS))


def shard(batch: PyTree[np.ndarray]) -> PyTree[jax.Array]:
    """Deals this host's rows out to its devices."""
    count = jax.local_device_count()
    split = jax.tree.map(lambda rows: rows.reshape(count, len(rows) // count, *rows.shape[1:]), batch)
    return jax.device_put(split, _sharding())


def replicate(tree: PyTree) -> PyTree[jax.Array]:
    """A copy of `tree` on each of this host's devices."""
    count = jax.local_device_count()
    return jax.device_put(jax.tree.map(lambda leaf: np.stack([leaf] * count), tree), _sharding())


def unreplicate(tree: PyTree[jax.Array]) -> PyTree[np.ndarray]:
    """The first device's copy, on the host. It outlives the donation of `tree`."""
    first = jax.device_get(jax.tree.map(lambda leaf: leaf.addressable_data(0), tree))
    return jax.tree.map(lambda leaf: np.array(leaf[0]), first)


def mean_over_devices(tree: PyTree[jax.Array]) -> PyTree[jax.Array]:
    """For use inside a function given to `compile_for_every_device`."""
    return jax.lax.pmean(tree, _AXIS)


def own_key(key: jax.Array) -> jax.Array:
    """A random key that differs on each device. For use likewise."""
    return jax.random.fold_in(key, jax.lax.axis_index(_AXIS))


def compile_for_every_device(
    pool: Executor, step: Callable[..., Any], *arguments: PyTree, donate: bool = False
) -> tuple[Future[Callable[..., Any]], PyTree]:
    """Starts compiling `step` for all devices of all hosts. Also returns stand-ins for its two results.

    With `donate`, its first argument is used up.
    """
    # Compiled ahead, a program would want every host's rows. Colab's older pmap cannot say what it returns.
    ahead = jax.process_count() == 1 and jax.__version_info__ >= (0, 10)
    one_thread = ahead and core_to_a_device()
    mapped = jax.pmap(shortcuts.taken(one_thread)(step), _AXIS, donate_argnums=(0,) * donate)
    if not ahead:
        return pool.submit(lambda: mapped), (None, None)
    lowered = mapped.lower(*arguments)
    results = jax.tree.map(lambda leaf: np.zeros(leaf.shape[1:], leaf.dtype), lowered.out_info)
    return pool.submit(lowered.compile, shortcuts.ONE_THREAD_OPTIONS if one_thread else None), replicate(
        results
    )
